"""A database of the log, which follows it as it grows, and can be rebuilt from it at any time."""

import datetime
import gc
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import duckdb
import msgspec

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import View
from browsesafe_guard.tuning.logs import LogFile, decode_record
from browsesafe_guard.tuning.marks import place_of, sighting_of, stem_of
from browsesafe_guard.tuning.records import (
    KINDS,
    kinds_of,
    outcome_of,
    passages_of,
    site_of,
    upgrade,
)
from browsesafe_guard.tuning.review.campaigns import Campaigns
from browsesafe_guard.tuning.review.store import Database, Lines

_FORMAT = 1  # an index of another format is built anew
_BLOCKS_AT_ONCE = 128
_TABLES = """
CREATE OR REPLACE TABLE state (json TEXT);
CREATE OR REPLACE TABLE blocks (ends BIGINT);
CREATE OR REPLACE TABLE decisions (
    n BIGINT, time DOUBLE, score DOUBLE, kinds UTINYINT, outcome TEXT, rule TEXT, site TEXT,
    client TEXT, tool TEXT, model TEXT, policy TEXT, words TEXT);
CREATE OR REPLACE TABLE sightings (
    n BIGINT, score DOUBLE, is_flagged BOOLEAN, fingerprint TEXT, loose TEXT, place TEXT);
CREATE OR REPLACE TABLE passages (
    fingerprint TEXT, campaign TEXT, text TEXT, words TEXT, scored TEXT);
"""
_NOTABLE = """
CREATE TEMP TABLE notable (n BIGINT, kinds UTINYINT, outcome TEXT, site TEXT, words TEXT)"""
# Most records are clean. The database takes their fields from the lines itself, on another core.
# A search looks in `words`, which start with the reference.
_ADD_DECISIONS = f"""
INSERT INTO decisions
SELECT n, coalesce(epoch_us(time) / 1e6, 0), score, coalesce(kinds, {KINDS["clean"]}),
    coalesce(outcome, 'allow'), rule,
    coalesce(site, lower(rtrim(regexp_extract(url, '^[^/]*//([^/?:]*)', 1), '.')), ''),
    coalesce(client, ''), coalesce(tool, ''), coalesce(model, ''), policy,
    lower(concat_ws(chr(10), id, url, client, tool, words))
FROM (
    SELECT n, unnest(from_json(line, '{{"time": "TIMESTAMPTZ", "score": "DOUBLE",
        "id": "TEXT", "url": "TEXT", "client": "TEXT", "tool": "TEXT", "rule": "TEXT",
        "model": "TEXT", "policy": "TEXT"}}'))
    FROM (SELECT unnest(range(c0, c1)) AS n, unnest(string_split(c2, chr(10))) AS line FROM batch))
LEFT JOIN notable USING (n)"""
# Two files can overlap, such as a log and its copy.
_DROP_REPEATS = """
WITH recent AS (FROM decisions WHERE time >= (SELECT min(time) FROM decisions WHERE n >= $1))
DELETE FROM decisions WHERE n IN (
    SELECT n FROM recent WHERE time IN (SELECT time FROM recent GROUP BY time HAVING count(*) > 1)
    QUALIFY row_number() OVER (PARTITION BY time, words ORDER BY n) > 1)"""


class _Clean(msgspec.Struct, kw_only=True, gc=False):
    """A record with nothing to note. Checking for that is twice as quick as decoding it."""

    version: Literal[1]
    time: datetime.datetime
    id: str
    url: str | None
    client: str | None
    view: View
    content_type: str | None
    score: float | None
    findings: tuple[()]
    other_scores: msgspec.Raw
    second_opinion: None = None
    near_miss: None = None
    unscanned: tuple[()]
    rule: str
    action: Literal["allow"]
    would: Literal["allow"]
    model: str | None
    policy: str


_decode_clean = msgspec.json.Decoder(_Clean).decode


def _notable(line: bytes) -> AuditRecord | None:
    """The database cannot make a host canonical if it is international or IPv6."""
    try:
        url = _decode_clean(line).url or ""
    except msgspec.ValidationError:
        return decode_record(line)
    return None if url.isascii() and "[" not in url else decode_record(line)


class State(msgspec.Struct):
    """What the index holds."""

    format: int = _FORMAT
    files: list[LogFile] = []
    total: int = 0
    repeats: int = 0
    rules: set[str] = set()
    policies: set[str] = set()
    models: dict[str, int] = {}
    """How many records each one scored."""


class _NewRows:
    """What has been parsed and is not in the database yet."""

    def __init__(self) -> None:
        self.blocks: list[tuple[int, int, str]] = []
        """The range of a block's numbers, and its lines."""
        self.notable: list[tuple[Any, ...]] = []
        self.sightings: list[tuple[Any, ...]] = []
        self.passages: dict[str, tuple[str, ...]] = {}
        self.gained_text: list[str] = []


