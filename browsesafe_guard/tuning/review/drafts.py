"""A new policy from the sliders and the marks, and what it would change in the log."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning.records import KINDS, outcome_of
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.review.lists import Json
from browsesafe_guard.tuning.review.selection import Selection, Selector
from browsesafe_guard.tuning.writing import PolicyFile, Revision

_SCORE_BINS = 40
_BUDGETS = (0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3, 5, 7.5, 10, 15, 20, 25)
_BATCH = 20_000
_MAY_CHANGE = sum(bit for kind, bit in KINDS.items() if kind not in ("clean", "near"))
_SNIPPET = 300  # characters


class Draft(Settings):
    selection: Selection = Selection()
    thresholds: dict[str, Any]
    enforce: bool


class Drafts:
    def __init__(self, selector: Selector, base: PolicyFile, replayer: Replayer) -> None:
        self._selector, self._base, self._replayer = selector, base, replayer

    def choices(self, selection: Selection) -> Json:
        """What the sliders offer, and the scores that they are drawn over."""
        thresholds, budgets = self._replayer.thresholds, []
        for budget in _BUDGETS:
            with suppress(InputError):  # the model's calibration may not reach so far
                calibrations = thresholds.manifest.calibration.items()
                scores = {view: each.threshold(budget / 100) for view, each in calibrations}
                budgets.append((f"{budget:g}%", scores["html"]))
        self._selector.select(selection)
        sql = "SELECT least(floor(score * $1), $1 - 1)::INT, count(*) FROM selected"
        bins = dict(self._selector.index.query(f"{sql} WHERE score >= 0 GROUP BY 1", _SCORE_BINS))
        path, preset = self._base.path, self._base.policy.extends
        return {
            "budgets": budgets,
            "thresholds": self._base.policy.thresholds.model_dump(),
            "own_scores": thresholds.of("html", self._replayer.rules.own),
            "scores": [bins.get(number, 0) for number in range(_SCORE_BINS)],
            "about": f"The export is {path.name} with these changes. Save it in the same folder."
            if path
            else f"The export starts from the preset {preset}, so it has none of your rules."
            " To keep them, start the command with --policy FILE.",
        }

    def preview(self, draft: Draft) -> Json:
        """It compares what happened with what would happen, so enforcing is a change too."""
        selector, index, revision = self._selector, self._selector.index, self._revision(draft)
        replayer = Replayer(revision.policy, self._replayer.thresholds.manifest)
        selector.select(draft.selection)
        sql = """
            SELECT n, n IN (SELECT n FROM selected) FROM decisions
            WHERE (kinds & ? <> 0 OR outcome <> 'allow' OR score >= ?) AND n < ? ORDER BY n"""
        lowest = replayer.lowest_score(index.state.models)
        upto = index.upto if draft.selection.upto is None else draft.selection.upto
        candidates = index.query(sql, _MAY_CHANGE, lowest, upto)
        changes: Counter[tuple[str, str]] = Counter()
        in_selection: Counter[tuple[str, str]] = Counter()
        stopped: set[int] = set()
        unconverted = 0
        for first in range(0, len(candidates), _BATCH):
            is_selected = dict(candidates[first : first + _BATCH])
            for number, record in index.records(is_selected).items():
                was, becomes = outcome_of(record), replayer.outcome(record)
                unconverted += not replayer.can_replay(record)
                if was != becomes:
                    changes[was, becomes] += 1
                    in_selection[was, becomes] += is_selected[number]
                if becomes in ("block", "redact", "warn"):
                    stopped.add(number)
        attacks = index.query("SELECT fingerprint, n FROM marked WHERE mark = 'attack'")
        return {
            "changes": [(*each, n, in_selection[each]) for each, n in changes.most_common()],
            "unconverted": unconverted,
            "attacks": len({name for name, _ in attacks}),
            "attacks_passing": len({name for name, number in attacks if number not in stopped}),
            "added": self._named(revision.added),
            "removed": self._named(revision.removed),
            "nowhere": len(revision.nowhere),
        }

    def export(self, draft: Draft) -> Json:
        return {"yaml": self._base.as_yaml(self._revision(draft))}

    def _revision(self, draft: Draft) -> Revision:
        flagged = self._selector.labelled("is_flagged")
        return self._base.revised(self._selector.marks, flagged, draft.thresholds, draft.enforce)

    def _named(self, exceptions: Iterable[tuple[str, str]]) -> list[Json]:
        places, labels = defaultdict(list), self._selector.marks.labels
        for name, place in exceptions:
            places[name].append(place)
        texts = {
            name: (name in labels and labels[name].text) or f"Fingerprint {name}" for name in places
        }
        return [
            {"text": text[:_SNIPPET] + "…" * (len(text) > _SNIPPET), "places": places[name]}
            for name, text in texts.items()
        ]
