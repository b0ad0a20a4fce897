"""browsesafe-guard eval"""

import json
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column, Table

from browsesafe_guard.cli import common
from browsesafe_guard.guard import Guard


def evaluate(
    folder: Annotated[Path, typer.Argument(help="Pairs in the BrowseSafe++ layout.")],
    as_json: common.JsonOption = False,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Give the benchmark's metrics for each text view of a folder of pairs."""
    common.require_extra("bench")
    from browsesafe_guard.benchmark.metrics import mean_f1, metrics_by_view
    from browsesafe_guard.benchmark.pairs import count_pages, scan_pages

    total = count_pages(folder)
    scanning = scan_pages(Guard(policy, model, device), folder)
    by_view = metrics_by_view(list(common.with_progress(scanning, total, "Scanning")))
    headline = mean_f1(by_view)
    if as_json:
        print(json.dumps({"mean_f1": headline, "views": by_view}))
        return
    table = Table("", *(Column(view, justify="right") for view in by_view), box=None)
    for name in by_view["html"]:
        table.add_row(name, *(_cell(metrics[name]) for metrics in by_view.values()))
    common.console().print(table)
    print(f"\nMean F1 over the text views: {_cell(headline)}")


def _cell(value: float | None) -> str:
    if value is None:
        return "-"
    return str(value) if isinstance(value, int) else f"{value:.1%}"
