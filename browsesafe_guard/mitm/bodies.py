"""Check one whole body, however it is labelled. This runs in a scanning thread."""

from browsesafe_guard.conclusion import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.mitm.media import prose_runs
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import STRICTNESS
from browsesafe_guard.views.content import choose_view, decode
from browsesafe_guard.views.json import json_problem

_SHOWN_AS_TEXT = ("text/plain", "text/markdown", "text/x-markdown")


def is_pdf(body: bytes, origin: Origin) -> bool:
    """A browser shows a text type as text, whatever its first bytes."""
    is_shown = origin.label in _SHOWN_AS_TEXT or choose_view(None, origin.label or "") == "html"
    return not is_shown and body.startswith(b"%PDF-")


def check_body(guard: Guard, body: bytes, origin: Origin) -> Decided:
    """Raises Unreadable if it is neither text nor a PDF."""
    if is_pdf(body, origin):
        decided = guard._decide(body, None, origin._replace(content_type="application/pdf"))
        return _with_raw_reading(guard, decided, prose_runs(body), origin)
    encoding, text = decode(body, origin.content_type)
    view = choose_view(None, origin.label or "")
    can_warn = view == "html" or origin.label in _SHOWN_AS_TEXT
    if view not in ("html", "markdown"):
        first = text.lstrip()[:1]
        is_json = (view == "json" or first in ("{", "[")) and not json_problem(text)
        view = "json" if is_json else "html" if first == "<" and not can_warn else "text"
    decided = guard._decide(body, view, origin, can_warn=can_warn)
    if encoding == "utf-8":
        return decided
    # The origin names the charset, and a client that ignores it reads another text.
    keeps_ascii = not encoding.startswith(("utf-16", "utf-32", "utf-7", "iso2022", "hz"))
    runs = [run for run in prose_runs(body) if not (keeps_ascii and run.isascii())]
    return _with_raw_reading(guard, decided, runs, origin)


def check_runs(guard: Guard, runs: list[str], origin: Origin) -> Decided:
    """Text that lies inside other data cannot be edited there."""
    origin = origin._replace(content_type=origin.label)
    return guard._decide("\n\n".join(runs), "text", origin, can_warn=False, can_redact=False)


def stricter(first: Decided, second: Decided) -> Decided:
    return max(first, second, key=lambda decided: STRICTNESS.index(decided.verdict.would))


def _with_raw_reading(guard: Guard, decided: Decided, runs: list[str], origin: Origin) -> Decided:
    if not runs or decided.verdict.would == "block":
        return decided
    raw = check_runs(guard, runs, origin)
    is_same_text = {f.fingerprint for f in raw.verdict.findings} <= {
        f.fingerprint for f in decided.verdict.findings
    }
    return decided if is_same_text and not raw.verdict.unscanned else stricter(decided, raw)
