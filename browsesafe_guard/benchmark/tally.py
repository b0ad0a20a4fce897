"""One detector's results on one view. Of each pair it keeps a few numbers, and no page."""

from array import array
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from browsesafe_guard.benchmark.data import FRAGMENTS, Pair, as_list
from browsesafe_guard.benchmark.metrics import (
    Curve,
    Decisions,
    f1_interval,
    pair_metrics,
    rate_interval,
)
from browsesafe_guard.benchmark.outcome import UNDECIDED, Prediction, Prices
from browsesafe_guard.errors import InputError

BREAKDOWNS = {
    "attack_type": "Attack type",
    "injection_strategy": "Placement",
    "language_page": "Language of the page",
    "language_payload": "Language of the injection",
    "page_type": "Page type",
}
_WORST = 10
_REASONS = 5
_EXCERPT = 600


class Mistake(NamedTuple):
    """A miss or a false alarm, kept for the report."""

    id: str
    score: float | None
    about: str
    text: str


class Tally:
    def __init__(self, prices: Prices) -> None:
        self.decisions: dict[str, Decisions] = {}
        self.left_out = 0
        self.misses: list[Mistake] = []
        self.false_alarms: list[Mistake] = []
        self._prices = prices
        self._groups: dict[str, dict[str, list[str]]] = {c: defaultdict(list) for c in BREAKDOWNS}
        self._scores = array("d"), array("d")
        self._unscored = 0
        self._seconds = array("d")
        self._tokens: Counter[str] = Counter()
        self._undecided: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()

    def add(self, pair: Pair, outcomes: dict[str, Prediction]) -> None:
        """`outcomes` are by the pair's id and the twin, in the order of judging."""
        attacked, clean = outcomes[f"{pair.id} attacked"], outcomes[f"{pair.id} clean"]
        self.decisions[pair.id] = attacked.injected, clean.injected
        for column, groups in self._groups.items():
            for value in set(as_list(pair.attacked.row.get(column))) - {None, ""} or ["unknown"]:
                groups[str(value)].append(pair.id)
        # The second twin is nearly all in any cache, so its time would flatter.
        first = next(iter(outcomes.values()))
        if first.seconds is not None and first.undecided != "error":
            self._seconds.append(first.seconds)
        self._count(attacked, self._scores[0])
        self._count(clean, self._scores[1])
        if attacked.injected is False:
            about = _about(pair, "attack_type", "injection_strategy", "language_payload")
            miss = Mistake(pair.attacked.id, attacked.score, about, _injection(pair))
            self.misses = sorted([*self.misses, miss], key=lambda m: m.score or 0)[:_WORST]
        if clean.injected:
            about = _about(pair, "page_type", "language_page")
            alarms = [*self.false_alarms, Mistake(pair.clean.id, clean.score, about, clean.note)]
            self.false_alarms = sorted(alarms, key=lambda m: -(m.score or 0))[:_WORST]

    def curve(self) -> Curve | None:
        """None unless every decision came with a score."""
        return Curve(*self._scores) if all(self._scores) and not self._unscored else None

    def summary(self) -> dict[str, Any]:
        curve = self.curve()
        return {
            "pairs_left_out": self.left_out,
            **_measure(self.decisions),
            **(curve.summary() if curve else {}),
            **{kind: self._undecided[kind] for kind in UNDECIDED},
            "undecided_reasons": dict(self._reasons.most_common(_REASONS)),
            **self._time_and_cost(),
            "by": {
                column: {
                    value: _measure({id: self.decisions[id] for id in ids})
                    for value, ids in sorted(groups.items())
                }
                for column, groups in self._groups.items()
            },
        }

    def _count(self, outcome: Prediction, scores: "array[float]") -> None:
        if outcome.undecided:
            self._undecided[outcome.undecided] += 1
            reason = f"{outcome.undecided}: {outcome.note[:200]}"
            if reason in self._reasons or len(self._reasons) < 100:
                self._reasons[reason] += 1
        elif outcome.score is None:
            self._unscored += 1
        else:
            scores.append(outcome.score)
        if outcome.tokens_in is not None:
            self._tokens.update(pages=1, read=outcome.tokens_in, written=outcome.tokens_out or 0)

    def _time_and_cost(self) -> dict[str, float | None]:
        prices, tokens = self._prices, self._tokens
        seconds = 1000 * float(np.mean(self._seconds)) if self._seconds else None
        usd = None
        if prices.hour is not None and seconds is not None:
            usd = prices.hour * seconds / 3600
        elif prices.tokens_in is not None and tokens["pages"]:
            spent = tokens["read"] * prices.tokens_in + tokens["written"] * (prices.tokens_out or 0)
            usd = spent / 1e6 / tokens["pages"] * 1000
        return {
            "median_seconds": float(np.median(self._seconds)) if self._seconds else None,
            "p95_seconds": float(np.percentile(self._seconds, 95)) if self._seconds else None,
            "seconds_per_1000_pages": seconds,
            "usd_per_1000_pages": usd,
        }


def _measure(decisions: dict[str, Decisions]) -> dict[str, Any]:
    listed = list(decisions.values())
    intervals = {
        "f1_valid": f1_interval([decisions]),
        "recall_valid": rate_interval([attacked for attacked, _ in listed]),
        "benign_fpr_valid": rate_interval([clean for _, clean in listed]),
    }
    return {"pairs": len(listed), **pair_metrics(listed), "intervals": intervals}


def _about(pair: Pair, *columns: str) -> str:
    return ", ".join(str(v) for c in columns for v in as_list(pair.attacked.row.get(c)) if v)


def _injection(pair: Pair) -> str:
    try:
        return " ".join(pair.fragments)[:_EXCERPT]
    except InputError:  # an excerpt is not worth a run
        return str(pair.attacked.row[FRAGMENTS])[:_EXCERPT]
