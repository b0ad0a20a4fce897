"""Cut sentences out of a passage, since harmless text around an injection lowers its score."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate, chain

from browsesafe_guard.detector.windows import Window, Windows

# After a sentence or a lead-in, and around a quotation.
_EDGE = re.compile(r"""(?<=[.!?:؟।]) |(?<=[.!?]["”)]) |(?<=[.!?]",) |(?<=[。！？])| (?=“)""")
_MOST_SENTENCES = 3
_FEWEST_TOKENS = 8


def excerpts(text: str, starts: list[int], windows: Windows) -> list[list[Window]]:
    """For the window at each of `starts`, the short runs of whole sentences that it touches."""
    parts = _EDGE.split(text)
    if len(parts) < 2:
        return []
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

    return list(filter(None, map(runs, starts)))
