"""Sort the records of a reviewed log, or of labelled pages, into clean pages and attacks."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.support.content_types import STREAMS, WEBSOCKET
from browsesafe_guard.tuning.marks import Marks, Sighting, place_of, sighting_of
from browsesafe_guard.tuning.replay import Replayer

# One stream has thousands of them, which would each pass for a clean page.
_MESSAGES = (*STREAMS, WEBSOCKET)


@dataclass
class Sample:
    """Each page counts once: a footer seen 500 times is no more evidence than one seen once."""

    clean: list[AuditRecord] = field(default_factory=list)
    quiet: int = 0
    """Further clean pages, which score too low for any threshold to reach."""
    attacks: list[AuditRecord] = field(default_factory=list)
    flagged: set[Sighting] = field(default_factory=set)
    unreviewed: int = 0
    knows_misses: bool = True
    """False for a log, which shows the attacks that were missed only through near misses."""
    near_misses: float = 0
    """How many there were, estimated from those that were kept."""
    reviewed_near_misses: int = 0
    near_attacks: list[AuditRecord] = field(default_factory=list)


def from_log(
    records: Iterable[AuditRecord], marks: Marks, replayer: Replayer, floor: float
) -> Sample:
    """A page that nothing was found on counts as clean, unless its near miss is marked."""
    sample = Sample(knows_misses=False)
    seen: set[int] = set()

    def is_new(*key: object) -> bool:
        count = len(seen)
        seen.add(hash(key))
        return len(seen) > count

    for record in records:
        miss = record.near_miss
        place = place_of(record) if record.findings or miss else ""
        sightings = [sighting_of(finding, place) for finding in record.findings]
        sample.flagged.update(sightings)
        # An empty body has the score 0.
        if not record.score or record.unscanned or not replayer.can_replay(record):
            continue
        found = {sighting.fingerprint: marks.of(sighting) for sighting in sightings}
        miss_mark = miss and marks.of(sighting_of(miss, place))
        if miss and record.near_miss_share and is_new(miss.fingerprint):
            sample.near_misses += 1 / record.near_miss_share
            sample.reviewed_near_misses += miss_mark is not None
            if miss_mark == "attack":
                sample.near_attacks.append(record)
        if attack := next((name for name, mark in found.items() if mark == "attack"), None):
            if is_new("attack", attack):
                sample.attacks.append(record)
        elif miss_mark == "attack":
            continue
        elif is_new(record.url, record.score):
            if None in found.values():
                sample.unreviewed += 1
            elif record.content_type in _MESSAGES and not found:
                continue
            elif found or replayer.as_current(record, record.score) > floor:
                record.near_miss = None  # a large log must fit in memory
                sample.clean.append(record)
            else:
                sample.quiet += 1
    return sample
