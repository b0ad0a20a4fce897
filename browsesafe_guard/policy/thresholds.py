"""A policy's thresholds as the scores of one model."""

import hashlib
from typing import get_args

from browsesafe_guard.detector.bundle import UNJUDGED, Calibration, Manifest
from browsesafe_guard.engine.scoring import Sieve
from browsesafe_guard.policy.rules import Applicable, Rules, Terms
from browsesafe_guard.policy.scale import resolve_thresholds
from browsesafe_guard.policy.schema import Carrier, View
from browsesafe_guard.verdict import Action
from browsesafe_guard.views import SCREENSHOT


class Rulebook:
    """Raises InputError if the model cannot give one of the policy's thresholds."""

    def __init__(self, rules: Rules, manifest: Manifest, *, uses_ocr: bool = False) -> None:
        self.manifest = manifest
        self._uses_ocr = uses_ocr or not manifest.image
        files = hashlib.sha256("".join(sorted(manifest.checksums.values())).encode())
        self.model_version = f"{manifest.name}@{files.hexdigest()[:8]}"
        self._thresholds = {
            (id(terms), view): resolve_thresholds(
                terms.thresholds,
                view,
                manifest.name,
                lambda view, budget: self.calibration(view).threshold(budget),
                terms.key("thresholds"),
            )
            for terms in rules.terms
            for view in get_args(View)
        }
        self.rules = rules  # also keeps those ids alive

    def calibration(self, view: str) -> Calibration:
        is_read_as_text = view == SCREENSHOT and self._uses_ocr
        return self.manifest.calibration_for("text" if is_read_as_text else view)

    def thresholds(self, view: str, terms: Terms) -> dict[Action, float]:
        return self._thresholds[id(terms), view]

    def is_near(self, view: str, score: float) -> bool:
        """Whether the widest budget that the model supports would flag this score."""
        return score > max(self.calibration(view).top_scores[-1], UNJUDGED)

    def sieve(self, view: str, applicable: Applicable) -> Sieve:
        """What to report: all that reaches a threshold, or the model's own mark of `injected`."""
        injected = self.calibration(view).injected

        def lowest(carrier: str) -> float:
            terms = applicable.for_carrier("pixels" if view == SCREENSHOT else carrier)
            return min(injected, *self.thresholds(view, terms).values())

        special = tuple((c, lowest(c)) for c in get_args(Carrier) if c in applicable.by_carrier)
        return Sieve(lowest(""), special, tuple(applicable.exceptions))
