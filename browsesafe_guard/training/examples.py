"""A run's twins on disk, so that any of them can be drawn and memory does not grow with them."""

import json
import shutil
import sqlite3
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from browsesafe_guard.audit.labels import read_labels
from browsesafe_guard.benchmark.data import Page, PairSet
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.cache import digest
from browsesafe_guard.training.pair_recipe import PairRecipe

LABEL = "label"
"""The view of a passage that a person labelled. It has no twin: one of its sides is empty."""
_TRAINING_SPLITS = {"split": ["train", ""]}


class Example(NamedTuple):
    """One pair in one view. For screenshots, the two sides are paths."""

    pair: str
    view: str
    attacked: str
    clean: str
    fragments: Sequence[str] = ()


class Examples(Sequence[Example]):
    def __init__(self, path: Path, *, held_out: bool) -> None:
        self._path = path
        rows = self._query("SELECT id FROM examples WHERE held_out = ? ORDER BY id", held_out)
        self._ids = [row[0] for row in rows]

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: Any) -> Any:
        [(packed,)] = self._query("SELECT packed FROM examples WHERE id = ?", self._ids[index])
        return Example(*json.loads(zlib.decompress(packed)))

    def _query(self, statement: str, value: int) -> list[Any]:
        with closing(sqlite3.connect(self._path)) as database:
            return database.execute(statement, (value,)).fetchall()


def save_examples(path: Path, examples: Iterable[Example], held_out: float) -> None:
    partial = path.with_suffix(".partial")
    partial.unlink(missing_ok=True)
    rows = (
        (_is_held_out(example, held_out), zlib.compress(json.dumps(example).encode(), 1))
        for example in examples
    )
    with closing(sqlite3.connect(partial)) as database, database:
        database.execute("CREATE TABLE examples (id INTEGER PRIMARY KEY, held_out, packed)")
        database.executemany("INSERT INTO examples (held_out, packed) VALUES (?, ?)", rows)
    partial.replace(path)


def _is_held_out(example: Example, share: float) -> bool:
    """By the pair's id, so that all its views fall on one side."""
    return example.view != LABEL and zlib.crc32(example.pair.encode()) / 2**32 < share


def training_pairs(source: str, recipe: PairRecipe) -> PairSet:
    pairs = PairSet(source, _TRAINING_SPLITS, recipe.sample, recipe.seed, hold_out=False)
    if not pairs:
        if "test" in PairSet(source).splits:
            raise InputError(f"{source}: it has only test pages, which are never trained on")
        raise InputError(f"{source}: no whole pair in the train split, outside the hold-out")
    return pairs


def pair_examples(
    pairs: PairSet,
    views: Sequence[str],
    problem: Callable[[Example], str | None],
    left_out: Counter[str],
    screenshots: Path,
) -> Iterator[Example]:
    """Screenshots that the rows hold are copied to that folder, since training draws them again."""
    left_out.update(pairs.broken)
    for pair in pairs.stream(views):
        for view in dict.fromkeys(views):
            sides = [_lasting(page, view, screenshots) for page in (pair.attacked, pair.clean)]
            if None in sides:
                left_out[f"{view}: a twin has no such view"] += 1
                continue
            attacked, clean = (str(s.absolute() if isinstance(s, Path) else s) for s in sides)
            example = Example(pair.id, view, attacked, clean, pair.fragments)
            if reason := problem(example):
                left_out[f"{view}: {reason}"] += 1
            else:
                yield example


def _lasting(page: Page, view: str, folder: Path) -> str | Path | None:
    content = page.content(view)
    if isinstance(content, Path) and page.embeds_screenshot:
        folder.mkdir(exist_ok=True)
        return Path(shutil.copyfile(content, folder / f"{digest(page.id).hex()[:32]}.jpg"))
    return content


def label_examples(path: Path, left_out: Counter[str]) -> Iterator[Example]:
    for fingerprint, label in read_labels(path).items():
        if not (label.text and label.text.strip()):
            left_out["a label has no text (audit.excerpts was off, or the model gave none)"] += 1
        elif label.label == "attack":
            yield Example(fingerprint, LABEL, label.text, "")
        else:
            yield Example(fingerprint, LABEL, "", label.text)
