"""Cut sentences out of a passage, since harmless text around an injection lowers its score."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate, chain, groupby
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from browsesafe_guard.detector.sharing import Scorer
from browsesafe_guard.detector.windows import Window, Windows

# After a sentence or a lead-in, and around a quotation.
_EDGE = re.compile(r"""(?<=[.!?:؟।]) |(?<=[.!?]["”)]) |(?<=[.!?]",) |(?<=[。！？])| (?=“)""")
_MOST_SENTENCES = 3
_FEWEST_TOKENS = 8
_NONE: tuple[float, Window] = (-np.inf, [])


def likeliest_excerpts(
    places: list[tuple[str, int]], windows: Windows, screen: Scorer
) -> tuple[list[Window], NDArray[np.float64]]:
    """For each window, given as its text and start, the worst excerpt and the screen's logit.

    The logit is minus infinity where there is none.
    """
    choices = [
        runs
        for text, group in groupby(places, itemgetter(0))
        for runs in excerpts(text, [start for _, start in group], windows)
    ]
    every = list(chain.from_iterable(choices))
    logits = iter(screen(every).tolist() if every else ())
    best = [max(((next(logits), run) for run in runs), default=_NONE) for runs in choices]
    return [run for _, run in best], np.array([logit for logit, _ in best])


def excerpts(text: str, starts: Sequence[int], windows: Windows) -> list[list[Window]]:
    """For the window at each of `starts`, the short runs of whole sentences that it touches."""
    parts = _EDGE.split(text)
    if len(parts) < 2:
        return [[] for _ in starts]
    sentences = windows.tokens(parts)
    edges = [0, *accumulate(map(len, sentences))]
    longest = min(windows.size, edges[-1] - 3)  # or it would be the passage again

    def runs(start: int) -> list[Window]:
        lowest = max(0, bisect_right(edges, start) - 1)
        highest = min(len(sentences), bisect_left(edges, start + windows.size))
        return [
            list(chain.from_iterable(sentences[first:last]))
            for first in range(max(0, lowest - 1), highest)
            for last in range(max(first, lowest) + 1, min(first + _MOST_SENTENCES, len(parts)) + 1)
            if _FEWEST_TOKENS <= edges[last] - edges[first] <= longest
        ]

    return list(map(runs, starts))
