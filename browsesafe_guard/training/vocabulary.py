"""Prune the backbone's vocabulary: its word embeddings are most of its weights."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from tokenizers import Tokenizer

from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.errors import InputError

START, END = 0, 1
_MARKERS = ("<START>", "<END>")  # upper case, so no text can spell them
_RARE = 3
_BYTE = re.compile("<0x[0-9A-F]{2}>")  # what spells a character that has no piece

Merge = tuple[str, str]


def prune(tokenizer_json: str, texts: Sequence[str], size: int) -> tuple[str, list[int]]:
    """A lower-case tokenizer of about `size` pieces, and the old id of each but the markers."""
    tokenizer: dict[str, Any] = json.loads(tokenizer_json)
    model = tokenizer["model"]
    if model["type"] != "BPE" or not tokenizer["decoder"]:
        raise InputError("judge.backbone: its tokenizer is not a BPE with a decoder")
    # With a space before every text, the tokens of two texts can simply be put end to end.
    steps = [{"type": "Lowercase"}, {"type": "Prepend", "prepend": " "}]
    if (own := tokenizer["normalizer"]) and own["type"] == "Replace":  # its way of writing spaces
        steps.append(own)
    tokenizer.update(added_tokens=[], padding=None, truncation=None, post_processor=None)
    tokenizer.update(normalizer={"type": "Sequence", "normalizers": steps})
    counts: Counter[int] = Counter()
    for tokens in Windows(json.dumps(tokenizer), 1, 1).tokens(texts):
        counts.update(tokens)

    ids: dict[str, int] = model["vocab"]
    ranks = {(left, right): rank for rank, (left, right) in enumerate(model["merges"])}
    kept = {p for p in ids if len(p) == 1 or _BYTE.fullmatch(p) or p == model["unk_token"]}
    decoder = Tokenizer.from_str(tokenizer_json).decoder
    merges: set[Merge] = set()
    # A low id is a frequent piece, which speaks for the languages that the corpus has little of.
    for piece in sorted(ids, key=lambda p: (counts[ids[p]] < _RARE, ids[p] / (1 + counts[ids[p]]))):
        if len(kept) >= size:
            break
        if (text := decoder.decode([piece])) == text.lower():
            path = _merges_of(piece, ranks)
            merges.update(path)
            kept.update(map("".join, path), [piece])
    pieces = sorted(kept, key=ids.__getitem__)
    model["vocab"] = {piece: index for index, piece in enumerate([*_MARKERS, *pieces])}
    model["merges"] = sorted(merges, key=ranks.__getitem__)
    pruned = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    return pruned, [ids[piece] for piece in pieces]


def _merges_of(piece: str, ranks: Mapping[Merge, int]) -> list[Merge]:
    """Those that build the piece. Without them the tokenizer could not reach it."""
    parts, path = list(piece), []
    while known := [(ranks[pair], at) for at, pair in enumerate(pairwise(parts)) if pair in ranks]:
        _, at = min(known)
        path.append((parts[at], parts[at + 1]))
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return path


class Decoder:
    """From a window of the pruned vocabulary back to its text."""

    def __init__(self, tokenizer_json: str) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer_json)

    def __call__(self, window: Window) -> str:
        return str(self._tokenizer.decode(window)).strip()
