"""Choose the windows that the teacher scores for the judge.

The judge knows the training pairs by heart, so it learns little from the teacher's view of them.
It learns from text that it has not met, and is unsure about.
"""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training.trainer import Batch
from browsesafe_guard.training.twins import Twins

SURE = 5.0
"""The logit that stands for a label."""
_UNSURE = 3.8
_EASY_SHARE = 0.12  # kept all the same, or the judge would see nothing but borderline text


class Lesson(NamedTuple):
    """A window, with 1 for an attack, -1 for clean text, and 0 if only the teacher can tell."""

    window: Window
    label: int
    teacher_logit: float = 0

    def target(self, teacher_share: float) -> float:
        share = teacher_share if self.label else 1
        return share * self.teacher_logit + (1 - share) * SURE * self.label


def candidates(draw: Callable[[int], Batch], twins: Twins, number: int) -> list[Lesson]:
    """A twin and its clean windows, and two texts that are spliced from them and from the next."""
    batch, other, rng = draw(number), draw(number + 1), random.Random(number)
    attack, twin = batch.attacked[0], batch.twins[0]
    ends = [*other.attacked, *other.twins, *other.clean]
    return [
        Lesson(attack, 1),
        *(Lesson(window, -1) for window in (twin, *batch.clean)),
        Lesson(twins.spliced(attack, rng.choice(ends), rng), 0),
        Lesson(twins.spliced(rng.choice((attack, twin)), rng.choice(batch.clean), rng), 0),
    ]


def worth_teaching(
    lessons: Sequence[Lesson], judge: Callable[[list[Window]], Iterable[float]], seed: int
) -> list[Lesson]:
    rng = random.Random(seed)
    logits = judge([lesson.window for lesson in lessons])
    return [
        lesson
        for lesson, logit in zip(lessons, logits, strict=True)
        if (lesson.label * logit if lesson.label else abs(logit)) < _UNSURE
        or rng.random() < _EASY_SHARE
    ]
