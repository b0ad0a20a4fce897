"""Check one whole body, however it is labelled. This runs in a scanning thread."""

import codecs

from w3lib.encoding import resolve_encoding

from browsesafe_guard.documents.charsets import charset_of, choose_view, decode
from browsesafe_guard.documents.media import HEAD_BYTES, PDF_MARK, utf8_runs
from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import STRICTNESS
from browsesafe_guard.views.json import json_problem

_PDF = "application/pdf"
_SHOWN_AS_TEXT = ("text/plain", "text/markdown", "text/x-markdown")


def is_pdf(body: bytes, origin: Origin) -> bool:
    """A browser shows a text type as text, whatever its first bytes."""
    is_shown = origin.label in _SHOWN_AS_TEXT or choose_view(None, origin.label or "") == "html"
    head = body[:HEAD_BYTES]  # readers put up with other bytes before the mark
    is_marked = PDF_MARK in head if origin.label == _PDF else head.startswith(PDF_MARK)
    return is_marked and not is_shown


def check_body(guard: Guard, body: bytes, origin: Origin) -> Decided:
    """Raises Unreadable if it is neither text nor a PDF."""
    as_pdf = origin._replace(content_type=_PDF)
    if is_pdf(body, origin):
        return _with_raw_reading(guard, guard._decide(body, None, as_pdf), utf8_runs(body), origin)
    decided = _check_text(guard, body, _without_false_charset(origin))
    if PDF_MARK in body[:HEAD_BYTES]:  # a file can be both
        pdf = guard._decide(body, None, as_pdf)
        return stricter(decided, pdf) if pdf.verdict.findings else decided
    return decided


def _without_false_charset(origin: Origin) -> Origin:
    """Servers send names such as utf8mb4 and None, which every client ignores."""
    charset = charset_of(origin.content_type)
    try:
        if charset and not resolve_encoding(charset):
            codecs.lookup(charset)
    except (LookupError, ValueError):
        return origin._replace(content_type=origin.label)
    return origin


def _check_text(guard: Guard, body: bytes, origin: Origin) -> Decided:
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
    runs = [run for run in utf8_runs(body) if not (keeps_ascii and run.isascii())]
    return _with_raw_reading(guard, decided, runs, origin)


def check_runs(guard: Guard, runs: list[str], origin: Origin) -> Decided:
    """Text that lies inside other data cannot be edited there."""
    origin = origin._replace(content_type=origin.label)
    return guard._decide("\n\n".join(runs), "text", origin, can_warn=False, can_redact=False)


def stricter(first: Decided, second: Decided) -> Decided:
    """Of equals, the higher score, which is what a replay under a lower threshold needs."""
    return max(
        first, second, key=lambda d: (STRICTNESS.index(d.verdict.would), d.verdict.score or 0)
    )


def _with_raw_reading(guard: Guard, decided: Decided, runs: list[str], origin: Origin) -> Decided:
    if not runs or decided.verdict.would == "block":
        return decided
    raw = check_runs(guard, runs, origin)
    is_same_text = {f.fingerprint for f in raw.verdict.findings} <= {
        f.fingerprint for f in decided.verdict.findings
    }
    is_no_news = raw.verdict.would == "allow" or (is_same_text and not raw.verdict.unscanned)
    return decided if is_no_news else stricter(decided, raw)
