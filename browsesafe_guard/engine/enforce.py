"""Carry a decision out. An edit that cannot be made safely gives way to a block."""

from typing import NamedTuple

from browsesafe_guard.documents.document import Document
from browsesafe_guard.documents.text import TextDocument
from browsesafe_guard.engine.notices import frame_notice
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.engine.scoring import DocumentScores
from browsesafe_guard.policy.decide import feasible
from browsesafe_guard.verdict import Action

# Removing a passage gives its neighbours new neighbours, so the result is read again.
_REDACTION_ROUNDS = 3


class Enforced(NamedTuple):
    """The action that could be carried out."""

    action: Action
    edited: str | bytes | None
    """The content with its warning or redaction."""
    can_warn: bool
    can_redact: bool


def enforce(scan: Scan, document: Document, scores: DocumentScores, action: Action) -> Enforced:
    enforced = _edit(scan, document, scores, action)
    spares_page = scan.thresholds.rules.policy.on_blocked_record == "redact"
    may_spare = spares_page and scan.channel.carries != "neither" and not scores.unscanned
    if enforced.action == "block" and may_spare and isinstance(document, TextDocument):
        rest = _without_blocked_frames(scan, document)
        if rest is not None:
            return enforced._replace(action="redact", edited=rest, can_redact=True)
    return enforced


def _edit(scan: Scan, document: Document, scores: DocumentScores, action: Action) -> Enforced:
    can_warn = document.can_warn and scan.channel.carries == "warning"
    can_redact = document.can_redact and scores.has_places and scan.channel.carries != "neither"
    action = feasible(action, can_warn=can_warn, can_redact=can_redact)
    if action in ("allow", "block"):
        return Enforced(action, None, can_warn, can_redact)
    edited = document.warned() if action == "warn" else _redacted(scan, document, scores)
    if edited is None:
        return Enforced("block", None, can_warn and action != "warn", can_redact=False)
    return Enforced(action, edited, can_warn, can_redact)


def _redacted(scan: Scan, document: Document, scores: DocumentScores) -> str | bytes | None:
    for _ in range(_REDACTION_ROUNDS):
        if scores.unscanned:
            break
        document = document.without(passage for passage, _ in scores.flagged)
        scores = scan.score(document)
        if not scores.flagged and not scores.unscanned:
            return document.rebuilt()
    return None


def _without_blocked_frames(scan: Scan, page: TextDocument) -> str | bytes | None:
    def alone(part: Document, scores: DocumentScores) -> Enforced:
        return _edit(scan, part, scores, scan.decide(part, scores).action)

    frames = ((span, page.with_text(page.text[slice(*span)])) for span in page.frames())
    blocked = [span for span, frame in frames if alone(frame, scan.score(frame)).action == "block"]
    if not blocked:
        return None
    # A page can forge the marks of a frame, so what is left is checked like any content.
    rest = page.without_frames(blocked, frame_notice(scan.reference))
    if (scores := scan.score(rest)).unscanned:
        return None
    enforced = alone(rest, scores)
    return rest.rebuilt() if enforced.action == "allow" else enforced.edited