class Index:
    """It is for one thread at a time. A decision's `n` is the number of its line in `lines`."""

    def __init__(self, paths: list[Path], folder: Path) -> None:
        self._paths = paths
        self._database = Database(folder / "index.duckdb")
        self.query, self.insert = self._database.query, self._database.insert
        self.lines = Lines(folder / "lines.zst")
        self._new = _NewRows()
        self._campaigns: Campaigns | None = None
        self._has_text: dict[str, bool] = {}
        self._is_midway, self._looked = False, time.time()
        if not self._resume():
            self.query(_TABLES)
            self.lines.resume([])
            self.state = State()
        self.query(_NOTABLE)
        if self.refresh():
            self.query("CHECKPOINT")

    def close(self) -> None:
        self._database.close()
        self.lines.close()

    @property
    def upto(self) -> int:
        return self.lines.upto

    def records(self, numbers: Iterable[int]) -> dict[int, AuditRecord]:
        return {number: upgrade(decode_record(line)) for number, line in self.lines.get(numbers)}

    def refresh(self) -> bool:
        """Take in what has been logged since. True if there was anything."""
        if self._is_midway:
            raise InputError("The index could not be written. Start the command again.")
        before, blocks, upto = msgspec.json.encode(self.state), len(self.lines.ends), self.upto
        self._follow_rotation()
        self._is_midway = True
        self.query("BEGIN")
        with uncollected():
            for file in self.state.files:
                if file.name and (file.stamp is None or Path(file.name).is_file()):
                    self._read(file)
        if self.upto > upto:
            self._count_from(upto)
        if has_changed := (state := msgspec.json.encode(self.state)) != before:
            self.insert("blocks", [(end,) for end in self.lines.ends[blocks:]])
            self.query("DELETE FROM state")
            self.query("INSERT INTO state VALUES (?)", state.decode())
        self.query("COMMIT")
        self._is_midway = False
        return has_changed

    def _follow_rotation(self) -> None:
        """A log may have been written to and rotated, even twice, since the last look."""
        files, wanted = self.state.files, list(self._paths)
        for file in files:
            path = Path(file.name)
            if not (file.stamp and path in self._paths and path.is_file()):
                continue
            if not (file.offset and file.continues_in(path)):
                stem = stem_of(path)
                parts = [p for p in path.parent.glob(f"*{stem}*") if stem_of(p) == stem]
                wanted += (p for p in parts if p.is_file() and p.stat().st_mtime > self._looked)
                if file.offset:
                    file.name = str(next(filter(file.continues_in, parts), ""))
        named = {file.name for file in files}
        files += [LogFile(name) for name in dict.fromkeys(map(str, wanted)) if name not in named]
        self._looked = time.time()

    def _resume(self) -> bool:
        """Only if all that the index holds is still in the named files."""
        try:
            ((written,),) = self.query("FROM state")
            self.state = msgspec.json.decode(written, type=State)
            ends = [end for (end,) in self.query("FROM blocks ORDER BY ends")]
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
        return self.state.format == _FORMAT and self.lines.resume(ends)

    def _read(self, file: LogFile) -> None:
        for lines, records in file.read(_notable):
            if records:
                self._add(b"\n".join(lines), records)
            if len(self._new.blocks) >= _BLOCKS_AT_ONCE:
                self._write()
        self._write()

    def _add(self, block: bytes, records: list[AuditRecord | None]) -> None:
        first, new = self.lines.add(block), self._new
        new.blocks.append((first, first + len(records), block.decode(errors="replace")))
        for number, record in enumerate(records, first):
            if record is not None:
                facts = kinds_of(record), outcome_of(record), site_of(record), _more_words(record)
                new.notable.append((number, *facts))
                self._add_passages(number, upgrade(record))

    def _count_from(self, first: int) -> None:
        state = self.state
        self.query("DELETE FROM notable")
        ((repeats,),) = self.query(_DROP_REPEATS, first)
        if repeats:
            state.repeats += repeats
            self.query("DELETE FROM sightings WHERE n NOT IN (SELECT n FROM decisions)")
        sql = "SELECT rule, policy, model, count(*), count(score) FROM decisions WHERE n >= ?"
        for rule, policy, model, count, scored in self.query(f"{sql} GROUP BY ALL", first):
            state.total += count
            state.rules.add(rule)
            state.policies.add(policy)
            if scored:
                state.models[model] = state.models.get(model, 0) + scored

    def _add_passages(self, number: int, record: AuditRecord) -> None:
        campaigns, place, new = self._load_campaigns(), place_of(record), self._new
        for excerpt, is_flagged in passages_of(record):
            name, text = excerpt.fingerprint, excerpt.text or ""
            new.sightings.append((number, excerpt.score, is_flagged, *sighting_of(excerpt, place)))
            has_text = self._has_text.get(name)
            if has_text is None or (text and not has_text):
                new.gained_text += [name] * (has_text is False)
                self._has_text[name] = bool(text)
                scored = text[slice(*excerpt.scored)] if excerpt.scored else text
                campaign = campaigns.assign(name, scored) if text else name
                new.passages[name] = name, campaign, text, searchable(text), scored

    def _write(self) -> None:
        new, self._new = self._new, _NewRows()
        if new.gained_text:
            sql = "DELETE FROM passages WHERE fingerprint IN (SELECT unnest(?))"
            self.query(sql, new.gained_text)
        self.insert("notable", new.notable)
        self._database.run_on(new.blocks, _ADD_DECISIONS)
        self.insert("sightings", new.sightings)
        self.insert("passages", list(new.passages.values()))

    def _load_campaigns(self) -> Campaigns:
        """Not before a new passage needs them, so that a known log opens quickly."""
        if self._campaigns is None:
            self._campaigns = Campaigns()
            self._has_text = dict(self.query("SELECT fingerprint, text <> '' FROM passages"))
            sql = (
                "SELECT campaign, scored FROM passages WHERE fingerprint = campaign AND text <> ''"
            )
            for name, scored in self.query(sql):
                self._campaigns.found(name, scored)
        return self._campaigns


def searchable(text: str) -> str:
    return " ".join(text.lower().split())


@contextmanager
def uncollected() -> Iterator[None]:
    """Records hold no cycles, and looking for some would double the time that they take."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _more_words(record: AuditRecord) -> str:
    parts = [finding.part for finding in record.findings] + record.unscanned_parts
    return "\n".join(filter(None, (record.rule, record.outbound, *record.unscanned, *parts)))
