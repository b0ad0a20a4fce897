"""browsesafe-guard explain"""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard import Guard
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.cli import common
from browsesafe_guard.cli.logs import records_of
from browsesafe_guard.cli.sources import read_source
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.tuning.explain import explanation
from browsesafe_guard.tuning.replay import Replayer, load_manifest


def explain(
    source: Annotated[str, typer.Argument(help="A file, a URL, or a reference from a notice.")],
    audit: Annotated[
        list[Path] | None, typer.Option(help="The log to look a reference up in.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="For a file: the URL that it came from.")] = None,
    client: Annotated[str | None, typer.Option(help="For a file or URL: who asks.")] = None,
    tool: Annotated[str | None, typer.Option(help="For a file: the tool that gave it.")] = None,
    task: Annotated[str | None, typer.Option(help="For a second opinion: the user's task.")] = None,
    view: common.ViewOption = None,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Say why content gets its action: the rule, the thresholds and the findings."""
    settings = load_policy(policy)
    if re.fullmatch("[0-9a-fA-F]{16}", source.strip()) and not os.path.exists(source):
        record, manifest = _look_up(source.strip().lower(), audit), load_manifest(model)
    else:
        guard = Guard(settings, model, device)
        read = read_source(source, view, settings.limits.max_bytes)
        session = guard.session(client, task=task)
        session = session.for_tool(tool) if tool else session
        record = session.dry_run(read.data, read.view, url or read.url, read.content_type)
        record.id, manifest = "", guard.detector.manifest
    for line in explanation(record, Replayer(settings, manifest)):
        print(common.printable(line))


def _look_up(reference: str, logs: list[Path] | None) -> AuditRecord:
    if not logs:
        raise InputError("to explain a reference, name its log with --audit")
    for record in records_of(logs):
        if record.id == reference:
            return record
    raise InputError(f"{reference} is not in this log: try its rotated parts, or another proxy's")
