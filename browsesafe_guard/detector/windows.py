"""Cut passages into the overlapping windows of tokens that the models score."""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tokenizers
from numpy.typing import NDArray

from browsesafe_guard.support.pacing import checkpoint

Window = list[int]

_LONGEST_PIECE = 20_000  # characters
# It ends before a space where there is one, so that the tokens stay the same.
_PIECE = re.compile(rf".{{1,{_LONGEST_PIECE}}}(?= |\Z)|.{{1,{_LONGEST_PIECE}}}", re.DOTALL)


class Windows:
    """A tokenizer, with the size and stride of the windows that it cuts."""

    def __init__(self, tokenizer_json: str, size: int, stride: int) -> None:
        self.size = size
        self._stride = stride
        tokenizer: Any = tokenizers.Tokenizer.from_str(tokenizer_json)
        # tokenizers 1.0 is about three times faster, but transformers still needs 0.x.
        is_new = hasattr(tokenizer, "compile")
        self._encode = tokenizer.compile().encode_batch if is_new else tokenizer.encode_batch_fast

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        if max(map(len, texts), default=0) > _LONGEST_PIECE:
            return [self._of_long(text) for text in texts]
        return [encoding.ids for encoding in self._encode(texts)]

    def _of_long(self, text: str) -> list[int]:
        """In pieces, since nothing can stop the tokenizer once it has started."""
        ids: list[int] = []
        for piece in _PIECE.findall(text):
            checkpoint()
            ids += self._encode([piece])[0].ids
        return ids

    def of(self, texts: Sequence[str]) -> list[Window]:
        return [window for tokens in self.tokens(texts) for window in self.cut(tokens)]

    def cut(self, tokens: list[int]) -> list[Window]:
        return [tokens[start : start + self.size] for start in self.starts(len(tokens))]

    def starts(self, length: int) -> Sequence[int]:
        """Of windows that cover every token, evenly spaced, the last one flush with the end."""
        spare = length - self.size
        if spare <= 0:
            return (0,) if length else ()
        steps = -(-spare // self._stride)
        return [spare * step // steps for step in range(steps + 1)]


def batches(lengths: NDArray[np.int64], tokens: int, slack: float) -> Iterator[NDArray[np.intp]]:
    """Indices of windows, by length: at most `tokens` a batch, the longest within `slack`."""
    order = np.argsort(lengths, kind="stable")
    ordered = lengths[order]
    start = 0
    while start < len(order):
        end = int(np.searchsorted(ordered, int(ordered[start] * slack) + 2, side="right"))
        end = min(end, start + max(1, tokens // int(ordered[end - 1])))
        yield order[start:end]
        start = end


def pad(windows: Sequence[Window], width: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Token ids and their mask. Padding is masked out, so its id does not matter."""
    padding, flat = [-1] * width, []
    for window in windows:
        flat += window
        flat += padding[len(window) :]
    # struct converts a list faster than NumPy does.
    ids = np.frombuffer(struct.pack(f"{len(flat)}q", *flat), np.int64).reshape(-1, width)
    return np.maximum(ids, 0), (ids >= 0).astype(np.int64)
