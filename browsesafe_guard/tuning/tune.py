"""Choose a threshold for a false-alarm budget, and measure a policy on a sample."""

import math
from typing import Any, NamedTuple, get_args

from browsesafe_guard.audit.facts import facts_of
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.detector.bundle import UNJUDGED, Manifest, budget_rank
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import Policy, View
from browsesafe_guard.support.proportions import wilson
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.sample import Sample
from browsesafe_guard.verdict import STRICTNESS, Action

FEWEST_ATTACKS = 10
_MOST_LEEWAY = 5


class Rate(NamedTuple):
    """A share, with its 95% interval."""

    share: float
    low: float
    high: float


class PolicyMeasurement(NamedTuple):
    false_alarms: int
    false_alarm_rate: Rate
    caught: int
    recall: Rate | None


def lowest_threshold(manifest: Manifest, budget: float) -> float:
    """A sample of short, alike responses says little of the next real page."""
    calibration = manifest.calibration_for("html")
    rank = max(1, math.floor(_MOST_LEEWAY * budget * (calibration.pages + 1)))
    return max(calibration.top_scores[:rank][-1], UNJUDGED)


def tuned_thresholds(
    base: Policy, manifest: Manifest, sample: Sample, budget: float, action: Action
) -> dict[str, Any]:
    """They come from the clean pages alone, so the recall measured is not flattered.

    `base` has its new exceptions already.
    """
    excepting = Replayer(base, manifest)
    pages = len(sample.clean) + sample.quiet
    rank = budget_rank(budget, pages)
    if rank < 1:
        needed = f"{math.ceil(1 / budget) - 1} different clean pages, and there are {pages}"
        raise InputError(f"the sample is too small: a budget of {budget * 100:g}% needs {needed}")
    if sample.unreviewed >= rank:
        count = f"{sample.unreviewed} flagged pages are not reviewed"
        raise InputError(f"{count}, and could spend the budget: leave {rank - 1} at most")
    rank -= sample.unreviewed
    scores = sorted((_own_score(excepting, record) for record in sample.clean), reverse=True)
    highest_left = max([*scores[rank - 1 : rank], lowest_threshold(manifest, budget)])
    score = round(highest_left + 2e-6, 6)
    if score >= 1:
        raise InputError("no threshold meets this budget: too many clean pages have the top score")
    thresholds: dict[str, Any] = {action: {"score": score, "model": manifest.name}}
    # A milder threshold would overspend the budget; a stricter action above it spends nothing.
    scores_of, own = excepting.thresholds.of, excepting.rules.own
    for stricter in STRICTNESS[STRICTNESS.index(action) + 1 :]:
        if all(scores_of(view, own).get(stricter, 0) > score for view in get_args(View)):
            thresholds[stricter] = getattr(base.thresholds, stricter).model_dump()
    return thresholds


def _own_score(replayer: Replayer, record: AuditRecord) -> float:
    """The highest score that the policy's own thresholds decide on."""
    decider = replayer.decider(record)
    for finding in facts_of(record).findings:  # worst first
        settings = decider.matching(finding.view or record.view).for_carrier(finding.carrier)
        is_spared = decider.exception_for(finding) or decider.is_cleared(finding)
        if settings.key("thresholds") == "thresholds" and not is_spared:
            return replayer.as_current(record, finding.score)
    return 0


def measure(policy: Policy, manifest: Manifest, sample: Sample) -> PolicyMeasurement:
    """Any action but `allow` counts, as a catch and as a false alarm."""
    replayer = Replayer(policy, manifest)

    def acted_on(records: list[AuditRecord]) -> int:
        return sum(replayer.decide(record).action != "allow" for record in records)

    false_alarms, pages = acted_on(sample.clean), len(sample.clean) + sample.quiet
    caught, near_caught = acted_on(sample.attacks), acted_on(sample.near_attacks)
    rate = Rate(false_alarms / pages, *wilson(false_alarms, pages))
    return PolicyMeasurement(
        false_alarms, rate, caught + near_caught, _recall(sample, caught, near_caught)
    )


def _recall(sample: Sample, caught: float, near_caught: int) -> Rate | None:
    attacks = len(sample.attacks) + len(sample.near_attacks)
    if attacks < FEWEST_ATTACKS or not (sample.knows_misses or sample.reviewed_near_misses):
        return None
    if sample.knows_misses:
        return Rate(caught / attacks, *wilson(caught, attacks))
    # Each reviewed near miss stands for several. Their own interval widens that of the whole.
    reviewed, near_missed = sample.reviewed_near_misses, len(sample.near_attacks) - near_caught
    weight = sample.near_misses / reviewed
    known = len(sample.attacks) + weight * near_caught
    caught += weight * near_caught
    share = caught / (known + weight * near_missed)
    fewest, most = (bound * sample.near_misses for bound in wilson(near_missed, reviewed))
    low, high = wilson(share * attacks, attacks)
    highest = caught / (known + fewest) if caught else 0
    return Rate(share, min(low, caught / (known + most)), max(high, highest))
