"""A database of the log, which follows it as it grows, and can be rebuilt from it at any time."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb
import msgspec
import numpy as np
import zstandard

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.support.places import address_of, site_url
from browsesafe_guard.tuning.logs import Line, LogFile
from browsesafe_guard.tuning.marks import place_of, sighting_of, stem_of
from browsesafe_guard.tuning.records import KINDS, kinds_of, outcome_of, passages_of, upgrade
from browsesafe_guard.tuning.review.campaigns import Campaigns

FORMAT = 1
"""An index of another format is built anew."""

_BLOCK = 256  # lines
_BATCH = 50_000
_CONFIG: dict[str, Any] = {"autoinstall_known_extensions": False, "pandas_analyze_sample": 0}
# A decision's number `n` says where its line is: its block, and its place in the block.
_TABLES = """
CREATE OR REPLACE TABLE state (json TEXT);
CREATE OR REPLACE TABLE blocks (start BIGINT, size BIGINT);
CREATE OR REPLACE TABLE decisions (
    n BIGINT, time DOUBLE, score DOUBLE, kinds UTINYINT,
    outcome TEXT, rule TEXT, site TEXT, client TEXT, tool TEXT, words TEXT);
CREATE OR REPLACE TABLE sightings (
    n BIGINT, score DOUBLE, is_flagged BOOLEAN, fingerprint TEXT, loose TEXT, place TEXT);
