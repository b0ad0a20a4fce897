"""A policy's thresholds as the scores of one model."""

import math
from collections.abc import Mapping
from typing import NamedTuple, get_args

from browsesafe_guard.detector.bundle import UNJUDGED, Calibration, Manifest, earlier_calibrations
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.rules import MatchedRules, Rules, RuleSettings
from browsesafe_guard.policy.schema import Carrier, SecondOpinionSettings, Threshold, View
from browsesafe_guard.verdict import Action
from browsesafe_guard.views import SCREENSHOT


class Cutoffs(NamedTuple):
    """The scores from which a passage is flagged."""

    lowest: float
    lowest_by_carrier: tuple[tuple[str, float], ...] = ()
    excepted: tuple[str, ...] = ()
    """Fingerprints."""
    doubtful: float = math.inf
    """From here on, the worst passages that are not flagged are kept too."""
    keeps_context: bool = False


class Band(NamedTuple):
    """The scores that are doubtful enough for a second opinion."""

    start: float
    confident: float

    def holds(self, score: float) -> bool:
        return self.start <= score < self.confident


class ModelThresholds:
    """Raises InputError if the model cannot give one of the policy's thresholds."""

    def __init__(
        self,
        rules: Rules,
        manifest: Manifest,
        *,
        uses_ocr: bool = False,
        other_models: Mapping[str, Mapping[str, Calibration]] = {},
    ) -> None:
        self._other_models = other_models
        self.manifest = manifest
        self._uses_ocr = uses_ocr or not manifest.image
        self.model_version = manifest.model_version
        self._scores = {
            (id(settings), view): self._resolve(settings, view)
            for settings in rules.settings
            for view in get_args(View)
        }
        self.rules = rules  # also keeps those ids alive
        self.bands: dict[str, Band] = {
            view: Band(self._edge("ask_about", view), self._edge("confident", view))
            for view in get_args(View)
        }

    def for_earlier(self, name: str) -> "ModelThresholds | None":
        """The same policy for the default model of an earlier release, whose logs remain."""
        if (calibration := earlier_calibrations().get(name)) is None:
            return None
        changes = {"name": name, "calibration": calibration, "image": None}
        loaded = {self.manifest.name: self.manifest.calibration}
        return ModelThresholds(
            self.rules, self.manifest.model_copy(update=changes), other_models=loaded
        )

    def calibration(self, view: str) -> Calibration:
        is_read_as_text = view == SCREENSHOT and self._uses_ocr
        return self.manifest.calibration_for("text" if is_read_as_text else view)

    def of(self, view: str, settings: RuleSettings) -> dict[Action, float]:
        """The score at which each action starts; strictest first."""
        return self._scores[id(settings), view]

    def widest(self, view: str) -> float:
        """The threshold of the widest budget that the model supports."""
        return max(self.calibration(view).top_scores[-1], UNJUDGED) + 1e-9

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

    def _edge(self, key: str, view: str) -> float:
        """A default that lies beyond the model's calibration moves to the end of it."""
        threshold, calibration = (
            getattr(self.rules.policy.second_opinion, key),
            self.calibration(view),
        )
        try:
            return self._score_for(threshold, view)
        except InputError as error:
            if threshold != SecondOpinionSettings.model_fields[key].default:
                raise InputError(f"policy: second_opinion.{key}: {error}") from None
        is_too_fine = threshold.percent / 100 * (calibration.pages + 1) < 1
        return max(calibration.top_scores[0], UNJUDGED) + 1e-9 if is_too_fine else self.widest(view)

    def _score_for(self, threshold: Threshold, view: str) -> float:
        if threshold.percent is not None:
            return self.calibration(view).threshold(threshold.percent / 100)
        assert threshold.score is not None and threshold.model is not None
        if threshold.model == self.manifest.name:
            return threshold.score
        if earlier := {**earlier_calibrations(), **self._other_models}.get(threshold.model):
            then = earlier.get("text" if view == SCREENSHOT else view, earlier["html"])
            return self.calibration(view).equivalent(threshold.score, then)
        loaded = f"{self.manifest.name!r} is loaded"
        raise InputError(f"tuned for the model {threshold.model!r}, but {loaded}")
