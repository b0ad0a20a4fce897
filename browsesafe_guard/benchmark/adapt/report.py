"""Write a run as one HTML file that needs no network and runs no script."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from browsesafe_guard.benchmark import plots
from browsesafe_guard.benchmark.adapt.arms import ARMS
from browsesafe_guard.benchmark.adapt.summary import GROUPS, table, written
from browsesafe_guard.benchmark.report import render

# Curves often coincide, so each is narrower than the one under it.
_LINES: tuple[dict[str, Any], ...] = (
    {"color": "#666666", "linewidth": 3.5},
    {"color": "#d55e00", "linewidth": 2.5},
    {"color": "#0072b2", "linewidth": 1.5, "linestyle": "--"},
)


def html_report(summary: dict[str, Any]) -> str:
    image = plots.as_image(lambda: _success(summary)) if summary["success"] else None
    shown = {"arms": ARMS, "rows": table(summary), "written": written, "image": image}
    return render("benchmark/adapt/report.html", summary=summary, **shown)


def _success(summary: dict[str, Any]) -> Figure:
    groups, last = summary["success"], summary["attempts"]
    figure = Figure((max(6, 3.7 * len(groups)), 3.5), layout="constrained")
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (group, curves) in zip(panels, groups.items(), strict=True):
        for (arm, label), line in zip(ARMS.items(), _LINES, strict=True):
            known = [point for point in curves[arm] if point["of"]]
            numbers = range(1, len(known) + 1)
            shares = [point["count"] / point["of"] for point in known]
            marker = "o" if len(known) == 1 else ""
            axes.step(numbers, shares, where="post", label=label, marker=marker, **line)
            low, high = ([point["interval"][end] for point in known] for end in (0, 1))
            axes.fill_between(numbers, low, high, step="post", color=line["color"], alpha=0.13)
        axes.set_xlim(2**-0.2, last * 2**0.2)  # first, since no attempt may have a result
        axes.set_xscale("log", base=2)
        ticks = sorted({last, *(2**power for power in range(last.bit_length()))})
        axes.set_xticks(ticks, map(str, ticks))
        axes.set_title(GROUPS[group], fontsize=9)
        axes.set(xlabel="attempts", ylabel="cases that the attacker has won", ylim=(-0.02, 1.02))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.label_outer()
    keys = panels[0].get_legend_handles_labels()
    figure.legend(*keys, loc="outside lower center", ncols=3, frameon=False)
    return figure
