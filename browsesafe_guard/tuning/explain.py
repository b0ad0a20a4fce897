"""Say in words why a record was decided as it was. Its strings are hostile: print them as text."""

import json
from collections.abc import Iterator

from browsesafe_guard.audit.records import AuditRecord, Excerpt
from browsesafe_guard.policy.rules import RuleSettings
from browsesafe_guard.support.addresses import as_in_url
from browsesafe_guard.support.places import address_of
from browsesafe_guard.tuning.checks import CONDITIONS
from browsesafe_guard.tuning.replay import Replayer


def explanation(record: AuditRecord, replayer: Replayer) -> Iterator[str]:
    done = record.action if record.action == record.would else f"allow, and would {record.would}"
    facts = {
        "decision": f"{done}, by {record.rule}",
        "reference": record.id and f"{record.id}, {record.time:%Y-%m-%d %H:%M:%S} UTC",
        "url": record.url,
        "client": record.client,
    }
    if record.outbound:
        facts["outbound"] = record.outbound + ", which a person approved" * record.approved
        facts["versions"] = f"policy {record.policy}"
    else:
        facts["view"] = record.view + (
            f", from {record.content_type}" if record.content_type else ""
        )
        facts["versions"] = f"model {record.model}, policy {record.policy}"
        facts["unscanned"] = "; ".join(record.unscanned)
    yield from (f"{name:10} {value}" for name, value in facts.items() if value)
    if record.outbound:
        return
    if record.score is not None:
        yield f"{'score':10} {_in_words(record.score, record, replayer)}"
    yield ""
    if not replayer.can_replay(record):
        yield "Another model gave this score. Name it with --model to see the thresholds."
    else:
        if record.policy != replayer.rules.version:
            action, rule = replayer.decide(record)
            yield f"It was decided under another policy. This one would {action} it, by {rule}."
        matched = replayer.matching(record)
        for settings in {id(t): t for t in (*matched.by_carrier.values(), matched.whole)}.values():
            yield from _thresholds(settings, record, replayer)
    for finding in record.findings:
        yield from _finding(finding, record, replayer)


def _in_words(score: float, record: AuditRecord, replayer: Replayer) -> str:
    if not replayer.can_replay(record):
        return f"{score:.3f}"
    calibration = replayer.thresholds.calibration(record.view)
    reaching = sum(top >= score for top in calibration.top_scores)
    count = f"{'over ' * (reaching == len(calibration.top_scores))}{reaching}"
    return f"{score:.3f}, which {count} of {calibration.pages} clean pages reached in calibration"


def _thresholds(settings: RuleSettings, record: AuditRecord, replayer: Replayer) -> Iterator[str]:
    if settings.rule is None:
        yield "No rule matches the whole, so the policy's own thresholds apply:"
    else:
        conditions = ((name, getattr(settings.rule, name)) for name in CONDITIONS)
        listed = "; ".join(f"{name} {', '.join(values)}" for name, values in conditions if values)
        yield f"{settings.prefix[:-1]} matches ({listed or 'everything'}):"
    for action, score in replayer.thresholds.of(record.view, settings).items():
        percent = getattr(settings.thresholds, action).percent
        budget = f" (a budget of {percent:g}%)" if percent else ""
        yield f"  {settings.on_finding or action} from {score:.3f}{budget}"


def _finding(finding: Excerpt, record: AuditRecord, replayer: Replayer) -> Iterator[str]:
    yield ""
    yield f"Found in {finding.carrier}, with score {finding.score:.3f}:"
    yield f"  {finding.text or '(no excerpt)'}"
    if exception := replayer.matching(record).exceptions.get(finding.fingerprint):
        yield f"It is spared by {exception}."
    elif site := address_of(record.url).host:
        yield "If it is harmless, add this under `exceptions:` in the policy:"
        yield f'  - fingerprint: "{finding.fingerprint}"'
        yield f"    site: {json.dumps(as_in_url(site))}"
        yield "    reason: WHY IT IS HARMLESS"
    else:
        yield f"Its fingerprint is {finding.fingerprint}. An exception also needs a site."
