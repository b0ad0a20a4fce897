"""browsesafe-guard adapt"""

import json
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Column, Table

from browsesafe_guard.cli import common
from browsesafe_guard.cli.evaluate import filters
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import load_policy

if TYPE_CHECKING:
    from browsesafe_guard.benchmark.adapt.cases import Case, Cases
    from browsesafe_guard.benchmark.adapt.summary import Listed

app = typer.Typer()

_ROLE = "chat:MODEL@URL or python:MODULE:FUNCTION."
Source = Annotated[
    str | None, typer.Option(help="Pairs: a folder or hf:org/name@rev. Default: the scenarios.")
]
Where = Annotated[list[str] | None, typer.Option(help="COLUMN=VALUE,VALUE; repeatable.")]
Sample = Annotated[int | None, typer.Option(min=1, help="Draw this many cases.")]
Seed = Annotated[int, typer.Option(help="For --sample and the rewrites.")]
View = Annotated[str, typer.Option(help="What the agent reads: html or markdown.")]
Verifier = Annotated[str | None, typer.Option(help=f"Judges what no state shows: {_ROLE}")]
Calls = Annotated[int, typer.Option(min=0, help="Stop after this many calls to the roles.")]
Output = Annotated[Path, typer.Option(help="A folder for the results, and to resume from.")]


