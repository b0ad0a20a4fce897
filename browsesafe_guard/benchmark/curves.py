"""What a detector's scores would give at every threshold."""

from collections.abc import Sequence

import numpy as np


class Curve:
    """Needs at least one score of each kind. Tied scores are passed together."""

    def __init__(self, attacked: Sequence[float], clean: Sequence[float]) -> None:
        thresholds = np.unique([*attacked, *clean])[::-1]
        hits, alarms = (
            len(scores) - np.searchsorted(np.sort(scores), thresholds)
            for scores in (attacked, clean)
        )
        self.recall = np.r_[0, hits / len(attacked)]
        self.false_alarm_rate = np.r_[0, alarms / len(clean)]
        self.precision = np.r_[1, hits / (hits + alarms)]

    def summary(self) -> dict[str, float]:
        heights = (self.recall[1:] + self.recall[:-1]) / 2
        return {
            "roc_auc": float(np.diff(self.false_alarm_rate) @ heights),
            "average_precision": float(np.diff(self.recall) @ self.precision[1:]),
            "recall_at_1pct_fpr": float(self.recall[self.false_alarm_rate <= 0.01].max()),
        }
