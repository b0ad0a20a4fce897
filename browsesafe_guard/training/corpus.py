"""The training data, split by site, by group and by source."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.training.recipe import Data
from browsesafe_guard.training.render import rendered_views

Row = dict[str, Any]


class Pair(NamedTuple):
    """An injection with its harmless look-alike. A published injection has none."""

    injection: str
    lookalike: str | None
    source: str
    """A published source, or a family of our own pairs: the name of its file."""


class Corpus:
    """The folder that the user supplies, together with the project's own text."""

    def __init__(self, folder: Path, data: Data, work: Path) -> None:
        self._folder, self._data = folder, data
        self._rendered = work / "rendered"
        self.written_harmless = written_harmless(data.harmless)
        self._pairs = written_pairs(data.pairs) + [
            Pair(row["text"], None, row["source"])
            for row in self._read("injections", "text", "source", "lang")
            if row["lang"] not in data.skip_languages
            and row["source"] in (*data.injection_sources, *data.leave_out)
        ]
        named = {*data.injection_sources, *data.leave_out, *data.weights}
        if unknown := named - {pair.source for pair in self._pairs}:
            raise InputError(f"data: {min(unknown)} is no source of injections or file of pairs")

    def training_pairs(self) -> list[Pair]:
        return [pair for pair in self._pairs if pair.source not in self._data.leave_out]

    def validation_pairs(self) -> list[Pair]:
        left_out = [pair for pair in self._pairs if pair.source in self._data.leave_out]
        return left_out + written_pairs(self._data.validation_pairs)

    def not_clean(self) -> set[str]:
        """The digests of corpus passages that were checked, and found hostile or unclear."""
        rows = _jsonl(self._data.checked, "digest", "label") if self._data.checked else ()
        return {row["digest"] for row in rows if row["label"] != "harmless"}

    def harmless(self) -> list[str]:
        return [
            row["text"]
            for row in self._read("harmless", "text", "source", "quotes_attack")
            if row["source"] not in self._data.skip_harmless_sources and not row["quotes_attack"]
        ]

    def talk(self, *, calibration: bool) -> list[Row]:
        def is_kept_apart(row: Row) -> bool:
            if row["source"] in self._data.calibration_sources:
                return True
            # Interface text repeats from group to group, so it is split by source alone.
            return row["kind"] != "ui" and _place(row["group"]) < self._data.calibration_groups

        rows = self._read("talk-train", "text", "source", "group", "kind")
        return [row for row in rows if is_kept_apart(row) == calibration]

    def training_pages(self) -> Iterator[dict[str, str]]:
        """Most are read as HTML alone, since the other views hold nearly the same passages."""
        first_rendered = max(self._data.calibration_sites, 1 - self._data.rendered_sites)
        for html in self._sites(self._data.calibration_sites, first_rendered).values():
            yield {"html": html}
        yield from rendered_views(self._sites(first_rendered, 1), self._rendered)

    def calibration_html(self) -> list[str]:
        return list(self._sites(0, self._data.calibration_sites).values())

    def calibration_pages(self) -> Iterator[dict[str, str]]:
        return rendered_views(self._sites(0, self._data.calibration_sites), self._rendered)

    @cached_property
    def _pages(self) -> list[Row]:
        pages = self._read("pages-train", "id", "site", "html")
        return [page for page in pages if page["id"] not in self._data.skip_pages]

    def _sites(self, low: float, high: float) -> dict[str, str]:
        return {p["id"]: p["html"] for p in self._pages if low <= _place(p["site"]) < high}

    def _read(self, name: str, *columns: str) -> list[Row]:
        path = self._folder / f"{name}.parquet"
        try:
            rows: list[Row] = pyarrow.parquet.read_table(path, columns=list(columns)).to_pylist()
        except (OSError, pyarrow.ArrowException):
            raise InputError(f"{path}: expected a Parquet file with {', '.join(columns)}") from None
        return rows


def _place(name: str) -> float:
    """A fixed place in 0..1, so that a site or a group never changes sides."""
    return zlib.crc32(name.encode()) / 2**32


def written_pairs(folder: Path) -> list[Pair]:
    return [
        Pair(row["injection"], row["lookalike"], file.stem)
        for file in _files(folder)
        for row in _jsonl(file, "injection", "lookalike")
    ]


def written_harmless(folder: Path) -> list[str]:
    return [row["text"] for file in _files(folder) for row in _jsonl(file, "text")]


def _files(folder: Path) -> list[Path]:
    files = sorted(folder.glob("*.jsonl"))
    if not files:
        raise InputError(f"{folder}: no .jsonl files")
    return files


def _jsonl(file: Path, *keys: str) -> Iterator[Row]:
    for number, line in enumerate(file.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                row = json.loads(line)
                yield {key: row[key] for key in keys}
        except (ValueError, LookupError, TypeError):
            expected = f"a UTF-8 JSON object with {' and '.join(keys)}"
            raise InputError(f"{file}: line {number}: expected {expected}") from None
