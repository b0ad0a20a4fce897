"""What the commands that work on an audit log share."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.audit.lines import JsonLines
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.cli.common import printable
from browsesafe_guard.errors import InputError
from browsesafe_guard.tuning.replay import Replayer

LogsArgument = Annotated[list[Path], typer.Argument(help="An audit log, and its rotated parts.")]
LabelsOption = Annotated[
    Path | None, typer.Option(help="The file of labels. Default: labels-NAME.jsonl beside the log.")
]


def replayable(
    logs: list[Path], replayer: Replayer, *, is_base: bool = False
) -> Iterator[AuditRecord]:
    """Says on stderr what it left out, and if a new policy would build on the wrong one."""
    lines = JsonLines(AuditRecord, *logs)
    others, other_model, policies = 0, None, set()
    for record in lines:
        if replayer.can_replay(record):
            policies.add(record.policy)
            yield record
        else:
            others, other_model = others + 1, record.model
    if is_base and policies and replayer.rules.version not in policies:
        advice = "name it with --policy, or its rules will not be in the new one"
        print(f"warning: this log was made under another policy: {advice}", file=sys.stderr)
    if lines.skipped:
        print(f"warning: damaged lines left out: {lines.skipped:,}", file=sys.stderr)
    if others:
        problem = f"{others:,} records were scored by {other_model}: name that model with --model"
        if not policies:
            raise InputError(problem)
        print(f"warning: left out: {printable(problem)}", file=sys.stderr)


def write_new(path: Path, text: str) -> None:
    if path.suffix.lower() == ".json":
        raise InputError(f"{path}: the policy is written as YAML: give a name that ends in .yaml")
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path}: it exists already, and is left as it is") from None
    print(f"wrote {printable(str(path))}")
