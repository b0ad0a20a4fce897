"""browsesafe-guard policy tune"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.table import Table

from browsesafe_guard import Guard
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.cli import common
from browsesafe_guard.cli.logs import LabelsOption, marks_of, replayed, write_policy
from browsesafe_guard.cli.sources import expand, read_source
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import parse_percentage
from browsesafe_guard.support.cache import digest
from browsesafe_guard.tuning.marks import Marks
from browsesafe_guard.tuning.replay import Replayer, load_manifest
from browsesafe_guard.tuning.sample import Sample, from_log
from browsesafe_guard.tuning.tune import (
    FEWEST_ATTACKS,
    Rate,
    lowest_threshold,
    measure,
    tuned_thresholds,
)
from browsesafe_guard.tuning.writing import PolicyFile

Pages = list[str] | None


def tune(
    budget: Annotated[str, typer.Option(help="The share of clean pages to act on, such as 1%.")],
    output: Annotated[Path, typer.Option(help="The new policy's file.")],
    logs: Annotated[list[Path] | None, typer.Argument(help="A reviewed audit log.")] = None,
    labels: LabelsOption = None,
    clean: Annotated[
        Pages, typer.Option(help="In place of a log: a folder of clean pages.")
    ] = None,
    attacks: Annotated[
        Pages, typer.Option(help="With --clean: a folder of attacked pages.")
    ] = None,
    action: Annotated[
        Literal["block", "redact", "warn"] | None,
        typer.Option(help="What the threshold does. Default: the policy's strictest action."),
    ] = None,
    enforce: Annotated[bool, typer.Option("--enforce", help="Turn enforcement on.")] = False,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Write a policy that keeps to a false-alarm budget, and measure it."""
    if not (percent := parse_percentage(budget)) or percent >= 100:
        raise InputError("--budget: write a share between 0% and 100%, with its sign, such as 1%")
    if bool(logs) == bool(clean) or (attacks and not clean):
        raise InputError("give either a reviewed log, or --clean and --attacks")
    file, manifest = PolicyFile(policy), load_manifest(model)
    base, budget_share = file.policy, percent / 100
    replayer = Replayer(base, manifest)
    if logs:
        marks = marks_of(logs, labels)
        if not (marks.labels or marks.path.exists()):
            raise InputError(
                f"{marks.path}: no labels yet: make them with `browsesafe-guard review`"
            )
        lowest = replayer.lowest_score([manifest.model_version])
        floor = min(lowest_threshold(manifest, budget_share), lowest)
        sample = from_log(replayed(logs, replayer, is_base=True), marks, replayer, floor)
    else:
        guard, marks = Guard(base, model, device), Marks([])
        sample = Sample(list(_scanned(guard, clean)), attacks=list(_scanned(guard, attacks)))
    strictest = next(iter(replayer.thresholds.of("html", replayer.rules.own)))
    excepting = file.revised(marks, sample.flagged).policy
    thresholds = tuned_thresholds(excepting, manifest, sample, budget_share, action or strictest)
    revision = file.revised(marks, sample.flagged, thresholds, enforce or None)
    new = revision.policy
    write_policy(output, file.as_yaml(revision, output.parent))

    pages, attacked = len(sample.clean) + sample.quiet, len(sample.attacks + sample.near_attacks)
    table = Table("", "false alarms", "rate (95% interval)", "attacks caught", "recall", box=None)
    results = {"old": measure(base, manifest, sample), "new": measure(new, manifest, sample)}
    for name, result in results.items():
        alarms, caught = f"{result.false_alarms} of {pages}", f"{result.caught} of {attacked}"
        table.add_row(name, alarms, _rate(result.false_alarm_rate), caught, _rate(result.recall))
    common.console().print(table)
    added, removed, nowhere = map(len, (revision.added, revision.removed, revision.nowhere))
    notes = {
        f"Exceptions added: {added}. New false alarms will come on top of this rate.": added,
        f"Exceptions removed, as no longer marked harmless: {removed}.": removed,
        f"Harmless, but with no site, tool or client for an exception: {nowhere}.": nowhere,
        "The new policy catches fewer attacks.": results["new"].caught < results["old"].caught,
        f"Off the budget, as not reviewed: {sample.unreviewed} flagged pages.": sample.unreviewed,
        f"The sample is too small for recall, which needs {FEWEST_ATTACKS} attacks.": (
            attacked < FEWEST_ATTACKS
        ),
        "Recall from a log needs reviewed near misses: see audit.near_misses.": (
            logs and not sample.reviewed_near_misses
        ),
        "The new policy only monitors. Give --enforce to make it act.": not new.enforce,
    }
    print(*(note for note, applies in notes.items() if applies), sep="\n")


def _scanned(guard: Guard, sources: Pages) -> Iterator[AuditRecord]:
    names, seen = list(expand(sources or [])), set()
    for name in common.with_progress(names, len(names), "Scanning"):
        source = read_source(name, None, guard.policy.limits.max_bytes)
        record = guard.session().dry_run(source.data, source.view, source.url, source.content_type)
        if unscanned := record.unscanned:
            common.print_error(f"{name}: left out: {'; '.join(unscanned)}")
        elif (key := digest(source.data.hex())) not in seen:
            seen.add(key)
            yield record


def _rate(rate: Rate | None) -> str:
    return "not known" if rate is None else f"{rate.share:.1%} ({rate.low:.1%} to {rate.high:.1%})"
