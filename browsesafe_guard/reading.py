"""Read one piece of content with the detector: its score, its suspects and what was left out."""

import re
from bisect import bisect_left
from typing import NamedTuple

from browsesafe_guard.detector.cache import Cache, digest
from browsesafe_guard.detector.scoring import Detector
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.events import logger
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import extract_passages
from browsesafe_guard.views.passage import Passage

_CACHED_PAGES = 1024
_LARGEST_CACHED_SUSPECTS = 10_000  # characters
_NUMBER = re.compile(r"\d+")


class Reading(NamedTuple):
    score: float | None
    suspects: tuple[tuple[Passage, float], ...] = ()
    unscanned: tuple[str, ...] = ()

    def findings(self) -> tuple[Finding, ...]:
        return tuple(
            Finding(p.text, score, p.carrier, fingerprint(p.text), p.start, p.end)
            for p, score in self.suspects
        )


def fingerprint(text: str) -> str:
    """The same for a passage wherever it stands, and when only its numbers or case change."""
    return digest(_NUMBER.sub("0", text.casefold())).hex()[:16]


def why_unread(error: Exception, view: str) -> str:
    """A reason that the agent may read: the message of an unforeseen error can hold page text."""
    if isinstance(error, Unreadable):
        return str(error)
    logger().exception("scan failed", view=view)
    return f"the scan failed with {type(error).__name__}"


class Reader:
    def __init__(self, detector: Detector, suspect_from: dict[str, float]) -> None:
        self.detector = detector
        self.pages: Cache[Reading] = Cache(_CACHED_PAGES)
        self._suspect_from = suspect_from

    def forget(self) -> None:
        """Empty both caches, for a measurement."""
        self.pages.clear()
        self.detector.cache.clear()

    def read(self, text: str, view: str, deadline: float) -> Reading:
        key = view.encode() + digest(text)
        if cached := self.pages.get_many([key]):
            return cached[key]
        try:
            reading = self._read(text, view, deadline)
        except Exception as error:  # whatever broke, the content was not read
            return Reading(None, unscanned=(why_unread(error, view),))
        size = sum(len(passage.text) for passage, _ in reading.suspects)
        if not reading.unscanned and size <= _LARGEST_CACHED_SUSPECTS:
            self.pages.put_many({key: reading})
        return reading

    def _read(self, text: str, view: str, deadline: float) -> Reading:
        passages = extract_passages(text, view)
        scores, timed_out = self.detector.score([passage.text for passage in passages], deadline)
        lowest = self._suspect_from[view]
        suspects = [(p, scores[p.text]) for p in passages if scores.get(p.text, 0) >= lowest]
        if timed_out:
            return Reading(max(scores.values(), default=None), _narrowest(suspects), (TIMED_OUT,))
        return Reading(max(scores.values(), default=0.0), _narrowest(suspects))


def _narrowest(suspects: list[tuple[Passage, float]]) -> tuple[tuple[Passage, float], ...]:
    """Worst first. A group of neighbours gives way to a member that is flagged by itself."""
    alone = sorted(
        (pair for pair in suspects if not pair[0].joined), key=lambda pair: pair[0].start
    )
    starts = [passage.start for passage, _ in alone]
    groups = []
    for group, score in suspects:
        if group.joined:
            inside = range(bisect_left(starts, group.start), bisect_left(starts, group.end))
            members = [index for index in inside if alone[index][0].spans[0] in group.spans]
            if not members:
                groups.append((group, score))
                continue
            # The worst member takes over the score, so that a finding always explains the page's.
            worst = max(members, key=lambda index: alone[index][1])
            alone[worst] = (alone[worst][0], max(score, alone[worst][1]))
    return tuple(sorted(alone + groups, key=lambda pair: -pair[1]))
