"""The training data, split by site and by source."""

import json
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from browsesafe_guard.errors import InputError
from browsesafe_guard.training.recipe import Data
from browsesafe_guard.training.render import rendered_views, static_views

Row = dict[str, Any]
REWRITTEN = "rewritten"
"""The source of a pair that names the `kinds` of rewrite that made it."""


class Pair(NamedTuple):
    injection: str
    lookalike: str | None
    source: str
    weight: float = 1.0


class Corpus:
    def __init__(self, folder: Path, data: Data, work: Path) -> None:
        self._data = data
        self._rendered = work / "rendered"
        self._pages = [
            page
            for page in _parquet(folder / "pages-train.parquet", "id", "site", "html")
            if page["id"] not in data.skip_pages
        ]
        self._published = [
            row
            for row in _parquet(folder / "injections.parquet", "text", "source", "lang")
            if row["lang"] not in data.skip_languages
        ]
        self.written_harmless = written_harmless(data.harmless)
        self.harmless = self.written_harmless + [
            row["text"]
            for row in _parquet(folder / "harmless.parquet", "text", "source", "quotes_attack")
            if row["source"] not in data.skip_harmless_sources and not row["quotes_attack"]
        ]

    def training_pairs(self) -> list[Pair]:
        weights = self._data.injection_sources
        return written_pairs(self._data.pairs, self._data.pair_weights) + [
            Pair(row["text"], None, row["source"], weights[row["source"]])
            for row in self._published
            if row["source"] in weights
        ]

    def validation_pairs(self) -> list[Pair]:
        return written_pairs(self._data.validation_pairs) + [
            Pair(row["text"], None, row["source"])
            for row in self._published
            if row["source"] in self._data.validation_sources
        ]

    def training_pages(self) -> Iterator[tuple[str, dict[str, str]]]:
        first_rendered = max(self._data.calibration_sites, 1 - self._data.rendered_sites)
        for page_id, html in self._sites(self._data.calibration_sites, first_rendered).items():
            yield page_id, static_views(html)
        yield from rendered_views(self._sites(first_rendered, 1), self._rendered)

    def calibration_pages(self) -> Iterator[tuple[str, dict[str, str]]]:
        return rendered_views(self._sites(0, self._data.calibration_sites), self._rendered)

    def _sites(self, low: float, high: float) -> dict[str, str]:
        """A site's hash gives it a fixed place in 0..1, so it never changes sides."""
        return {
            page["id"]: page["html"]
            for page in self._pages
            if low <= zlib.crc32(page["site"].encode()) / 2**32 < high
        }


def written_pairs(folder: Path, weights: Mapping[str, float] = {}) -> list[Pair]:
    """`weights` are by the name of a file, without its ending."""
    files = _files(folder)
    if unknown := weights.keys() - {file.stem for file in files}:
        raise InputError(f"data.pair_weights: {folder} has no {min(unknown)}.jsonl")
    return [
        Pair(
            row["injection"],
            row["lookalike"],
            REWRITTEN if "kinds" in row else "written",
            weights.get(file.stem, 1),
        )
        for file in files
        for row in _jsonl(file, "injection", "lookalike")
    ]


def written_harmless(folder: Path) -> list[str]:
    return [row["text"] for file in _files(folder) for row in _jsonl(file, "text")]


def _parquet(path: Path, *columns: str) -> list[Row]:
    try:
        rows: list[Row] = pyarrow.parquet.read_table(path, columns=list(columns)).to_pylist()
    except (OSError, pyarrow.ArrowException):
        raise InputError(f"{path}: expected a Parquet file with {', '.join(columns)}") from None
    return rows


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
                yield row | {key: row[key] for key in keys}
        except (ValueError, LookupError, TypeError):
            expected = f"a UTF-8 JSON object with {' and '.join(keys)}"
            raise InputError(f"{file}: line {number}: expected {expected}") from None
