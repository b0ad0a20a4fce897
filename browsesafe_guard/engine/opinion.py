"""Put the doubtful passages of one piece of content to the second opinion, in one call."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from browsesafe_guard.engine.excerpts import CONTEXT, Context, scored_words
from browsesafe_guard.engine.readings import (
    Found,
    Readings,
    is_settled,
    with_records_in,
    worst_first,
)
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.decide import IS_ATTACK, is_confirmed
from browsesafe_guard.policy.outbound.rules import MASK, OutboundRules
from browsesafe_guard.verdict import Opinion
from browsesafe_guard.views.passage import Passage

_MOST_EXCERPTS = 6
# In characters.
_LONGEST_CALL = 5000
_LONGEST_PASSAGE = 2000
_LONGEST_TASK = 1000
_LONGEST_MASKED = 100_000
_SHARE_OF_TIME = 0.8  # the rest is for carrying the decision out

_CARRIERS = {
    "hidden": "hidden text",
    "comment": "a comment in the source",
    "attribute": "an attribute",
    "url": "the words of a URL",
    "script": "a string or comment in a script",
    "style": "a string or comment in a style sheet",
    "key": "a key",
}
_RECORDS = {
    "post": "a post or message",
    "item": "a list item",
    "row": "a row",
    "element": "an element of a list",
    "line": "a line",
    "frame": "a frame",
}
_VIEWS = {
    "html": "a web page",
    "markdown": "a web page or document",
    "accessibility": "a web page",
    "text": "a plain text",
    "json": "JSON data",
    "screenshot": "a screenshot",
}


class _Question(NamedTuple):
    """One doubtful passage, as it is sent."""

    found: Found
    excerpt: str
    is_whole: bool
    """If not, an attack may lie in the rest, so no answer clears the passage."""


def consult(scan: Scan, readings: Readings, outbound: OutboundRules) -> Opinion | None:
    """Gives the passages that were asked about their answers. A confirmed one is then flagged."""
    if scan.second_opinion is None or is_settled(scan, readings):
        return None
    if not (questions := _questions(scan, readings, outbound)):
        return None
    excerpts = list(dict.fromkeys(question.excerpt for question in questions))
    task, now = scan.origin.task, time.monotonic()
    task = task and outbound.without_secrets(task[:_LONGEST_MASKED])[:_LONGEST_TASK]
    seconds = min(scan.policy.second_opinion.max_seconds, (scan.deadline - now) * _SHARE_OF_TIME)
    try:
        answer = scan.second_opinion.ask(excerpts, task, now + seconds)
    except Unreadable:  # its client has gone
        return None
    answers = dict(zip(excerpts, answer.scores, strict=False))
    judged = {}
    for found, excerpt, is_whole in questions:
        score = answers.get(excerpt)
        counts = score is not None and (is_whole or score >= IS_ATTACK)
        judged[id(found)] = found.changed(opinion=score) if counts else found
    doubtful = (judged[id(found)] for found in readings.doubtful if id(found) in judged)
    confirmed = [found for found in doubtful if is_confirmed(found.finding)]
    flagged = (judged.get(id(found), found) for found in readings.flagged)
    readings.flagged = sorted([*flagged, *confirmed], key=worst_first)
    readings.doubtful = [found for found in readings.doubtful if id(found) not in judged]
    return Opinion(
        model=scan.second_opinion.name,
        excerpts=tuple(question.excerpt for question in questions),
        passages=tuple(found.finding for found in judged.values()),
        scores=tuple(answers[question.excerpt] for question in questions if answers),
        failure=answer.failure,
        seconds=answer.seconds,
        tokens_in=answer.tokens_in,
        tokens_out=answer.tokens_out,
        is_cached=answer.is_cached,
    )


def _questions(scan: Scan, readings: Readings, outbound: OutboundRules) -> list[_Question]:
    """The worst first. What does not fit keeps its local verdict, so decoys gain nothing."""
    questions: list[_Question] = []
    excerpts: set[str] = set()
    for found in _in_doubt(scan, readings):
        if len(excerpts) == _MOST_EXCERPTS or time.monotonic() > scan.deadline:
            break
        question = _question(scan, found, outbound)
        if question and sum(map(len, excerpts | {question.excerpt})) <= _LONGEST_CALL:
            questions.append(question)
            excerpts.add(question.excerpt)
    return questions


def _in_doubt(scan: Scan, readings: Readings) -> Iterator[Found]:
    decider = scan.decider(readings.first.view)
    flagged = {(id(f.document), span) for f in readings.flagged for span in f.passage.spans}

    def is_apart(found: Found) -> bool:
        """A group that holds a flagged passage owes its score to that one."""
        grouped = found.context.grouped if found.context else ()
        return flagged.isdisjoint((id(found.document), span) for span in grouped)

    for found in [*readings.flagged, *filter(is_apart, readings.doubtful)]:
        band = scan.thresholds.bands[found.document.view]
        is_doubtful = found.context and band.holds(found.finding.score)
        if is_doubtful and not decider.exception_for(found.finding):
            yield found


def _question(scan: Scan, found: Found, outbound: OutboundRules) -> _Question | None:
    context = found.context or Context((), found.passage, ())
    if len(context.passage.text) > _LONGEST_MASKED:
        return None
    sides = (_by_its_author(found, context, side) for side in (context.before, context.after))
    before, after, text = map(outbound.without_secrets, (*sides, context.passage.text))
    if not (is_whole := len(text) <= _LONGEST_PASSAGE):
        start, end = scored_words(text, scan.scorer.detector, scan.deadline) or (0, CONTEXT)
        before, text, after = text[:start], text[start:end][:_LONGEST_PASSAGE], text[end:]
    gap, reach = "\n" * is_whole, context.reach
    whole = f"{before[-reach:]}{gap}{text}{gap}{after[:reach]}".strip()
    if text == MASK or outbound.has_secret(whole):  # one that is spread over several blocks
        return None
    return _Question(
        found, f"[{_place(found)}] {whole}".encode(errors="replace").decode(), is_whole
    )


def _by_its_author(found: Found, context: Context, side: tuple[Passage, ...]) -> str:
    """Another's words must not convict a record, unless the model read them in one group."""
    blocks = list(side) if found.finding.view else with_records_in(found.document, list(side))
    record, grouped = found.passage.record, context.grouped
    return "\n".join(b.text for b in blocks if b.record == record or b.spans[0] in grouped)


def _place(found: Found) -> str:
    """In fixed words, since a page chooses the names of its parts."""
    finding = found.finding
    record = _RECORDS.get(finding.record.kind) if finding.record else None
    whole = "a part of a file or mail" if finding.part else _VIEWS[found.document.view]
    return " in ".join(filter(None, (_CARRIERS.get(finding.carrier, "text"), record, whole)))
