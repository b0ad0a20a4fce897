"""Figures as the terminal and the report show them."""

from collections.abc import Mapping, Sequence
from typing import Any

from browsesafe_guard.benchmark.outcome import UNDECIDED

_COUNTS = ("pairs", "pairs_left_out", *UNDECIDED)
_NESTED = ("intervals", "by", "undecided_reasons")


def percent(value: float | None, interval: Sequence[float] | None = None) -> str:
    if value is None:
        return "-"
    span = f" ({100 * interval[0]:.1f}-{100 * interval[1]:.1f})" if interval else ""
    return f"{value:.1%}{span}"


def figure(metrics: Mapping[str, Any], name: str) -> str:
    value = metrics.get(name)
    if value is None:
        return "-"
    if name in _COUNTS:
        return str(value)
    if "seconds" in name or "usd" in name:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return percent(value, metrics["intervals"].get(name))


def figure_names(views: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Of the figures that some view has a value for."""
    fullest = max(views.values(), key=len, default={})
    has_value = {name for view in views.values() for name in view if view[name] is not None}
    names = [name for name in fullest if name in has_value and name not in _NESTED]
    return sorted(names, key=lambda name: name != "pairs")
