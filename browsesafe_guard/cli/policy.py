"""browsesafe-guard policy init, check and replay"""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.cli.logs import LogsArgument, replayed, write_policy
from browsesafe_guard.cli.tune import tune
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import PRESETS, load_policy
from browsesafe_guard.tuning.checks import warnings_about
from browsesafe_guard.tuning.replay import Replayer, load_manifest
from browsesafe_guard.tuning.writing import starting_policy

app = typer.Typer(help="Start, check, replay and tune a policy.")


@app.command()
def init(
    file: Annotated[Path, typer.Argument(help="The file to write.")] = Path("policy.yaml"),
    preset: Annotated[str, typer.Option(help=", ".join(PRESETS) + ".")] = "balanced",
    exempt_model_apis: Annotated[
        bool,
        typer.Option("--exempt-model-apis", help="Let the proxy pass their answers unscanned."),
    ] = False,
) -> None:
    """Write a policy to start from."""
    if preset.lower() not in PRESETS:
        raise InputError(f"no preset {preset!r}: use one of {', '.join(PRESETS)}")
    write_policy(file, starting_policy(preset.lower(), exempts_model_apis=exempt_model_apis))


@app.command()
def check(
    file: Annotated[str, typer.Argument(help="A policy file.")], model: common.ModelOption = None
) -> None:
    """Validate a policy, and warn of rules and exceptions that can have no effect."""
    replayer = Replayer(load_policy(file), load_manifest(model))
    for warning in warnings_about(replayer.rules, replayer.thresholds):
        print(f"warning: {warning}")
    print(f"{common.printable(file)} is valid; its version in the log is {replayer.rules.version}")


@app.command()
def replay(
    logs: LogsArgument,
    policy: Annotated[str, typer.Option(help="The new policy: a file or a preset.")],
    as_json: common.JsonOption = False,
    model: common.ModelOption = None,
) -> None:
    """List the logged decisions that another policy would change."""
    replayer = Replayer(load_policy(policy), load_manifest(model))
    changes: Counter[tuple[str, str]] = Counter()
    total = 0
    for record in replayed(logs, replayer):
        if not replayer.can_replay(record):
            continue
        total += 1
        action, rule = replayer.decide(record)
        if action == record.would:
            continue
        changes[record.would, action] += 1
        if as_json:
            facts = {"id": record.id, "time": record.time.isoformat(), "url": record.url}
            print(json.dumps({**facts, "was": record.would, "would": action, "rule": rule}))
        else:
            line = f"{record.id}  {record.would:6} -> {action:6}  {rule}  {record.url or ''}"
            print(line if line.isascii() and line.isprintable() else common.printable(line))
    if not as_json:
        print(f"{changes.total():,} of {total:,} decisions would change")
        for (was, would), count in changes.most_common():
            print(f"  {count:,} from {was} to {would}")


app.command()(tune)
