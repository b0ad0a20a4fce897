"""browsesafe-guard scan"""

import base64
import dataclasses
import json
import re
import sys
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer
from rich.text import Text

from browsesafe_guard import Finding, Guard, Verdict
from browsesafe_guard.cli import common
from browsesafe_guard.cli.common import printable
from browsesafe_guard.cli.sources import Source, expand_all, read_source
from browsesafe_guard.documents.charsets import decode
from browsesafe_guard.documents.formats import choose_view
from browsesafe_guard.documents.signatures import IN_TEXT, kind_of
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.support.folders import Listing
from browsesafe_guard.views import SCREENSHOT

_COLOURS = {"allow": "green", "warn": "yellow", "redact": "magenta", "block": "red"}
_CONTEXT = 60
_LONGEST_EXCERPT = 500
_MOST_FINDINGS = 20

Scanned = tuple[Verdict[Any], Source | None]
"""With its source, unless that is an image or a binary file."""


def scan(
    sources: Annotated[list[str], typer.Argument(help="Files, folders, URLs, or - for stdin.")],
    view: common.ViewOption = None,
    render: Annotated[
        bool, typer.Option("--render", help="Load it in Chromium, and scan what it then shows.")
    ] = False,
    as_json: common.JsonOption = False,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
    audit: common.AuditOption = None,
) -> int:
    """Scan content. Exit status: 0 nothing found, 1 injection found, 2 error or unscanned."""
    if view is not None:
        choose_view(view, None)
    settings = load_policy(policy)
    guard = Guard(settings, model, device, audit)
    listing = expand_all(sources)
    if render:
        from browsesafe_guard.cli.render import renderer

        with renderer(guard, view or "html") as observe:
            return _scan_all(listing, lambda name: (observe(name), None), as_json)

    def scan_source(name: str) -> Scanned:
        source = read_source(name, view, settings.limits.max_bytes)
        verdict = guard.scan(source.data, source.view, source.url, content_type=source.content_type)
        is_image = choose_view(source.view, source.content_type) == SCREENSHOT
        is_text = kind_of(source.data, source.content_type) in (None, *IN_TEXT)
        return verdict, source if is_text and not is_image else None

    return _scan_all(listing, scan_source, as_json)


def _scan_all(listing: Listing, scan_one: Callable[[str], Scanned], as_json: bool) -> int:
    outcomes = Counter({"injected": 0, "clean": 0, "not scanned": 0})
    status = 0
    for name in listing.skipped:
        print(f"skipped: {printable(name)}", file=sys.stderr)
        outcomes["skipped"] += 1
    for name in common.with_progress(listing.files, len(listing.files), "Scanning"):
        try:
            verdict, source = scan_one(name)
        except InputError as error:
            common.print_error(str(error))
            outcomes["not scanned"] += 1
            status = common.FAILED
            continue
        (_print_json if as_json else _print_verdict)(name, source, verdict)
        outcome, why = "clean", f"{name}: not scanned: {'; '.join(verdict.unscanned)}"
        if verdict.unscanned and verdict.rule.endswith(("on_unscanned", "on_illegible")):
            common.print_error(why)
            outcome, status = "not scanned", common.FAILED
        elif verdict.unscanned:  # such as a photo, for which the policy does not refuse a file
            print(f"note: {printable(why)}", file=sys.stderr)
            outcome = "read in part"
        if verdict.injected:
            outcome, status = "injected", max(status, common.FOUND)
        outcomes[outcome] += 1
    if outcomes.total() > 1 and not as_json:
        print("\n" + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return status


def _print_json(name: str, source: Source | None, verdict: Verdict[Any]) -> None:
    record = {"source": name, **dataclasses.asdict(verdict)}
    if isinstance(verdict.content, bytes):
        text = _text_of(verdict.content, source)
        record["content"] = base64.b64encode(verdict.content).decode() if text is None else text
    print(json.dumps(record), flush=True)


def _text_of(data: bytes, source: Source | None) -> str | None:
    try:
        return decode(data, source.content_type)[1] if source else None
    except Unreadable:
        return None


def _print_verdict(name: str, source: Source | None, verdict: Verdict[Any]) -> None:
    console = common.console()
    line = Text.assemble((f"{verdict.action:6}", f"bold {_COLOURS[verdict.action]}"), " ")
    line.append(printable(name))
    if verdict.score is not None:
        line.append(f"  score {verdict.score:.3f}", "dim")
    if verdict.would != verdict.action:
        line.append(f"  would {verdict.would}", _COLOURS[verdict.would])
    console.print(line)
    if verdict.findings:
        text = source and _text_of(source.data, source)
        for finding in verdict.findings[:_MOST_FINDINGS]:
            console.print(_in_context(finding, text) if text and finding.end else _alone(finding))
        if (more := len(verdict.findings) - _MOST_FINDINGS) > 0:
            console.print(f"  and {more} more; --json lists all")


def _alone(finding: Finding) -> Text:
    place = f"box {finding.box}" if finding.box else finding.carrier
    place = f"{_excerpt(finding.part)}, {place}" if finding.part else place
    heading = f"  {place}, score {finding.score:.3f}\n    "
    return Text.assemble(
        (heading, "cyan"), (_excerpt(finding.text or "the model gives no location"), "bold")
    )


def _in_context(finding: Finding, text: str) -> Text:
    start, end = finding.start or 0, finding.end or 0
    line = len(re.findall(r"\r\n?|\n", text[:start])) + 1
    shown = Text.assemble(
        (f"  line {line}, {finding.carrier}, score {finding.score:.3f}\n    ", "cyan"),
        (printable(text[max(0, start - _CONTEXT) : start]).lstrip() + "[[", "dim"),
        (_excerpt(text[start:end]), "bold"),
        ("]]" + printable(text[end : end + _CONTEXT]).rstrip(), "dim"),
    )
    if finding.text != " ".join(text[start:end].split()):
        shown.append(f"\n    reads as: {_excerpt(finding.text)}")
    return shown


def _excerpt(text: str) -> str:
    half = _LONGEST_EXCERPT // 2
    return printable(text if len(text) <= _LONGEST_EXCERPT else f"{text[:half]} ... {text[-half:]}")
