"""Write a run as one HTML file that needs no network and runs no script."""

from typing import Any

import jinja2

from browsesafe_guard.benchmark import formats, plots
from browsesafe_guard.benchmark.data import VIEWS
from browsesafe_guard.benchmark.evaluation import Results
from browsesafe_guard.benchmark.tally import BREAKDOWNS


def html_report(results: Results, summary: dict[str, Any]) -> str:
    judged = {view for by_view in results.values() for view in by_view if by_view[view].decisions}
    views = [view for view in VIEWS if view in judged]
    return render(
        "benchmark/report.html",
        data=summary["data"],
        detectors=summary["detectors"],
        tallies=results,
        views=views,
        breakdowns=BREAKDOWNS,
        figure=formats.figure,
        percent=formats.percent,
        plot=lambda name: plots.plot(getattr(plots, name), results, summary, views),
    )


def render(template: str, **values: Any) -> str:
    loader = jinja2.PackageLoader("browsesafe_guard", "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
    return environment.get_template(template).render(values)
