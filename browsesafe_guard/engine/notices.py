"""What the agent reads in place of what was refused. None of it quotes the content."""

import html
import json
import secrets
from collections.abc import Iterable
from typing import Any

from browsesafe_guard.verdict import Verdict


def new_reference() -> str:
    """The id that ties a notice to its record in the log."""
    return secrets.token_hex(8)


def refusal_notice(why: str, rule: str, reference: str, what: str = "content") -> str:
    return f"browsesafe-guard blocked this {what}: {why} (rule {rule}, reference {reference})."


def block_notice(rule: str, reference: str, unscanned: Iterable[str]) -> str:
    is_unread = rule.endswith(("on_unscanned", "on_illegible"))
    why = unscanned_reason(unscanned) if is_unread else "it was flagged as a prompt injection"
    return refusal_notice(why, rule, reference)


def unscanned_reason(unscanned: Iterable[str]) -> str:
    return f"it could not be checked: {'; '.join(unscanned)}"


def frame_notice(reference: str) -> str:
    return f"(frame removed by browsesafe-guard, reference {reference})"


def notice_page(verdict: Verdict[Any]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Blocked</title>'
        f"<body><p>{html.escape(str(verdict.content))}</p></body></html>"
    )


def notice_json(verdict: Verdict[Any]) -> str:
    notice = {"error": str(verdict.content), "blocked_by": "browsesafe-guard"}
    return json.dumps(notice | {"rule": verdict.rule, "reference": verdict.id})
