"""What the commands that work on an audit log share."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.cli.common import printable
from browsesafe_guard.errors import InputError
from browsesafe_guard.tuning.logs import Log, reading_notes
from browsesafe_guard.tuning.marks import Marks, labels_files
from browsesafe_guard.tuning.replay import Replayer, model_notes

LogsArgument = Annotated[list[Path], typer.Argument(help="An audit log, and its rotated parts.")]
LabelsOption = Annotated[
    Path | None, typer.Option(help="The file of labels. Default: labels-NAME.jsonl beside the log.")
]


def marks_of(logs: list[Path], labels: Path | None) -> Marks:
    return Marks([labels] if labels else labels_files(logs))


def records_of(logs: list[Path]) -> Iterator[AuditRecord]:
    """Says on stderr what it left out."""
    yield from (log := Log(logs))
    _warn(reading_notes(log.files))


def replayed(
    logs: list[Path], replayer: Replayer, *, is_base: bool = False
) -> Iterator[AuditRecord]:
    """Also says which other models scored them, and if a new policy would build on a wrong one."""
    models: Counter[str] = Counter()
    policies = set()
    for record in records_of(logs):
        policies.add(record.policy)
        if record.score is not None:
            models[record.model or ""] += 1
        yield record
    if models and not any(map(replayer.thresholds_of, models)):
        raise InputError(" ".join(model_notes(models, replayer)))
    _warn(model_notes(models, replayer))
    if is_base and policies and replayer.rules.version not in policies:
        advice = "name it with --policy, or its rules will not be in the new one"
        _warn([f"this log was made under another policy: {advice}"])


def write_policy(path: Path, text: str) -> None:
    if path.suffix.lower() == ".json":
        raise InputError(f"{path}: the policy is written as YAML: give a name that ends in .yaml")
    write_new(path, text.encode())


def write_new(path: Path, data: bytes, mode: int = 0o666) -> None:
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
    except FileExistsError:
        raise InputError(f"{path}: it exists already, and is left as it is") from None
    print(f"wrote {printable(str(path))}")


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"warning: {printable(note)}", file=sys.stderr)
