"""Put what was found in one piece of content to the policy."""

from typing import NamedTuple

from browsesafe_guard.engine.readings import Found, Gap, Readings
from browsesafe_guard.engine.scan import Scan
from browsesafe_guard.policy.decide import Facts, Ruling
from browsesafe_guard.verdict import Action


class Decided(NamedTuple):
    """What should be done, why, and on which facts."""

    action: Action
    rule: str
    threshold: float | None
    facts: Facts


def decide(scan: Scan, readings: Readings) -> Decided:
    """It also gives each flagged passage its own action."""
    decider, facts = scan.decider(readings.first.view), _facts(scan, readings)
    rulings = decider.rulings(facts.findings)
    action, rule = decider.decide(facts, rulings)
    readings.flagged = with_actions(readings.flagged, rulings)
    threshold = next((ruling.threshold for ruling in rulings if ruling.rule == rule), None)
    return Decided(action, rule, threshold, facts)


def with_actions(flagged: list[Found], rulings: list[Ruling]) -> list[Found]:
    return [f.changed(action=ruling.action) for f, ruling in zip(flagged, rulings, strict=True)]


def gaps_that_get(action: Action, scan: Scan, readings: Readings) -> list[Gap]:
    decider = scan.decider(readings.first.view)
    return [gap for gap in readings.gaps if decider.on_unscanned(gap.kind).action == action]


def _facts(scan: Scan, readings: Readings) -> Facts:
    findings = [found.finding for found in readings.flagged]
    refused = gaps_that_get("block", scan, readings)
    can_remove = bool(refused) and all(gap.is_removable for gap in refused)
    has_parts = can_remove or any(finding.view and finding.record for finding in findings)
    can_redact = scan.channel.carries != "neither" and (readings.can_redact or has_parts)
    kinds = {gap.kind for gap in readings.gaps}
    return Facts(findings, kinds, readings.illegible, can_redact, can_remove)
