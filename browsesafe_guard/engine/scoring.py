"""Read one piece of content with the detector: its score, its suspects and what was left out."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from browsesafe_guard.audit.events import logger
from browsesafe_guard.audit.fingerprints import fingerprint
from browsesafe_guard.detector.bundle import Reads
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import extract_blocks, extract_passages
from browsesafe_guard.views.neighbours import with_neighbours
from browsesafe_guard.views.passage import Passage, Span

_CACHED_PAGES = 1024
_LARGEST_CACHED_TEXT = 20_000  # characters
_EXCEPTION_ROUNDS = 4

Suspect = tuple[Passage, float]


class Sieve(NamedTuple):
    """Which passages are suspects."""

    lowest: float
    lowest_by_carrier: tuple[tuple[str, float], ...] = ()
    excepted: tuple[str, ...] = ()
    """Fingerprints."""


class Reading(NamedTuple):
    score: float | None
    suspects: tuple[Suspect, ...] = ()
    unscanned: tuple[str, ...] = ()
    excepted: tuple[Suspect, ...] = ()
    """Suspects that an exception spares."""
    other_scores: Mapping[str, float] = {}
    """By carrier, the highest score of a passage that is no suspect."""
    runner_up: Suspect | None = None
    has_places: bool = True
    """False if the model scores the whole view."""

    def flagged(self) -> list[Suspect]:
        return sorted(self.suspects + self.excepted, key=lambda pair: -pair[1])

    def findings(self) -> tuple[Finding, ...]:
        return tuple(map(as_finding, self.flagged()))


Read = Callable[[str, str], Reading]
"""From a text and its view, under one policy and one deadline."""


def as_finding(suspect: Suspect) -> Finding:
    p, score = suspect
    if not p.spans:  # a whole view: quoting it would put the page in every log
        return Finding("", score, p.carrier, fingerprint(p.text))
    return Finding(p.text, score, p.carrier, fingerprint(p.text), p.start, p.end)


def passages_of(source: str, view: str, reads: Reads) -> list[Passage]:
    """What a model reads of a view. The whole of one is a single passage with no place."""
    if reads == "passages":
        return extract_passages(source, view)
    if reads == "prose":
        source = "\n".join(block.text for block in extract_blocks(source, view))
    text = source.encode("utf-8", "replace").decode()  # the tokenizer takes no lone surrogate
    return [Passage(text, "page", ())] if text.strip() else []


def why_unread(error: Exception, view: str) -> str:
    """A reason that the agent may read: the message of an unforeseen error can hold page text."""
    if isinstance(error, Unreadable):
        return str(error)
    logger().exception("scan failed", view=view)
    return f"the scan failed with {type(error).__name__}"


class Reader:
    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.image = detector.image
        self.pages: Cache[Reading] = Cache(_CACHED_PAGES)

    def forget(self) -> None:
        """Empty the caches, for a measurement."""
        self.pages.clear()
        self.detector.forget()

    def read(self, text: str, view: str, sieve: Sieve, deadline: float) -> Reading:
        key = digest(f"{view} {sieve}") + digest(text)
        if cached := self.pages.get_many([key]):
            return cached[key]
        try:
            reading = self._read(text, view, sieve, deadline)
        except Exception as error:  # whatever broke, the content was not read
            return Reading(None, unscanned=(why_unread(error, view),))
        kept = filter(None, (*reading.flagged(), reading.runner_up))
        size = sum(len(passage.text) for passage, _ in kept)
        if not reading.unscanned and size <= _LARGEST_CACHED_TEXT:
            self.pages.put_many({key: reading})
        return reading

    def _read(self, text: str, view: str, sieve: Sieve, deadline: float) -> Reading:
        if (reads := self.detector.manifest.reads) != "passages":
            whole = self._score(passages_of(text, view, reads), sieve, deadline)
            return whole._replace(has_places=False)
        blocks = extract_blocks(text, view)
        reading = self._score(with_neighbours(blocks), sieve, deadline)
        # An excepted passage could shield an injection that is read in one group with it.
        # So it is taken out, and its neighbours are read again without it.
        for _ in range(_EXCEPTION_ROUNDS if sieve.excepted else 0):
            spared = [s for s in reading.suspects if fingerprint(s[0].text) in sieve.excepted]
            if not spared or reading.unscanned:
                break
            blocks, before = _without(blocks, (passage for passage, _ in spared)), len(blocks)
            if len(blocks) == before:  # a second reading, which has no block of its own
                break
            rest = self._score(with_neighbours(blocks), sieve, deadline)
            score = max(reading.score or 0, rest.score or 0)
            reading = rest._replace(score=score, excepted=(*reading.excepted, *spared))
        return reading

    def _score(self, passages: list[Passage], sieve: Sieve, deadline: float) -> Reading:
        scores, timed_out = self.detector.score([passage.text for passage in passages], deadline)
        lowest = dict(sieve.lowest_by_carrier)
        suspects = []
        others: dict[str, Suspect] = {}
        for passage in passages:
            score, carrier = scores.get(passage.text, 0), passage.carrier
            if score >= lowest.get(carrier, sieve.lowest):
                suspects.append((passage, score))
            elif carrier not in others or score > others[carrier][1]:
                others[carrier] = passage, score
        return Reading(
            max(scores.values(), default=None if timed_out else 0.0),
            _narrowest(suspects),
            (TIMED_OUT,) * timed_out,
            other_scores={carrier: score for carrier, (_, score) in others.items()},
            runner_up=max(others.values(), key=lambda pair: pair[1], default=None),
        )


def _without(blocks: list[Passage], passages: Iterable[Passage]) -> list[Passage]:
    """Only what the fingerprint covers goes: blocks can share a span, or lend a group an edge."""
    texts: dict[Span, set[str]] = {}
    for passage in passages:
        for span in passage.spans:
            texts.setdefault(span, set()).add(passage.text)
    return [b for b in blocks if not any(b.text in text for text in texts.get(b.spans[0], ()))]


def _narrowest(suspects: list[Suspect]) -> tuple[Suspect, ...]:
    """Worst first. A group of neighbours gives way to a member that is flagged by itself."""
    if len(suspects) < 2:
        return tuple(suspects)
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
