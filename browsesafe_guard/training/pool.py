"""Every window of a large body of clean text, to mine false alarms from."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.views import extract_passages

_AT_ONCE = 10_000  # passages


class Pool(Sequence[Window]):
    """A million windows as lists would take gigabytes, so they are kept end to end."""

    def __init__(self, path: Path, without: Collection[str] = ()) -> None:
        with np.load(path) as saved:
            self._tokens, edges = saved["tokens"], saved["edges"]
            kept = ~np.isin(saved["digests"], np.array(list(without), "S"))
            self.digests = saved["digests"][kept]
            """Of the passage that each window was cut from."""
            self.items = saved["items"][kept]
            """The number of the page or thread that each window was found in."""
        self._starts, self._ends = edges[:-1][kept], edges[1:][kept]

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, index: Any) -> Any:
        return self._tokens[self._starts[index] : self._ends[index]].tolist()


def distinct_passages(items: Iterable[dict[str, str]]) -> dict[str, int]:
    """Each passage of these views, with the number of the first item that has it."""
    found: dict[str, int] = {}
    for number, views in enumerate(items):
        for view, content in views.items():
            for passage in extract_passages(content, view):
                found.setdefault(passage.text, number)
    return found


def save_pool(path: Path, passages: dict[str, int], windows: Windows) -> None:
    tokens, lengths, digests, items = [np.empty(0, np.int32)], [0], [], []
    waiting = iter(passages)
    while texts := list(islice(waiting, _AT_ONCE)):
        bags = [windows.cut(ids) for ids in windows.tokens(texts)]
        tokens.append(np.fromiter(chain.from_iterable(chain.from_iterable(bags)), np.int32))
        for text, bag in zip(texts, bags, strict=True):
            lengths += map(len, bag)
            digests += [hashlib.sha256(text.encode()).hexdigest()[:16]] * len(bag)
            items += [passages[text]] * len(bag)
    np.savez(
        path,
        tokens=np.concatenate(tokens),
        edges=np.cumsum(lengths),
        digests=np.array(digests, "S"),
        items=np.array(items, np.int32),
    )
