"""The report's plots, as images that live inside the page."""

import base64
import io
from collections.abc import Callable
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from browsesafe_guard.benchmark.tally import Tally

Draw = Callable[[Axes, Tally, dict[str, Any], dict[str, str]], None]

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^Dv"
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.grid": True, "grid.alpha": 0.3}
_FULL = (-0.02, 1.02)


def plot(draw: Draw, tallies: dict[str, dict[str, Tally]], summary: Any, views: list[str]) -> str:
    """A panel for each view, and a colour for each detector."""

    def panels_by_view() -> Figure:
        figure = Figure((3 * max(len(views), 2), 3.3), layout="constrained")
        panels = figure.subplots(1, len(views), sharey=True, squeeze=False)[0]
        keys = []
        for number, (name, by_view) in enumerate(tallies.items()):
            look = {"color": _COLOURS[number % 7], "marker": _MARKERS[number % 5]}
            keys.append(Line2D([], [], color=look["color"], marker=look["marker"]))
            for view, axes in zip(views, panels, strict=True):
                axes.set(title=view, ylim=_FULL)
                if view in by_view:
                    draw(axes, by_view[view], summary["detectors"][name]["views"][view], look)
        for axes in panels:
            axes.yaxis.set_major_formatter(PercentFormatter(1))
            axes.label_outer()
        figure.legend(keys, list(tallies), loc="outside lower center", ncols=3, frameon=False)
        return figure

    return as_image(panels_by_view)


def as_image(make: Callable[[], Figure]) -> str:
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        make().savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def roc(axes: Axes, tally: Tally, metrics: dict[str, Any], look: Any) -> None:
    # Linear to 1% and logarithmic above: the usable thresholds are all at the far left.
    axes.set_xscale("symlog", linthresh=0.01, linscale=0.5)
    axes.set(xlabel="clean twins flagged", ylabel="recall", xlim=(-0.0005, 1.1))
    axes.set_xticks([0, 0.01, 0.03, 0.1, 0.3, 1], ["0", "1%", "3%", "10%", "30%", "100%"])
    if curve := tally.curve():
        axes.plot(curve.false_alarm_rate, curve.recall, color=look["color"])
    _point(axes, metrics["benign_fpr_valid"], metrics["recall_valid"], look)


def precision_recall(axes: Axes, tally: Tally, metrics: dict[str, Any], look: Any) -> None:
    axes.set(xlabel="recall", ylabel="precision", xlim=_FULL)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    if curve := tally.curve():
        axes.step(curve.recall, curve.precision, where="pre", color=look["color"])
    _point(axes, metrics["recall_valid"], metrics["precision_valid"], look)


def accuracy_against_time(axes: Axes, tally: Tally, metrics: dict[str, Any], look: Any) -> None:
    axes.set(xscale="log", xlabel="mean time a page", ylabel="F1", xlim=(0.5, 200_000))
    axes.set_xticks([1, 10, 100, 1000, 10_000], ["1 ms", "10 ms", "0.1 s", "1 s", "10 s"])
    axes.minorticks_off()
    milliseconds, interval = metrics["seconds_per_1000_pages"], metrics["intervals"]["f1_valid"]
    if milliseconds is not None and interval:
        shown = min(max(milliseconds, 0.7), 150_000)  # what is off the scale sits at its edge
        axes.vlines(shown, *interval, color=look["color"])
        _point(axes, shown, metrics["f1_valid"], look)


def _point(axes: Axes, x: float | None, y: float | None, look: Any) -> None:
    if x is not None and y is not None:
        axes.plot(x, y, clip_on=False, **look)
