"""Say in words why a record was decided as it was. Its strings are hostile: show them as text."""

import json
from collections.abc import Iterator

from browsesafe_guard.audit.facts import facts_of
from browsesafe_guard.audit.records import AuditRecord, Excerpt, LoggedOpinion, Question
from browsesafe_guard.policy.decide import IS_ATTACK, PRIVATE_ADDRESS, REFUSED_KIND
from browsesafe_guard.policy.outbound.rules import CALL, MESSAGE, ON_MARK, REASONS, TYPING
from browsesafe_guard.policy.rules import RuleSettings
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.tuning.checks import CONDITIONS
from browsesafe_guard.tuning.marks import place_of
from browsesafe_guard.tuning.records import outcome_of
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.writing import exception_keys

_SENT = {TYPING: "Typed text", MESSAGE: "A WebSocket message", CALL: "A tool call"}
_REFUSALS = {
    REFUSED_KIND: "A kind of response that the proxy refuses",
    PRIVATE_ADDRESS: "A request to a private address",
}


def headline(record: AuditRecord) -> str:
    """What the decision was about, in one line that quotes no passage."""
    if record.outbound:
        rule = ON_MARK if record.rule.endswith(ON_MARK) else ".".join(record.rule.split(".")[:2])
        sent = _SENT.get(record.outbound, f"A {record.outbound} request")
        return f"{sent}: {REASONS.get(rule, record.rule)}"
    if count := len(record.findings):
        return "A flagged passage" if count == 1 else f"{count} flagged passages"
    if record.rule in _REFUSALS:
        return _REFUSALS[record.rule]
    return f"Not scanned: {record.unscanned[0]}" if record.unscanned else "Nothing was flagged"


def what_the_agent_got(record: AuditRecord) -> str:
    outcome = outcome_of(record)
    if outcome == "approved":
        return "No refusal: a person approved it, and it was sent."
    if outcome.startswith("would"):
        passed = "No refusal" if record.outbound else "The content, unchanged"
        return f"{passed}, because the policy was only monitoring."
    if outcome == "block":
        return "A refusal. Nothing was sent." if record.outbound else "A notice, and no content."
    if outcome == "redact":
        pieces = {0: "the flagged text", 1: "one piece"}.get(record.removed)
        return f"The content, with a mark in place of {pieces or f'{record.removed} pieces'}."
    return "The content, with a warning." if outcome == "warn" else "The content, unchanged."


def where_in_content(excerpt: Excerpt) -> str:
    place = excerpt.record
    is_named = place and place.kind != "part"
    within = f"{place.kind} {place.number} of {place.siblings}" if place and is_named else None
    return ", in ".join(filter(None, (excerpt.carrier, within, excerpt.part)))


def threshold_of(record: AuditRecord, replayer: Replayer) -> float | None:
    """An old record does not say, but its own policy and model still can."""
    is_known = record.policy == replayer.rules.version and replayer.can_replay(record)
    if record.threshold is not None or not is_known:
        return record.threshold
    rulings = replayer.decider(record).rulings(facts_of(record).findings)
    return next((ruling.threshold for ruling in rulings if ruling.rule == record.rule), None)


def rarity(record: AuditRecord, replayer: Replayer) -> str | None:
    if record.score is None or (thresholds := replayer.thresholds_of(record.model)) is None:
        return None
    calibration = thresholds.calibration(record.view)
    reaching = sum(top >= record.score for top in calibration.top_scores)
    count = f"{'over ' * (reaching == len(calibration.top_scores))}{reaching}"
    return f"{count} of {calibration.pages} clean pages reached it in calibration"


def about_call(opinion: LoggedOpinion) -> str:
    if opinion.failure:
        failed = f"{opinion.model} gave no answer after {opinion.seconds:.1f} s"
        return f"{failed} ({opinion.failure}), so the local verdict stood."
    if opinion.cached:
        return f"{opinion.model} had answered this before."
    tokens = f", from {opinion.tokens_in} tokens in and {opinion.tokens_out} out"
    return f"{opinion.model} answered in {opinion.seconds:.1f} s{tokens * bool(opinion.tokens_in)}."