CREATE OR REPLACE TABLE passages (fingerprint TEXT, campaign TEXT, text TEXT, words TEXT);
"""
_decode = msgspec.json.Decoder(AuditRecord).decode


class State(msgspec.Struct):
    """What the index holds."""

    format: int = FORMAT
    files: list[LogFile] = []
    total: int = 0
    repeats: int = 0
    rules: set[str] = set()
    policies: set[str] = set()
    models: dict[str, int] = {}
    """How many records each one scored."""


class Index:
    """It keeps a packed copy of the lines, since a log may be gzipped or rotated away.

    It is for one thread at a time.
    """

    def __init__(self, paths: list[Path], folder: Path) -> None:
        self._paths = paths
        self._database = duckdb.connect(folder / "index.duckdb", config=_CONFIG)
        self._lines = (folder / "lines.zst").open("a+b")
        self._campaigns: Campaigns | None = None
        self._has_text: dict[str, bool] = {}
        if not self._resume():
            self._database.execute(_TABLES)
            self._lines.truncate(0)
            self.state, self._blocks = State(), []
        if self.refresh():
            self._database.execute("CHECKPOINT")

    def close(self) -> None:
        self._database.close()
        self._lines.close()

    @property
    def upto(self) -> int:
        """Every decision so far has a lower number, and every later one has not."""
        return len(self._blocks) * _BLOCK

    def query(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        return self._database.execute(sql, parameters).fetchall()

    def insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """By columns, which is many times quicker than by rows."""
        if rows:
            columns = zip(*rows, strict=True)
            arrays = [np.array(c, object if isinstance(c[0], str) else None) for c in columns]
            self._database.register("batch", {f"c{n}": each for n, each in enumerate(arrays)})
            self._database.execute(f"INSERT INTO {table} FROM batch")
            self._database.unregister("batch")

    def lines(self, numbers: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """In the order of their numbers."""
        unpack = zstandard.ZstdDecompressor().decompress
        for block, wanted in groupby(sorted(numbers), lambda number: number // _BLOCK):
            start, size = self._blocks[block]
            self._lines.seek(start)
            lines = unpack(self._lines.read(size)).split(b"\n")
            yield from ((number, lines[number % _BLOCK]) for number in wanted)

    def records(self, numbers: Iterable[int]) -> dict[int, AuditRecord]:
        return {number: upgrade(_decode(line)) for number, line in self.lines(numbers)}

    def refresh(self) -> bool:
        """Take in what has been logged since. True if there was anything."""
        files, before = self.state.files, msgspec.json.encode(self.state)
        live = {file.name: file for file in files}
        for path in self._paths:
            file = live.get(str(path))
            if file and file.stamp and path.is_file() and not file.continues_in(path):
                # It was rotated. Its last records may have been written since the last look.
                parts = path.parent.glob(f"*{stem_of(path)}*")
                file.name = str(next(filter(file.continues_in, parts), ""))
                file = None
            if file is None:
                files.append(LogFile(str(path)))
        self._database.begin()
        for file in files:
            if file.name and (file.stamp is None or Path(file.name).is_file()):
                self._read(file)
        if has_changed := (state := msgspec.json.encode(self.state)) != before:
            self._lines.flush()
            self._database.execute("DELETE FROM state")
            self._database.execute("INSERT INTO state VALUES (?)", [state.decode()])
        self._database.commit()
        return has_changed

    def _resume(self) -> bool:
        """Only if all that the index holds is still in the named files."""
        try:
            ((written,),) = self.query("FROM state")
            self.state = msgspec.json.decode(written, type=State)
            self._blocks = self.query("FROM blocks ORDER BY start")
        except (duckdb.Error, ValueError):
            return False
        self.state.files = [file for file in self.state.files if file.offset]
        free = list(self._paths)
        for file in self.state.files:
            likeliest = sorted(free, key=lambda path: str(path) != file.name)
            if (path := next(filter(file.continues_in, likeliest), None)) is None:
                return False
            free.remove(path)
            file.name = str(path)
        is_whole = self._lines.seek(0, 2) >= sum(self._blocks[-1] if self._blocks else ())
        return self.state.format == FORMAT and is_whole

    def _read(self, file: LogFile) -> None:
        may_repeat = any(other.records for other in self.state.files if other is not file)
        batch: list[Line] = []
        for lines in file.read():
            batch += lines
            if len(batch) >= _BATCH:
                self._add(batch, may_repeat)
                batch = []
        if batch:
            self._add(batch, may_repeat)

    def _add(self, batch: list[Line], may_repeat: bool) -> None:
        if may_repeat and not (batch := self._without_repeats(batch)):
            return
        # A preview needs only the high scores, and finds them together in a few blocks.
        batch.sort(key=lambda line: 2 if line[1].score is None else line[1].score, reverse=True)
        numbered = list(enumerate((record for _, record in batch), self.upto))
        self._keep([line for line, _ in batch])
        self.insert("decisions", [_row(number, record) for number, record in numbered])
        self._add_passages(
            (n, r) for n, r in numbered if r.findings or r.near_miss or r.second_opinion
        )
        state = self.state
        state.total += len(batch)
        state.rules |= {record.rule for _, record in batch}
        state.policies |= {record.policy for _, record in batch}
        scorers = Counter(r.model or "" for _, r in batch if r.score is not None)
        state.models = dict(scorers + Counter(state.models))

    def _without_repeats(self, batch: list[Line]) -> list[Line]:
        """Two files can overlap, such as a log and its copy."""
        times = [record.time.timestamp() for _, record in batch]
        sql = "SELECT time, split_part(words, chr(10), 1) FROM decisions WHERE time BETWEEN ? AND ?"
        known = set(self.query(sql, min(times), max(times)))
        pairs = zip(times, batch, strict=True)
        fresh = [line for time, line in pairs if (time, line[1].id.casefold()) not in known]
        self.state.repeats += len(batch) - len(fresh)
        return fresh

    def _keep(self, lines: list[bytes]) -> None:
        pack, blocks = zstandard.ZstdCompressor(level=1).compress, []
        for first in range(0, len(lines), _BLOCK):
            start = self._lines.seek(0, 2)
            size = self._lines.write(pack(b"\n".join(lines[first : first + _BLOCK])))
            blocks.append((start, size))
        self._blocks += blocks
        self.insert("blocks", blocks)

    def _add_passages(self, numbered: Iterable[tuple[int, AuditRecord]]) -> None:
        sightings, passages, gain_text = [], {}, []
        for number, record in numbered:
            campaigns, place = self._load_campaigns(), place_of(upgrade(record))
            for excerpt, is_flagged in passages_of(record):
                name, text = excerpt.fingerprint, excerpt.text or ""
                sightings.append((number, excerpt.score, is_flagged, *sighting_of(excerpt, place)))
                has_text = self._has_text.get(name)
                if has_text is None or (text and not has_text):
                    gain_text += [name] * (has_text is False)
                    self._has_text[name] = bool(text)
                    campaign = campaigns.assign(name, text) if text else name
                    passages[name] = (name, campaign, text, searchable(text))
        if gain_text:
            self.query("DELETE FROM passages WHERE fingerprint IN (SELECT unnest(?))", gain_text)
        self.insert("sightings", sightings)
        self.insert("passages", list(passages.values()))

    def _load_campaigns(self) -> Campaigns:
        """Not before a new passage needs them, so that a known log opens quickly."""
        if self._campaigns is None:
            self._campaigns = Campaigns()
            for name, campaign, text in self.query("SELECT * EXCLUDE words FROM passages"):
                self._has_text[name] = bool(text)
                if text and name == campaign:
                    self._campaigns.found(name, text)
        return self._campaigns


def searchable(text: str) -> str:
    return " ".join(text.casefold().split())


@functools.lru_cache(100_000)
def _site(start: str | None) -> str:
    return address_of(start).host


def _row(number: int, record: AuditRecord) -> tuple[Any, ...]:
    client, tool = record.client or "", record.tool or ""
    words = f"{record.id}\n{record.url or ''}\n{client}\n{tool}"
    if (kinds := kinds_of(record)) != KINDS["clean"]:
        parts = (finding.part or "" for finding in record.findings)
        words = "\n".join((words, record.rule, record.outbound or "", *record.unscanned, *parts))
    return (
        number,
        record.time.timestamp(),
        -1.0 if record.score is None else record.score,
        kinds,
        outcome_of(record),
        record.rule,
        _site(site_url(record.url)),
        client,
        tool,
        words.casefold(),
    )
