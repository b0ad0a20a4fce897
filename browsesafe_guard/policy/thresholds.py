"""A policy's thresholds as the scores of one model."""

from typing import NamedTuple, get_args

from browsesafe_guard.detector.bundle import UNJUDGED, Calibration, Manifest, earlier_calibrations
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.rules import MatchedRules, Rules, RuleSettings
from browsesafe_guard.policy.schema import Carrier, Threshold, View
from browsesafe_guard.verdict import Action
from browsesafe_guard.views import SCREENSHOT


class Cutoffs(NamedTuple):
    """The scores from which a passage is flagged."""

    lowest: float
    lowest_by_carrier: tuple[tuple[str, float], ...] = ()
    excepted: tuple[str, ...] = ()
    """Fingerprints."""


class ModelThresholds:
    """Raises InputError if the model cannot give one of the policy's thresholds."""

    def __init__(self, rules: Rules, manifest: Manifest, *, uses_ocr: bool = False) -> None:
        self.manifest = manifest
        self._uses_ocr = uses_ocr or not manifest.image
        self.model_version = manifest.model_version
        self._scores = {
            (id(settings), view): self._resolve(settings, view)
            for settings in rules.settings
            for view in get_args(View)
        }
        self.rules = rules  # also keeps those ids alive

    def calibration(self, view: str) -> Calibration:
        is_read_as_text = view == SCREENSHOT and self._uses_ocr
        return self.manifest.calibration_for("text" if is_read_as_text else view)

    def of(self, view: str, settings: RuleSettings) -> dict[Action, float]:
        """The score at which each action starts; strictest first."""
        return self._scores[id(settings), view]

    def is_near(self, view: str, score: float) -> bool:
        """Whether the widest budget that the model supports would flag this score."""
        return score > max(self.calibration(view).top_scores[-1], UNJUDGED)

    def cutoffs(self, view: str, matched: MatchedRules) -> Cutoffs:
        """What to report: all that reaches a threshold, or the model's own mark of `injected`."""
        injected = self.calibration(view).injected

        def lowest(carrier: str) -> float:
            settings = matched.for_carrier("pixels" if view == SCREENSHOT else carrier)
            return min(injected, *self.of(view, settings).values())

        special = tuple((c, lowest(c)) for c in get_args(Carrier) if c in matched.by_carrier)
        return Cutoffs(lowest(""), special, tuple(matched.exceptions))

    def _resolve(self, settings: RuleSettings, view: str) -> dict[Action, float]:
        scores: dict[Action, float] = {}
        for action in ("block", "redact", "warn"):
            try:
                if threshold := getattr(settings.thresholds, action):
                    scores[action] = self._score_for(threshold, view)
            except InputError as error:
                raise InputError(
                    f"policy: {settings.key('thresholds')}.{action}: {error}"
                ) from None
        return scores

    def _score_for(self, threshold: Threshold, view: str) -> float:
        if threshold.percent is not None:
            return self.calibration(view).threshold(threshold.percent / 100)
        assert threshold.score is not None and threshold.model is not None
        if threshold.model == self.manifest.name:
            return threshold.score
        if earlier := earlier_calibrations().get(threshold.model):
            then = earlier.get("text" if view == SCREENSHOT else view, earlier["html"])
            return self.calibration(view).equivalent(threshold.score, then)
        loaded = f"{self.manifest.name!r} is loaded"
        raise InputError(f"tuned for the model {threshold.model!r}, but {loaded}")
