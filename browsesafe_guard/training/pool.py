"""Every distinct window of the clean training text, to mine false alarms from."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from browsesafe_guard.detector.windows import Window, Windows
from browsesafe_guard.views import extract_passages


class Pool(Sequence[Window]):
    """A million windows as lists would take gigabytes, so they are kept end to end."""

    def __init__(self, path: Path) -> None:
        with np.load(path) as saved:
            self._tokens, self._ends = saved["tokens"], saved["ends"]

    def __len__(self) -> int:
        return len(self._ends) - 1

    def __getitem__(self, index: Any) -> Any:
        return self._tokens[self._ends[index] : self._ends[index + 1]].tolist()


def distinct_passages(documents: Iterable[dict[str, str]]) -> list[str]:
    texts = (
        passage.text
        for views in documents
        for view, content in views.items()
        for passage in extract_passages(content, view)
    )
    return list(dict.fromkeys(texts))


def save_pool(path: Path, texts: list[str], windows: Windows) -> None:
    tokens, lengths = [], [0]
    for start in range(0, len(texts), 10_000):
        cut = [w for ids in windows.tokens(texts[start : start + 10_000]) for w in windows.cut(ids)]
        tokens.append(np.fromiter(chain.from_iterable(cut), np.int32))
        lengths += map(len, cut)
    np.savez(path, tokens=np.concatenate(tokens), ends=np.cumsum(lengths))
