"""Prune the backbone's vocabulary: its word embeddings are four fifths of its weights."""

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from browsesafe_guard.detector.windows import Windows

START, END = 0, 2
_SPECIAL = 4  # start, padding, end and unknown lead a SentencePiece vocabulary
_RARE = 3


def prune(tokenizer_json: str, texts: Sequence[str], size: int) -> tuple[str, list[int]]:
    """A lower-case tokenizer of `size` pieces, and the old id of each piece."""
    tokenizer: dict[str, Any] = json.loads(tokenizer_json)
    # With no added tokens, a page cannot write "</s>" and have it read as the real one.
    tokenizer.update(
        added_tokens=[],
        padding=None,
        truncation=None,
        post_processor=None,
        normalizer={"type": "Lowercase"},
    )
    pieces = tokenizer["model"]["vocab"]
    for index in range(_SPECIAL):
        pieces[index] = [f"<SPECIAL-{index}>", 0.0]  # upper case, so never matched
    counts: Counter[int] = Counter()
    for tokens in Windows(json.dumps(tokenizer), 1, 1).tokens(texts):
        counts.update(tokens)

    def worth(index: int) -> tuple[bool, bool, float]:
        piece, log_probability = pieces[index]
        is_letter = len(piece) == 1 and counts[index] > 0
        # The backbone's own frequencies speak for the languages that the corpus has little of.
        return is_letter, counts[index] >= _RARE, log_probability + 2 * counts[index]

    lower = [i for i in range(_SPECIAL, len(pieces)) if pieces[i][0] == pieces[i][0].lower()]
    kept = [*range(_SPECIAL), *sorted(sorted(lower, key=worth, reverse=True)[: size - _SPECIAL])]
    tokenizer["model"]["vocab"] = [[pieces[i][0], round(pieces[i][1], 3)] for i in kept]
    return json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":")), kept
