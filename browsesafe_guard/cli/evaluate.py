"""browsesafe-guard eval"""

import json
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Column, Table

from browsesafe_guard.cli import common
from browsesafe_guard.cli.detectors import KINDS, ViewsOption, chosen_views, load_detectors
from browsesafe_guard.errors import InputError


def evaluate(
    source: Annotated[
        str, typer.Argument(help="Pairs in the BrowseSafe++ layout: a folder or hf:org/name@rev.")
    ],
    detector: Annotated[list[str] | None, typer.Option(help=f"{KINDS}; repeatable.")] = None,
    views: ViewsOption = None,
    where: Annotated[
        list[str] | None,
        typer.Option(help="COLUMN=VALUE,VALUE, such as page_type=inbox; repeatable."),
    ] = None,
    hold_out: Annotated[
        bool, typer.Option("--hold-out", help="Score only the pairs that `train` never reads.")
    ] = False,
    sample: Annotated[int | None, typer.Option(min=1, help="Draw this many pairs.")] = None,
    seed: Annotated[int, typer.Option(help="For --sample.")] = 0,
    output: Annotated[
        Path | None, typer.Option(help="A folder for the HTML report, and to resume from.")
    ] = None,
    as_json: common.JsonOption = False,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
    audit: common.AuditOption = None,
) -> None:
    """Score one or more detectors on pairs, with the benchmark's metrics."""
    common.require_extra("bench")
    from browsesafe_guard.benchmark import evaluation
    from browsesafe_guard.benchmark.data import PairSet
    from browsesafe_guard.benchmark.journal import Journal

    wanted = chosen_views(views)
    data = PairSet(source, filters(where or []), sample, seed, hold_out or None)
    for reason, count in data.broken.items():
        typer.echo(f"Broken pairs left out: {count} where {reason}", err=True)
    if not len(data):
        problem = f"{data.name}: no whole pair" + " matches --where" * bool(where)
        if "test" in str(filters(where or []).get("split")).lower():
            problem += "; where the test labels are private, as in BrowseSafe++, use --hold-out"
        raise InputError(problem + " in the hold-out" * hold_out)
    contenders = load_detectors(detector or [], model, policy, device, audit)
    if output:
        output.mkdir(parents=True, exist_ok=True)
    with closing(Journal(output and output / "outcomes.sqlite")) as journal:
        results = evaluation.evaluate(data, contenders, wanted, journal, common.with_progress)
    if journal.reused:
        typer.echo(f"Resumed: {journal.reused} decisions are from an earlier run", err=True)
    summary = evaluation.summarise(data, results)
    summary["data"] |= {"where": where or [], "hold_out": hold_out, "sample": sample, "seed": seed}
    if output:
        from browsesafe_guard.benchmark.report import html_report

        (output / "metrics.json").write_text(json.dumps(summary), "utf-8")
        (output / "report.html").write_text(html_report(results, summary), "utf-8", "replace")
        typer.echo(f"Report: {output / 'report.html'}", err=True)
    if as_json:
        print(json.dumps(summary))
    else:
        for name, figures in summary["detectors"].items():
            _print_detector(name, figures)
    judged = [view for each in summary["detectors"].values() for view in each["views"].values()]
    if errors := sum(view["error"] for view in judged):
        raise InputError(f"{errors} pages ended in an error, and are in none of the _valid figures")
    if not any(view["pairs"] for view in judged):
        raise InputError(f"no pair has a view that can be judged: {', '.join(wanted)}")


def filters(options: list[str]) -> dict[str, list[str]]:
    filters: dict[str, list[str]] = defaultdict(list)
    for option in options:
        column, _, values = option.partition("=")
        if not values.strip():
            raise InputError(f"--where {option}: write COLUMN=VALUE")
        filters[column.strip().lower()] += values.split(",")
    return filters


def _print_detector(name: str, figures: dict[str, Any]) -> None:
    from browsesafe_guard.benchmark.formats import figure, figure_names, percent

    views = {view: metrics for view, metrics in figures["views"].items() if metrics["pairs"]}
    columns = (Column(view, justify="right", overflow="fold") for view in views)
    table = Table(Column("", no_wrap=True), *columns, box=None)
    for row in figure_names(views):
        cells = [figure(metrics, row) for metrics in views.values()]
        table.add_row(row, *(cell.replace(" ", "\n") for cell in cells))  # an interval goes below
    print(common.printable(name))
    common.console().print(table)
    for view, metrics in figures["views"].items():
        if not metrics["pairs"]:
            print(f"{view}: no pair has this view")
        for reason, count in metrics["undecided_reasons"].items():
            print(common.printable(f"{view}: {count} {reason}"))
    headline = percent(figures["mean_f1"], figures["mean_f1_interval"])
    print(f"\nMean F1 over the text views: {headline}\n")
