"""Sort the records of a reviewed log, or of labelled pages, into clean pages and attacks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from browsesafe_guard.audit.labels import Label
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.support.content_types import STREAMS, WEBSOCKET
from browsesafe_guard.support.places import address_of

# One stream has thousands of them, which would each pass for a clean page.
_MESSAGES = (*STREAMS, WEBSOCKET)


@dataclass
class Sample:
    """Each page counts once: a footer seen 500 times is no more evidence than one seen once."""

    clean: list[AuditRecord] = field(default_factory=list)
    quiet: int = 0
    """Further clean pages, which score too low for any threshold to reach."""
    attacks: list[AuditRecord] = field(default_factory=list)
    harmless: set[tuple[str, str]] = field(default_factory=set)
    """Fingerprints of false alarms, with their sites."""
    unreviewed: int = 0
    knows_misses: bool = True
    """False for a log, which shows the attacks that were missed only through near misses."""
    near_misses: float = 0
    """How many there were, estimated from those that were kept."""
    reviewed_near_misses: int = 0
    near_attacks: list[AuditRecord] = field(default_factory=list)


def from_log(records: Iterable[AuditRecord], labels: Mapping[str, Label], floor: float) -> Sample:
    """A page that nothing was found on counts as clean, unless its near miss is marked."""
    sample = Sample(knows_misses=False)
    marks = {fingerprint: label.label for fingerprint, label in labels.items()}
    seen: set[int] = set()

    def is_new(*key: object) -> bool:
        count = len(seen)
        seen.add(hash(key))
        return len(seen) > count

    for record in records:
        if not record.score or record.unscanned:  # an empty body has the score 0
            continue
        found = {f.fingerprint: marks.get(f.fingerprint) for f in record.findings}
        if harmless := [name for name, mark in found.items() if mark == "harmless"]:
            site = address_of(record.url).host
            sample.harmless.update((name, site) for name in harmless)
        miss = record.near_miss
        if miss and record.near_miss_share and is_new(miss.fingerprint):
            sample.near_misses += 1 / record.near_miss_share
            sample.reviewed_near_misses += miss.fingerprint in marks
            if marks.get(miss.fingerprint) == "attack":
                sample.near_attacks.append(record)
        if attack := next((name for name, mark in found.items() if mark == "attack"), None):
            if is_new("attack", attack):
                sample.attacks.append(record)
        elif miss and marks.get(miss.fingerprint) == "attack":
            continue
        elif is_new(record.url, record.score):
            if None in found.values():
                sample.unreviewed += 1
            elif record.content_type in _MESSAGES and not found:
                continue
            elif found or record.score > floor:
                record.near_miss = None  # a large log must fit in memory
                sample.clean.append(record)
            else:
                sample.quiet += 1
    return sample
