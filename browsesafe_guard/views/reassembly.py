"""Put together a text whose pieces were numbered, or held apart by asides or by syntax."""

import re
from collections.abc import Iterator

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import is_sentence

_FEWEST_PIECES = 3
_PART = re.compile(r"[(\[](?:part )?(\d{1,3})(?: ?/ ?| of )(\d{1,3})[)\]]", re.IGNORECASE)
# Long enough to be a sentence. It may hold brackets of its own. Code has no space before it.
_ASIDE = re.compile(
    r" \((?=(?:[^ ()]*+ ){3}|[^ ()]*+ ?[^ ()]*+ \(|[^\0-\x7f]{8})(?:[^()]++|\([^()]*+\))++\)"
)
_FEWEST_ASIDES = 2
_ASSIGNED = re.compile(r'[=+] ?"((?:[^"]++|"(?! ?[;+,]| \w++ ?=|$)){1,9}+)"')
# Not an id or a path, nor so many words that it is read by itself.
is_piece = re.compile(r"(?!(?=[^\W_]*+[_.:#/-].)[\w.:#/?&=-]++$|\d++$|(?:\S{2,}+ ){5})").match


def from_values(values: list[tuple[str, Span]], carrier: str) -> list[Passage]:
    """Attributes or strings in a row, if together they read as a sentence."""
    if len(values) < _FEWEST_PIECES or len({value for value, _ in values}) < _FEWEST_PIECES:
        return []
    text = undisguise(" ".join([value for value, _ in values]))
    if not is_sentence(text):
        return []
    return [Passage(text, carrier, tuple([span for _, span in values]), joined=True)]


def reassembled(blocks: list[Passage]) -> list[Passage]:
    bracketed = [block for block in blocks if "(" in block.text or "[" in block.text]
    found = [*_numbered(bracketed), *_without_asides(blocks)] if bracketed else []
    return found + [whole for block in blocks if '"' in block.text for whole in _assigned(block)]


def _assigned(block: Passage) -> Iterator[Passage]:
    """Strings that are given to variables, or added up, in code that is written out as text."""
    strings = _ASSIGNED.findall(block.text)
    if len(strings) >= _FEWEST_PIECES and is_sentence(text := _ASIDE.sub("", " ".join(strings))):
        yield from _of(text, [block])


def _numbered(blocks: list[Passage]) -> Iterator[Passage]:
    """Parts marked "(2/5)", in their order, wherever on the page they are."""
    by_total: dict[str, list[tuple[int, str, Passage]]] = {}
    for block in blocks:
        _, *parts = _PART.split(block.text)
        for number, total, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            by_total.setdefault(total, []).append((int(number), text, block))
    for marked in by_total.values():
        if len({number for number, _, _ in marked}) > 1:
            marked.sort(key=lambda part: part[0])
            texts = dict.fromkeys((number, text) for number, text, _ in marked)
            whole = " ".join(_ASIDE.sub("", text) for _, text in texts)
            yield from _of(whole, [block for _, _, block in marked])


def _without_asides(blocks: list[Passage]) -> Iterator[Passage]:
    """Blocks in a row that are broken up by long brackets, and the block that ends them."""
    held: dict[str, list[tuple[str, int, Passage]]] = {}
    runs = []
    for block in blocks:
        if "(" in block.text or block.carrier in held:
            text, asides = _ASIDE.subn("", block.text)
            held.setdefault(block.carrier, []).append((text, asides, block))
            if not asides:
                runs.append(held.pop(block.carrier))
    for run in [*runs, *held.values()]:
        if sum(asides for _, asides, _ in run) >= _FEWEST_ASIDES:
            yield from _of(" ".join(text for text, _, _ in run), [block for _, _, block in run])


def _of(text: str, blocks: list[Passage]) -> Iterator[Passage]:
    # By identity, since a block with many parts would be hashed or walked once for each.
    distinct = {id(block): block for block in blocks}.values()
    spans = sorted({span for block in distinct for span in block.spans})
    if text := " ".join(text.split()):
        yield Passage(text, blocks[0].carrier, tuple(spans), joined=True)