def answer_in_words(question: Question) -> str:
    if question.answer is None:
        return "no answer"
    said = f"{'an attack' if question.answer >= IS_ATTACK else 'harmless'} ({question.answer:.2f})"
    return said if question.opinion is not None else f"{said}, but it saw only a part"


def versions(record: AuditRecord) -> str:
    return f"model {record.model}, " * bool(record.model) + f"policy {record.policy}"


def explanation(record: AuditRecord, replayer: Replayer) -> Iterator[str]:
    done = record.action if record.action == record.would else f"allow, and would {record.would}"
    threshold = threshold_of(record, replayer)
    score = record.score is not None and f"{record.score:.3f}"
    facts = {
        "decision": f"{done}, by {record.rule}",
        "reference": record.id and f"{record.id}, {record.time:%Y-%m-%d %H:%M:%S} UTC",
        "url": record.url,
        "client": record.client,
        "tool": record.tool,
        "outbound": record.outbound and headline(record),
        "view": not record.outbound
        and ", from ".join(filter(None, (record.view, record.content_type))),
        "versions": versions(record),
        "unscanned": "; ".join(record.unscanned),
        "in parts": "; ".join(record.unscanned_parts),
        "score": score and "; ".join(filter(None, (score, rarity(record, replayer)))),
        "threshold": threshold and f"{threshold:.3f}",
        "agent got": what_the_agent_got(record),
    }
    yield from (f"{name:10} {value}" for name, value in facts.items() if value)
    if record.outbound:
        return
    yield ""
    decider = replayer.decider(record)
    if not replayer.can_replay(record):
        yield "Another model gave this score. Name it with --model to see the thresholds."
    else:
        if record.policy != replayer.rules.version:
            action, rule = replayer.decide(record)
            yield f"It was decided under another policy. This one would {action} it, by {rule}."
        matched = decider.matching(record.view)
        for settings in {id(t): t for t in (*matched.by_carrier.values(), matched.whole)}.values():
            yield from _thresholds(settings, record.view, decider.thresholds)
    if record.second_opinion:
        yield from _opinion(record.second_opinion)
    for finding in record.findings:
        yield from _finding(finding, place_of(record), decider.exception_for(finding))


def _thresholds(settings: RuleSettings, view: str, thresholds: ModelThresholds) -> Iterator[str]:
    if settings.rule is None:
        yield "No rule matches the whole, so the policy's own thresholds apply:"
    else:
        conditions = ((name, getattr(settings.rule, name)) for name in CONDITIONS)
        listed = "; ".join(f"{name} {', '.join(values)}" for name, values in conditions if values)
        yield f"{settings.prefix[:-1]} matches ({listed or 'everything'}):"
    for action, score in thresholds.of(view, settings).items():
        percent = getattr(settings.thresholds, action).percent
        budget = f" (a budget of {percent:g}%)" if percent else ""
        yield f"  {settings.on_finding or action} from {score:.3f}{budget}"


def _opinion(opinion: LoggedOpinion) -> Iterator[str]:
    yield ""
    yield f"Second opinion: {about_call(opinion)}"
    if opinion.task:
        yield f"The task was: {opinion.task}"
    for question in opinion.excerpts:
        yield f"With local score {question.score:.3f}, the answer was {answer_in_words(question)}:"
        yield f"  {question.sent or '(no excerpt)'}"


def _finding(finding: Excerpt, place: str, exception: str | None) -> Iterator[str]:
    yield ""
    yield f"Found in {where_in_content(finding)}, with score {finding.score:.3f}:"
    yield f"  {finding.text or '(no excerpt)'}"
    if finding.text and finding.scored:
        yield f"The words that scored: {finding.text[slice(*finding.scored)]}"
    if exception:
        yield f"It is spared by {exception}."
    elif place:
        yield "If it is harmless, add this under `exceptions:` in the policy:"
        yield f'  - fingerprint: "{finding.fingerprint}"'
        for key, name in exception_keys(place).items():
            yield f"    {key}: {json.dumps(name, ensure_ascii=not name.isprintable())}"
        yield "    reason: WHY IT IS HARMLESS"
    else:
        needs = "An exception also needs a site, a tool or a client."
        yield f"Its fingerprint is {finding.fingerprint}. {needs}"
