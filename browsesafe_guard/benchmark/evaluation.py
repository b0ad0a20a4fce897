"""Run detectors over pairs, and sum up the run."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import Any

from browsesafe_guard.benchmark.data import COLUMNS, Pair, PairSet
from browsesafe_guard.benchmark.journal import Journal
from browsesafe_guard.benchmark.judging import Contents, judge_all
from browsesafe_guard.benchmark.metrics import f1_interval, mean_f1
from browsesafe_guard.benchmark.outcome import Contender
from browsesafe_guard.benchmark.tally import Tally

Results = dict[str, dict[str, Tally]]
"""By detector, then by view."""
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]

_VERSION = 1


def evaluate(
    data: PairSet,
    contenders: Sequence[Contender],
    views: Sequence[str],
    journal: Journal,
    progress: Progress = lambda items, total, title: items,
) -> Results:
    results: Results = {contender.name: {} for contender in contenders}
    for contender in contenders:
        for view in (view for view in views if view in contender.views):
            tally = results[contender.name][view] = Tally(contender.prices)
            pairs = ((pair, _contents(pair, view)) for pair in data.stream([view]))
            with closing(judge_all(contender, view, pairs, journal)) as judged:
                for pair, outcomes in progress(judged, len(data), f"{contender.name}, {view}"):
                    if outcomes:
                        tally.add(pair, outcomes)
                    else:
                        tally.left_out += 1
    return results


def summarise(data: PairSet, results: Results) -> dict[str, Any]:
    detectors = {}
    for name, tallies in results.items():
        views = {view: tally.summary() for view, tally in tallies.items()}
        headline, interval = mean_f1(views), None
        if headline is not None:
            interval = f1_interval([tallies[view].decisions for view in COLUMNS])
        detectors[name] = {"mean_f1": headline, "mean_f1_interval": interval, "views": views}
    about = {"source": data.name, "pairs": len(data), "splits": data.splits, "broken": data.broken}
    # The first detector is also at the top, where a run of one is read from.
    first = next(iter(detectors.values()))
    return {"version": _VERSION, "data": about, **first, "detectors": detectors}


def _contents(pair: Pair, view: str) -> Contents:
    """Empty unless both twins have the view. Either twin may go first, and be the one timed."""
    step = 1 if zlib.crc32(pair.id.encode()) % 2 else -1
    contents = {}
    for arm, page in (("attacked", pair.attacked), ("clean", pair.clean))[::step]:
        if (content := page.content(view)) is None:
            return {}
        contents[f"{pair.id} {arm}"] = content
    return contents
