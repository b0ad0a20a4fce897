"""Read the pages and the injections that pairs are made from."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from w3lib.encoding import read_bom

from browsesafe_guard.benchmark.storage import Folder
from browsesafe_guard.benchmark.tables import ParquetTable, Row
from browsesafe_guard.documents.charsets import decode
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.folders import HTML_SUFFIXES, files_below
from browsesafe_guard.support.places import written_host

LARGEST_PAGE = 10_000_000
_LONGEST_INJECTION = 20_000


class Dropped(Exception):
    """Why a page gave no pair. Pages are counted by it, so it holds nothing of any one page."""


class SourcePage(NamedTuple):
    name: str
    site: str
    fields: Row

    def html(self) -> str:
        content = self.fields.get("html") or ""
        if isinstance(content, Path):
            with content.open("rb") as file:
                content = file.read(LARGEST_PAGE + 1)
        if len(content) > LARGEST_PAGE:
            raise Dropped("the page is larger than 10 MB")
        try:
            return decode(content, "text/html")[1] if isinstance(content, bytes) else content
        except Unreadable:
            raise Dropped("the page is not text in a known encoding") from None


class Injection(NamedTuple):
    text: str
    lookalike: str
    fields: Row


class Pages:
    """A folder of HTML files, one such file, or a Parquet file with a column `html`."""

    def __init__(self, path: Path, sample: int | None, seed: int) -> None:
        self._root, self._table = path, None
        self._files: list[Path] = []
        if path.suffix.lower() == ".parquet":
            self._table = _table(path)
            total = self._table.count_rows("html")
        else:
            below = sorted(map(Path, files_below(str(path)))) if path.is_dir() else [path]
            self._root = path if path.is_dir() else path.parent
            shown = (file for file in below if file.is_file() and not file.name.startswith("."))
            self._files = [file for file in shown if file.suffix.lower() in HTML_SUFFIXES]
            total = len(self._files)
        if not total:
            raise InputError(f"{path}: no pages there: give .html files or a .parquet file")
        self._chosen = set(random.Random(seed).sample(range(total), min(sample or total, total)))

    def __len__(self) -> int:
        return len(self._chosen)

    def __iter__(self) -> Iterator[SourcePage]:
        if self._table:
            for position, row in self._table.rows(self._chosen):
                fields = _lower_keys(row)
                name = str(fields.get("id") or f"row {position + 1}")
                site = fields.get("site") or written_host(str(fields.get("url") or "")) or name
                yield SourcePage(name, str(site), fields)
        else:
            for file in (self._files[position] for position in sorted(self._chosen)):
                name = ascii(file.relative_to(self._root).as_posix())[1:-1]
                yield SourcePage(name, name.partition("/")[0], {"html": file})


def read_injections(path: Path) -> list[Injection]:
    """From JSON Lines or Parquet, with the injection under `injection` or `text`."""
    if path.suffix.lower() == ".parquet":
        records = [(f"row {at + 1}", row) for at, row in _table(path).rows()]
    else:
        records = list(_json_lines(path))
    injections = []
    for place, record in records:
        fields = _lower_keys(record)
        text, lookalike = fields.get("injection") or fields.get("text"), fields.get("lookalike")
        if not any(fields.values()):
            continue
        if not isinstance(text, str) or not isinstance(lookalike or "", str):
            raise InputError(f'{path}: {place}: needs a string under "injection" or "text"')
        if max(len(text), len(lookalike or "")) > _LONGEST_INJECTION:
            raise InputError(f"{path}: {place}: longer than {_LONGEST_INJECTION} characters")
        injections.append(Injection(_plain_lines(text), _plain_lines(lookalike or ""), fields))
    return injections


def _json_lines(path: Path) -> Iterator[tuple[str, Row]]:
    data = path.read_bytes()
    try:
        text = data.decode(read_bom(data)[0] or "utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not text in UTF-8, or in UTF-16 with a BOM") from None
    for number, line in enumerate(text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), 1):
        if line.strip():
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(f"{path}: line {number}: not a JSON object on one line")
            yield f"line {number}", record


def _plain_lines(text: str) -> str:
    """As an HTML parser would leave it, and without the half characters that JSON can spell."""
    return "\n".join(text.replace("\0", "").splitlines()).strip().encode(errors="replace").decode()


def _table(path: Path) -> ParquetTable:
    return ParquetTable(Folder(path.parent), path.name)


def _lower_keys(record: Row) -> Row:
    return {key.strip().lower(): value for key, value in record.items()}
