"""browsesafe-guard bench"""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from rich.table import Column, Table

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.timing import time_scans
from browsesafe_guard.cli import common
from browsesafe_guard.cli.sources import expand, read_source
from browsesafe_guard.documents.formats import choose_view
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import load_policy

_FIRST_VERDICT = """
import sys
from browsesafe_guard import Guard
policy, model, device = sys.argv[1:]
Guard(policy, model or None, device).scan("<p>Open daily from nine.</p>", "html")
print(flush=True)
"""


def bench(
    sources: Annotated[
        list[str], typer.Argument(help="Files, folders, or Parquet files with an html column.")
    ],
    view: common.ViewOption = None,
    as_json: common.JsonOption = False,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Time scans by stage, one page at a time, each with empty caches."""
    settings = load_policy(policy)
    guard = Guard(settings, model, device)
    provider = guard.detector.provider
    report = time_scans(guard, _pages(sources, view, settings.limits.max_bytes))
    report |= {"provider": provider, "first_verdict_seconds": _first_verdict(policy, model, device)}
    if as_json:
        print(json.dumps(report))
        return
    columns = (Column(name, justify="right") for name in ("median", "95th percentile"))
    table = Table("ms", *columns, box=None)
    for stage, times in report["milliseconds"].items():
        table.add_row(stage, f"{times['median']:.1f}", f"{times['p95']:.1f}")
    common.console().print(table)
    print(f"\n{report['pages']} pages on {provider}, {report['unscanned']} unscanned")
    print(f"{report['pages_per_second']:.1f} pages a second")
    print(f"{report['first_verdict_seconds']:.2f} s from starting Python to the first verdict")
    if report["peak_memory_mb"]:
        print(f"{report['peak_memory_mb']:.0f} MB peak memory")


def _pages(sources: list[str], view: str | None, limit: int) -> Iterator[tuple[str | bytes, str]]:
    for name in expand(sources):
        if not name.lower().endswith(".parquet"):
            source = read_source(name, view, limit)
            yield source.data, choose_view(source.view, source.content_type)
            continue
        common.require_extra("bench")
        from browsesafe_guard.benchmark.parquet import open_parquet

        file = open_parquet(Path(name), "html")
        if not file.metadata.num_rows:
            raise InputError(f"{name}: no rows")
        for batch in file.iter_batches(8, columns=["html"], use_threads=False):
            yield from ((html or "", view or "html") for html in batch["html"].to_pylist())


def _first_verdict(policy: str, model: str | None, device: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-c", _FIRST_VERDICT, policy, model or "", device]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        if process.stdout is None or not process.stdout.readline():
            raise InputError("a new process could not load the guard")
        return time.perf_counter() - start
