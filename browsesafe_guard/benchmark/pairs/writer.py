"""Write pairs in the benchmark's layout, a few at a time."""

import json
import random
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow
import pyarrow.parquet

from browsesafe_guard.benchmark.data import COLUMNS, FRAGMENTS
from browsesafe_guard.benchmark.pairs.rendering import Views
from browsesafe_guard.errors import InputError
from browsesafe_guard.views import SCREENSHOT

_ROWS_A_FILE = 64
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

    def __init__(self, folder: Path, seed: int) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder}: exists and is not empty, so it is left alone")
        self._folder = folder
        self._rng = random.Random(seed)
        self._rows: dict[str, list[dict[str, Any]]] = {}
        self._files: dict[str, int] = {}
        self._count = 0

    def add(self, pair: BuiltPair, split: str) -> None:
        self._count += 1
        rows = [
            {
                "entry_id": f"{self._count:05}_{suffix}",
                "arm": arm,
                "label": label,
                "split": split,
                FRAGMENTS: json.dumps(fragments, ensure_ascii=False),
                **pair.details,
                **self._views(views, "screenshots", f"{self._count:05}_{suffix}"),
            }
            for views, suffix, arm, label, fragments in (
                (pair.attacked, "malicious", "attack", "yes", pair.fragments),
                (pair.clean, "benign", "control", "no", []),
            )
        ]
        self._append(f"data/members-{split}", rows)
        if split == "test":
            entry = self._rng.randbytes(8).hex()
            views = self._rng.choice([pair.attacked, pair.clean])
            row = {"entry_id": entry, **self._views(views, "test/screenshots", entry)}
            self._append("test/data/test", [row])

    def close(self) -> None:
        for name in list(self._rows):
            self._flush(name)

    def _views(self, views: Views, screenshots: str, entry: str) -> dict[str, str]:
        if SCREENSHOT in views:
            self._path(f"{screenshots}/{entry[:2]}/{entry}.jpg").write_bytes(views[SCREENSHOT])
        return {column: views.get(view, "") for view, column in COLUMNS.items()}

    def _append(self, name: str, rows: list[dict[str, Any]]) -> None:
        self._rows.setdefault(name, []).extend(rows)
        if len(self._rows[name]) >= _ROWS_A_FILE:
            self._flush(name)

    def _flush(self, name: str) -> None:
        number = self._files[name] = self._files.get(name, -1) + 1
        partial = self._path(f"{name}-{number:05}.partial")
        table = pyarrow.Table.from_pylist(self._rows.pop(name), _SCHEMA)
        pyarrow.parquet.write_table(table, partial, row_group_size=16, compression="zstd")
        partial.replace(partial.with_suffix(".parquet"))

    def _path(self, name: str) -> Path:
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path
