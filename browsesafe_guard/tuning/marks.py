"""Which label holds for a logged passage, and the exceptions that the labels call for."""

import datetime
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from browsesafe_guard.audit.fingerprints import fingerprint, loose_fingerprint
from browsesafe_guard.audit.labels import Label, Mark
from browsesafe_guard.audit.lines import JsonLines, append, encode_line
from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.tuning.records import site_of

NOWHERE = ""
# As rotators write them: 20261231, 2026-12-31, 2026-12-31T05-00-00, or seconds since 1970.
_DATE = re.compile(r"[-_]?(?:\d{4}[-_]?\d\d[-_]?\d\d|\d{4}-\d\d)(?:[-_T]?\d+)*Z?")


class Sighting(NamedTuple):
    """A passage in one place."""

    fingerprint: str
    loose: str
    """Its fingerprint as the first release made it, which stored labels and policies hold."""
    place: str


def place_of(record: AuditRecord) -> str:
    """The narrowest thing that an exception can name, such as `site shop.example`."""
    if site := site_of(record):
        return f"site {site}"
    if record.tool:
        return f"tool {record.tool}"
    return f"client {record.client}" if record.client else NOWHERE


def sighting_of(excerpt: Excerpt, place: str) -> Sighting:
    return Sighting(excerpt.fingerprint, excerpt.loose_fingerprint or excerpt.fingerprint, place)


def labels_files(logs: list[Path]) -> list[Path]:
    """The first is the one to write to. A log keeps its labels when it is rotated to a dated name.

    Not LOG.labels, which a rotator's or a shell's LOG* would take for a log.
    """
    stems = [(log, stem_of(log)) for log in logs]
    stems += [(log, log.name.partition(".")[0]) for log in logs]  # where release 0.1.0 put them
    return list({log.with_name(f"labels-{stem}.jsonl"): None for log, stem in stems})


def stem_of(log: Path) -> str:
    """What a log and its rotated parts have in common."""
    return _DATE.sub("", log.name.partition(".")[0]).strip("-_") or "log"


class Marks:
    """The last label of each fingerprint, also one that takes a mark back."""

    def __init__(self, files: list[Path]) -> None:
        self._files = files
        self.labels: dict[str, Label] = {}
        for path in filter(Path.exists, files):
            for name, label in {each.fingerprint: each for each in JsonLines(Label, path)}.items():
                earlier = self.labels.get(name, label)
                self.labels[name] = max(label, earlier, key=lambda each: each.time.timestamp())

    @property
    def path(self) -> Path:
        return self._files[0]

    def label_of(self, sighting: Sighting) -> Label | None:
        return self.labels.get(sighting.fingerprint) or self.labels.get(sighting.loose)

    def of(self, sighting: Sighting) -> Mark | None:
        label = self.label_of(sighting)
        is_here = label and (label.places is None or sighting.place in label.places)
        return label.label if label and is_here else None

    def save(self, labels: list[Label]) -> None:
        append(self.path, b"".join(map(encode_line, labels)))
        self.labels.update((label.fingerprint, label) for label in labels)

    def attacks(self) -> set[str]:
        """Every fingerprint under which an exception would spare a marked attack."""
        attacks = [label for label in self.labels.values() if label.label == "attack"]
        texts = [label.text for label in attacks if label.text]
        return {
            *(label.fingerprint for label in attacks),
            *map(fingerprint, texts),
            *map(loose_fingerprint, texts),
        }

    def exceptions(self, flagged: Iterable[Sighting]) -> Iterator[tuple[str, str]]:
        """A fingerprint and a place for each that is marked harmless there."""
        attacks = self.attacks()
        for sighting in flagged:
            if self.of(sighting) == "harmless" and (label := self.label_of(sighting)):
                names = (label.fingerprint, sighting.fingerprint)
                if name := next((name for name in names if name not in attacks), None):
                    yield name, sighting.place


def new_label(
    name: str, mark: Mark | None, text: str | None, places: list[str] | None = None
) -> Label:
    now = datetime.datetime.now(datetime.UTC)
    return Label(version=1, time=now, fingerprint=name, label=mark, text=text, places=places)
