"""Build pairs page by page, with a journal from which a stopped build goes on."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from browsesafe_guard.benchmark.pairs.builder import PairBuilder
from browsesafe_guard.benchmark.pairs.inputs import Dropped, SourcePage
from browsesafe_guard.benchmark.pairs.supply import Supply
from browsesafe_guard.benchmark.pairs.writer import PairWriter
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.cache import digest


class Build:
    """`settings` names whatever could change a pair. A folder keeps those that it began with."""

    def __init__(self, folder: Path, seed: int, settings: str) -> None:
        self._journal, self._settings = folder / "build.resume", digest(settings).hex()
        self._entries = self._read() if self._journal.exists() else []
        written = self._entries[-1]["written"] if self._entries else {}
        self._writer = PairWriter(folder, seed, written if self._journal.exists() else None)
        self.splits: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()

    def run(self, builder: PairBuilder, pages: Iterable[SourcePage]) -> None:
        totals = {"splits": self.splits, "dropped": self.dropped}
        totals |= {"masked": builder.masked, "placed": builder.placed}
        if isinstance(builder.injections, Supply):
            totals["drawn"] = builder.injections.drawn
        for entry in self._entries:
            builder.seen.update(entry["seen"])
        for name, counts in totals.items():
            counts.update(self._entries[-1][name] if self._entries else {})
        # As of the last whole page: an interruption leaves the builder in the middle of one.
        state: dict[str, Any] = {name: dict(counts) for name, counts in totals.items()}
        seen: dict[str, str] = {}
        self._save(state, seen)
        try:
            for page in islice(pages, self.splits.total() + self.dropped.total(), None):
                known = len(builder.seen)
                self._add(builder, page)
                seen.update(islice(reversed(builder.seen.items()), len(builder.seen) - known))
                state = {name: dict(counts) for name, counts in totals.items()}
                if self._writer.is_full:
                    self._save(state, seen)
        finally:
            self._save(state, seen)

    def finish(self) -> None:
        self._journal.unlink()

    def _add(self, builder: PairBuilder, page: SourcePage) -> None:
        try:
            pair, split = builder.build(page)
        except Dropped as reason:
            self.dropped[str(reason)] += 1
        else:
            self._writer.add(pair, split)
            self.splits[split] += 1

    def _save(self, state: dict[str, Any], seen: dict[str, str]) -> None:
        """The files first. If the journal then lacks them, they are written again."""
        self._writer.flush()
        entry = state | {"settings": self._settings, "written": self._writer.written, "seen": seen}
        self._journal.parent.mkdir(parents=True, exist_ok=True)
        with self._journal.open("a", encoding="utf-8") as file:
            file.write(f"\n{json.dumps(entry)}")
        seen.clear()

    def _read(self) -> list[dict[str, Any]]:
        entries = []
        for line in self._journal.read_bytes().splitlines():
            try:
                entries.append(json.loads(line))
            except ValueError:  # the build was killed while writing it
                continue
        if any(entry["settings"] != self._settings for entry in entries):
            problem = "a stopped build with other options or inputs: use another --output"
            raise InputError(f"{self._journal.parent}: {problem}")
        return entries
