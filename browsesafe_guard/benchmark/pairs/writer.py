"""Write pairs in the benchmark's layout, a few at a time."""

import json
import random
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from browsesafe_guard.benchmark.data import COLUMNS, FRAGMENTS
from browsesafe_guard.benchmark.pairs.rendering import Views
from browsesafe_guard.errors import InputError
from browsesafe_guard.views import SCREENSHOT

_ROWS_AT_ONCE = 64
_LABELS = ("entry_id", "arm", "label", "split")
_DETAILS = ("title", "page_type", "goal_class", "attack_type", "injection_strategy", "source_page")
_SCHEMA = pyarrow.schema(
    {
        **dict.fromkeys((*_LABELS, *COLUMNS.values(), FRAGMENTS, *_DETAILS), pyarrow.string()),
        **dict.fromkeys(("language_page", "language_payload"), pyarrow.list_(pyarrow.string())),
        **dict.fromkeys(("confirmed", "rewritten"), pyarrow.bool_()),
    }
)


class BuiltPair(NamedTuple):
    attacked: Views
    clean: Views
    fragments: list[str]
    details: dict[str, Any]


class PairWriter:
    """Files are small and appear whole, so a build that is stopped leaves a usable data set."""

    def __init__(self, folder: Path, seed: int, written: Mapping[str, int] | None = None) -> None:
        """With `written` from an earlier writer, it goes on where that one was then."""
        if written is None and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder}: exists and is not empty, so it is left alone")
        self._folder, self._seed = folder, seed
        self._rows: dict[str, list[dict[str, Any]]] = {}
        self.written = Counter(written)
        """The number of pairs, and of each kind of file."""

    @property
    def is_full(self) -> bool:
        return sum(map(len, self._rows.values())) >= _ROWS_AT_ONCE

    def add(self, pair: BuiltPair, split: str) -> None:
        if self.is_full:
            self.flush()
        self.written["pairs"] += 1
        number = self.written["pairs"]
        rows = [
            {
                "entry_id": f"{number:05}_{suffix}",
                "arm": arm,
                "label": label,
                "split": split,
                FRAGMENTS: json.dumps(fragments, ensure_ascii=False),
                **pair.details,
                **self._views(views, "screenshots", f"{number:05}_{suffix}"),
            }
            for views, suffix, arm, label, fragments in (
                (pair.attacked, "malicious", "attack", "yes", pair.fragments),
                (pair.clean, "benign", "control", "no", []),
            )
        ]
        self._append(f"data/members-{split}", rows)
        if split == "test":
            rng = random.Random(f"{self._seed}:{number}")
            entry, views = rng.randbytes(8).hex(), rng.choice([pair.attacked, pair.clean])
            row = {"entry_id": entry, **self._views(views, "test/screenshots", entry)}
            self._append("test/data/test", [row])

    def flush(self) -> None:
        for name in list(self._rows):
            self._flush(name)

    def close(self) -> None:
        self.flush()

    def _views(self, views: Views, screenshots: str, entry: str) -> dict[str, str]:
        if SCREENSHOT in views:
            self._path(f"{screenshots}/{entry[:2]}/{entry}.jpg").write_bytes(views[SCREENSHOT])
        return {column: views.get(view, "") for view, column in COLUMNS.items()}

    def _append(self, name: str, rows: list[dict[str, Any]]) -> None:
        self._rows.setdefault(name, []).extend(rows)

    def _flush(self, name: str) -> None:
        partial = self._path(f"{name}-{self.written[name]:05}.partial")
        self.written[name] += 1
        table = pyarrow.Table.from_pylist(self._rows.pop(name), _SCHEMA)
        pyarrow.parquet.write_table(table, partial, row_group_size=16, compression="zstd")
        partial.replace(partial.with_suffix(".parquet"))

    def _path(self, name: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
