"""Carry a decision out. A removal that cannot be made safely gives way to a block."""

from typing import NamedTuple

from browsesafe_guard.documents.document import Document
from browsesafe_guard.documents.text import TextDocument
from browsesafe_guard.engine.deciding import gaps_that_get, with_actions
from browsesafe_guard.engine.readings import Found, Readings
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.engine.scoring import DocumentScores, why_unread
from browsesafe_guard.policy.decide import is_confirmed
from browsesafe_guard.verdict import Action

# Removing a passage gives its neighbours new neighbours, so the result is read again.
_REDACTION_ROUNDS = 3


class Enforced(NamedTuple):
    """The action that could be carried out."""

    action: Action
    edited: str | bytes | None = None
    """The content with its marks, if it has any."""
    warns_beside: bool = False
    removed: int = 0
    has_failed: bool = False
    """A removal was tried in vain."""


class _CannotRemove(Exception):
    """Something hostile or unread would stay."""


def enforce(scan: Scan, readings: Readings, action: Action) -> Enforced:
    if action == "warn":
        edited = _warned(scan, readings.first)
        return Enforced("warn", edited, warns_beside=edited is None)
    if action == "redact":
        try:
            return _redact(scan, readings)
        except _CannotRemove:
            pass
        except Exception as error:  # whatever broke, the content must not pass as it is
            why_unread(error)
        return Enforced("block", has_failed=True)
    return Enforced(action)


def _warned(scan: Scan, document: Document) -> str | bytes | None:
    if document.can_warn and scan.channel.carries == "warning":
        try:
            return document.warned()
        except Exception as error:  # it can still go beside the content
            why_unread(error)
    return None


def _redact(scan: Scan, readings: Readings) -> Enforced:
    document, flagged = readings.first, readings.flagged
    own = [found for found in flagged if found.document is document]
    others = [found for found in flagged if found.document is not document]
    unread = (gap.document for gap in gaps_that_get("block", scan, readings))
    parts = {p.place: p for p in (*(f.document for f in _hostile(others)), *unread) if p}
    warns = any(f.finding.action == "warn" and f.document.place not in parts for f in others)
    warns |= bool(gaps_that_get("warn", scan, readings))
    if parts:
        if (edited := document.without_parts(parts.values())) is None:
            raise _CannotRemove
        if not _hostile(own):
            warns |= any(found.finding.action == "warn" for found in own)
            return Enforced("redact", edited, warns, len(parts))
        document = next(iter(scan.load(edited)))  # its passages have moved
        own = _flagged_again(scan, readings, document, readings.scoring.score(document))
    if not readings.can_redact:
        raise _CannotRemove
    document, left, removed = _without_hostile(scan, readings, document, own)
    warns |= any(found.finding.action == "warn" for found in left)
    warned = _warned(scan, document) if warns else None
    if (edited := document.rebuilt() if warned is None else warned) is None:
        raise _CannotRemove
    return Enforced("redact", edited, warns and warned is None, len(parts) + removed)


def _without_hostile(
    scan: Scan, readings: Readings, document: Document, flagged: list[Found]
) -> tuple[Document, list[Found], int]:
    """The document that is left, what is still flagged in it, and how much was taken out."""
    removed = 0
    for _ in range(_REDACTION_ROUNDS):
        if not (hostile := _hostile(flagged)):
            break
        records = {record for found in hostile for record in found.passage.records}
        alone = [found for found in hostile if not found.passage.records]
        before, document = document, document.without(found.passage for found in hostile)
        removed += len(records) + len(alone)
        # Taking out less than a whole record may change how the text around it is parsed.
        replaced = document.replaced if isinstance(document, TextDocument) and not alone else ()
        if replaced and (rest := readings.scoring.score_without(replaced)):
            flagged = _flagged_again(scan, readings, before, rest)
            if not _hostile(flagged):
                break
        flagged = _flagged_again(scan, readings, document, readings.scoring.score(document))
    if _hostile(flagged):
        raise _CannotRemove
    return document, flagged, removed


def _hostile(flagged: list[Found]) -> list[Found]:
    return [found for found in flagged if found.finding.action in ("redact", "block")]


def _flagged_again(
    scan: Scan, earlier: Readings, document: Document, scores: DocumentScores
) -> list[Found]:
    """The second opinion is not asked again, but its answers hold for the same words."""
    readings, decider = Readings(document, earlier.scoring), scan.decider(document.view)
    confirmed = {f.passage.text: f.finding for f in earlier.flagged if is_confirmed(f.finding)}
    cleared = {f.passage.text for f in earlier.flagged if decider.is_cleared(f.finding)}
    cleared -= {f.passage.text for f in earlier.flagged if not decider.is_cleared(f.finding)}
    standing = [scored for scored in scores.flagged if scored.passage.text not in cleared]
    standing += [scored for scored in scores.doubtful if scored.passage.text in confirmed]
    readings.add(document, scores._replace(flagged=tuple(standing), doubtful=(), is_notice=False))
    flagged = [
        f.changed(opinion=confirmed[f.passage.text].opinion) if f.passage.text in confirmed else f
        for f in readings.flagged
    ]
    flagged = with_actions(flagged, decider.rulings([found.finding for found in flagged]))
    if not readings.can_redact or any(found.finding.action == "block" for found in flagged):
        raise _CannotRemove
    return flagged
