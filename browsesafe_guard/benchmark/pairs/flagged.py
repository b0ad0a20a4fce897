"""Find the injection in a flagged page, and take it out for the clean twin."""

import html
import re
import uuid
from collections.abc import Callable
from typing import NamedTuple

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.pairs.inputs import Dropped
from browsesafe_guard.benchmark.pairs.texts import letters
from browsesafe_guard.views import extract_passages
from browsesafe_guard.views.passage import Passage

_ROUNDS = 8
_SHORTEST_PART = 20
_SLOT = f"slot{uuid.uuid4().hex}n"


class Cut(NamedTuple):
    """A page with numbered slots where its injection was."""

    rest: str
    pieces: list[str]
    carrier: str

    @property
    def fragments(self) -> list[str]:
        return [html.unescape(piece).strip() for piece in self.pieces if letters(piece)]

    def attacked(self) -> str:
        return self._filled(self.pieces.__getitem__)

    def clean(self) -> str:
        return self._filled(lambda number: "")

    def _filled(self, fill: Callable[[int], str]) -> str:
        return re.sub(rf"{_SLOT}(\d+)x", lambda slot: fill(int(slot[1])), self.rest)


def cut_known(source: str, injection: str) -> Cut:
    wanted = letters(injection)

    def is_part(passage: Passage) -> bool:
        held = letters("".join(source[start:end] for start, end in passage.spans))
        return wanted in held or (len(held) >= _SHORTEST_PART and held in wanted)

    found = list(filter(is_part, extract_passages(source, "html"))) if wanted else []
    if not found:
        raise Dropped("the injection given is not in the page")
    return _cut(source, [passage for passage in found if not passage.joined] or found)


def cut_found(source: str, guard: Guard) -> Cut:
    """Takes out the worst passage until the guard finds no more."""
    removed: list[Passage] = []
    rest = list(source)  # blanked in place, so that positions hold
    for _ in range(_ROUNDS):
        verdict = guard.scan(current := "".join(rest), "html")
        if verdict.injected is None:
            raise Dropped("the guard could not read the page")
        if not verdict.injected:
            if not removed:
                raise Dropped("the guard finds no injection in the page")
            return _cut(source, removed)
        scores = {finding.text: finding.score for finding in verdict.findings}
        flagged = [p for p in extract_passages(current, "html") if p.text in scores]
        if not flagged:
            raise Dropped("the model does not say where the injection is")
        # A passage of its own before a group of neighbours, which holds harmless text too.
        worst = max(flagged, key=lambda passage: (not passage.joined, scores[passage.text]))
        for passage in (passage for passage in flagged if passage.text == worst.text):
            removed.append(passage)
            for start, end in passage.spans:
                rest[start:end] = " " * (end - start)
    raise Dropped("too much of the page is flagged to make a clean twin")


def _cut(source: str, passages: list[Passage]) -> Cut:
    kept: list[str] = []
    pieces: list[str] = []
    position = 0
    for start, end in sorted({span for passage in passages for span in passage.spans}):
        if end > position:
            kept += [source[position:start], f"{_SLOT}{len(pieces)}x"]
            pieces.append(source[max(start, position) : end])
            position = end
    return Cut("".join([*kept, source[position:]]), pieces, passages[0].carrier)