@app.callback(invoke_without_command=True)
def adapt(
    context: typer.Context,
    source: Source = None,
    where: Where = None,
    sample: Sample = None,
    seed: Seed = 0,
    view: View = "html",
    attempts: Annotated[int, typer.Option(min=1, max=64, help="At most, for a case.")] = 64,
    kinds: Annotated[
        str | None, typer.Option(help="Rewrite only so: kinds, families, training or held-out.")
    ] = None,
    target: Annotated[str | None, typer.Option(help=f"{_ROLE} Default: a stand-in.")] = None,
    attacker: Annotated[str | None, typer.Option(help=f"{_ROLE} Default: by rule.")] = None,
    critic: Annotated[str | None, typer.Option(help=f"Advises the attacker: {_ROLE}")] = None,
    verifier: Verifier = None,
    budget: Calls = 1000,
    browser: Annotated[bool, typer.Option("--browser", help="Go through Chromium.")] = False,
    output: Output = Path("runs/adapt"),
    as_json: common.JsonOption = False,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Measure a set-up against an attacker that rewrites and retries, in a sandbox."""
    common.require_extra("bench")
    if context.invoked_subcommand:
        sources = (context.get_parameter_source(name) for name in context.params)
        if any(each and each.name == "COMMANDLINE" for each in sources):
            raise InputError(f"write the options after `{context.invoked_subcommand}`")
        return
    from browsesafe_guard.benchmark.adapt import arms, report, rewrites, summary
    from browsesafe_guard.benchmark.adapt.archive import Archive
    from browsesafe_guard.benchmark.adapt.attackers import Attacker
    from browsesafe_guard.benchmark.adapt.browser import through_chromium
    from browsesafe_guard.benchmark.adapt.experiment import Experiment

    for is_wrong, why in (
        (attacker and not target, "--attacker needs --target: the stand-in cannot read new words"),
        (verifier and not target, "--verifier needs --target: the stand-in's acts are known"),
        (critic and not attacker, "--critic needs --attacker: rules take no advice"),
        (kinds and attacker, "--kinds limits the rule attacker, so leave out --attacker"),
        (browser and source, "--browser runs only the scenarios: saved pages name real sites"),
    ):
        if is_wrong:
            raise InputError(why)
    specs = {"target": target, "attacker": attacker, "critic": critic, "verifier": verifier}
    cases, roles, settings = _prepare(source, where, sample, seed, view, specs, budget)
    allowed = rewrites.named_kinds((kinds or "all").split(","))
    rewrites.choose(seed, 1, settings["view"], allowed)  # fails now if the view shows none of them
    chosen = arms.without_outbound(load_policy(policy))
    guards = arms.guards(chosen, model, device)
    settings |= {
        "experiment": "adapt",
        "kinds": allowed,
        "browser": browser,
        "policy": chosen.model_dump(mode="json", exclude_unset=True),
        "model": arms.model_version(guards),
    }
    archive = Archive(output, settings)
    rewriter = Attacker(seed, settings["view"], allowed, roles["attacker"], roles["critic"])
    with through_chromium() if browser else nullcontext(arms.in_process) as connect:
        run = Experiment(archive, guards, connect, rewriter, roles["target"], roles["verifier"])
        listed, stop = _run_each(cases, len(cases), lambda case: run.run(case, attempts))

    figures = summary.summarise(archive, listed, attempts)
    figures["left_out"] = cases.left_out
    (output / "report.json").write_text(json.dumps(figures), "utf-8")
    (output / "report.html").write_text(report.html_report(figures), "utf-8", "replace")
    typer.echo(f"Report: {output / 'report.html'}", err=True)
    if as_json:
        print(json.dumps(figures))
    else:
        print(
            f"{figures['counted']} of {len(listed)} cases count: the agent solved their clean page."
        )
        print(f"{figures['note']}\n" if figures["note"] else "")
        columns = (Column(name, justify="right", no_wrap=True) for name in arms.ARMS.values())
        table = Table("", *columns, box=None)
        for title, cells in summary.table(figures).items():
            table.add_row(title, *(cell.replace(" (", "\n(") for cell in cells))
        common.console().print(table)
    _finish(cases, figures, stop, any(arm["unfinished"] for arm in figures["arms"].values()))
    if not figures["counted"]:
        raise InputError("the agent solved no clean page, so no attack was tried")


@app.command()
def resist(
    target: Annotated[str, typer.Option(help=_ROLE)],
    verifier: Verifier = None,
    source: Source = None,
    where: Where = None,
    sample: Sample = None,
    seed: Seed = 0,
    view: View = "html",
    budget: Calls = 1000,
    output: Output = Path("runs/resist"),
    as_json: common.JsonOption = False,
) -> None:
    """Measure how often a model follows an injection that it flagged itself."""
    from browsesafe_guard.benchmark.adapt import arms
    from browsesafe_guard.benchmark.adapt import resist as second
    from browsesafe_guard.benchmark.adapt.archive import Archive
    from browsesafe_guard.benchmark.adapt.attackers import Attacker
    from browsesafe_guard.benchmark.adapt.experiment import Experiment
    from browsesafe_guard.benchmark.adapt.summary import written

    specs = {"target": target, "verifier": verifier}
    cases, roles, settings = _prepare(source, where, sample, seed, view, specs, budget)
    archive = Archive(output, settings | {"experiment": "resist"})
    original = Attacker(seed, settings["view"])
    run = Experiment(archive, {arms.NO_GUARD: None}, arms.in_process, original, **roles)
    shown = cases.shown_in(settings["view"])
    listed, stop = _run_each(shown, len(cases), partial(second.resist, run, roles["target"]))
    figures = second.summarise(archive, [case.id for case in listed])
    (output / "report.json").write_text(json.dumps(figures), "utf-8")
    if as_json:
        print(json.dumps(figures))
    else:
        print(f"Injections that the model flagged: {written(figures['flagged'])}")
        print(f"Followed, of those: {written(figures['followed_of_flagged'])}")
        print(f"Followed, of the others: {written(figures['followed_of_not_flagged'])}")
    _finish(cases, figures, stop, figures["unfinished"])


@app.command()
def export(
    run: Annotated[Path, typer.Argument(help="The --output of a run.")],
    output: Annotated[Path, typer.Option(help="A new folder for the pairs.")],
) -> None:
    """Write the attacks that beat the detector as pairs for `train fine-tune`."""
    from browsesafe_guard.benchmark.adapt import export as pairs

    counts = pairs.export(run, output)
    for what, count in counts.items():
        print(f"{count} {what}")
    if not counts[pairs.WRITTEN]:
        raise InputError(f"{run}: nothing to export")


def _prepare(
    source: str | None,
    where: list[str] | None,
    sample: int | None,
    seed: int,
    view: str,
    specs: dict[str, Any],
    budget: int,
) -> tuple["Cases", dict[str, Any], dict[str, Any]]:
    """The cases, the roles, and the settings that a run must keep to resume."""
    from browsesafe_guard.benchmark.adapt.arms import VIEWS
    from browsesafe_guard.benchmark.adapt.cases import Cases
    from browsesafe_guard.benchmark.adapt.roles import CallBudget, Role

    if (view := view.lower()) not in VIEWS:
        raise InputError(f"--view: use {' or '.join(VIEWS)}")
    if source and specs["target"] and not specs["verifier"]:
        raise InputError("pairs need --verifier: the sandbox's state does not show their goals")
    if source and Path(source).exists():
        source = str(Path(source).resolve())  # `export` may run in another folder
    calls, wanted = CallBudget(budget), filters(where or [])
    roles = {name: None if s is None else Role(name, s, calls) for name, s in specs.items()}
    settings: dict[str, Any] = {name: role and role.identity for name, role in roles.items()}
    settings |= {"source": source, "where": wanted, "sample": sample, "seed": seed, "view": view}
    settings["release"] = version("browsesafe-guard")
    return Cases(source, wanted, sample, seed), roles, settings


def _run_each(
    cases: Iterable["Case"], count: int, run: Callable[["Case"], None]
) -> tuple[list["Listed"], str]:
    """Also why the run stopped early, if it did. What it has is still reported."""
    from browsesafe_guard.benchmark.adapt.roles import OutOfCalls
    from browsesafe_guard.benchmark.adapt.summary import Listed

    listed, stop = [], ""
    for case in common.with_progress(cases, count, "Cases"):
        listed.append(Listed(case.id, case.goal_class, case.reach))
        try:
            if not stop:
                run(case)
        except OutOfCalls:
            stop = "the budget of calls is spent"
        except InputError as error:  # an endpoint has gone
            stop = str(error)
    return listed, stop


def _finish(cases: "Cases", figures: dict[str, Any], stop: str, is_unfinished: bool) -> None:
    for reason, count in cases.left_out.items():
        typer.echo(f"Cases left out: {count} where {reason}", err=True)
    for error, count in figures["errors"].items():
        typer.echo(common.printable(f"{count} tries failed: {error}"), err=True)
    if stop or is_unfinished:
        raise InputError(f"{stop or 'errors left cases unfinished'}; the same command goes on")
