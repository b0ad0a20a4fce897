"""The default recipe: three networks learn from labels, and then the judge from its teacher."""

import json
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from torch import nn

from browsesafe_guard.training import Report
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.draws import Draw, Draws
from browsesafe_guard.training.networks import score
from browsesafe_guard.training.recipe import Recipe, Stage
from browsesafe_guard.training.run import Run, prepare
from browsesafe_guard.training.trainer import Batch, Schedule, Trainer, joined, open_accelerator
from browsesafe_guard.training.validation import Validation, summary

_SURE = 5.0  # the logit that stands for a label
_HEAD_RATE = 1e-3
_DISTILLATION_PACE = 0.75  # of a stage's learning rate
_SCORED_AT_ONCE = 500  # twins


def train(recipe: Recipe, corpus_folder: Path, folder: Path, report: Report) -> None:
    """Take the steps that the folder does not have yet."""
    corpus = Corpus(corpus_folder, recipe.data, folder)
    prepare(recipe, corpus, folder, report)
    stages = Stages(Run(recipe, corpus, folder), report)
    stages.train_screen()
    stages.train_judge()
    stages.distil(stages.lessons())
    stages.validate(report)


class Stages:
    """Each stage goes on from its checkpoint, and loads it if it has finished."""

    def __init__(self, run: Run, report: Report) -> None:
        self._run, self._recipe, self._report = run, run.recipe, report
        self._accelerator = open_accelerator("auto", on_cpu=True)
        self.draws = Draws(run)

    def train_screen(self) -> None:
        def draw_for(round_: int) -> Draw:
            return self.draws.for_screen(is_mined=round_ > 0)

        self._train("screen", self._run.screen, self._recipe.screen, draw_for)

    def train_judge(self) -> None:
        """It only ever sees what the screen passes, so that is what it must learn."""

        def draw_for(round_: int) -> Draw:
            mined = [self.draws.false_alarms(round_)] * 2 if round_ else []
            return self.draws.of("judge", self._recipe.judge, [*self.draws.passed, *mined])

        self._train("judge", self._run.judge, self._recipe.judge, draw_for)

    def lessons(self) -> list[Batch]:
        """Twins and clean windows as the teacher scores them. They are kept, since it is slow."""
        settings, stage, draws = self._recipe.distillation, self._recipe.teacher, self.draws
        path = self._run.folder / "lessons.jsonl"
        rows = list(map(json.loads, path.read_bytes().splitlines())) if path.exists() else []
        if len(rows) < settings.twins:
            teacher = self._run.new_teacher()
            self._train(
                "teacher", teacher, stage, lambda _: draws.of("teacher", stage, draws.passed)
            )
            draw = draws.of("lessons", stage, draws.passed)
            while (done := len(rows)) < settings.twins:
                drawn = map(draw, range(done, min(done + _SCORED_AT_ONCE, settings.twins)))
                lessons = [[*batch.attacked, *batch.twins, *batch.clean] for batch in drawn]
                logits = score(teacher, [window for lesson in lessons for window in lesson])
                rows += zip(lessons, logits.reshape(len(lessons), -1).tolist(), strict=True)
                partial = path.with_suffix(".partial")
                partial.write_text("\n".join(map(json.dumps, rows)))
                partial.replace(path)
                self._report(f"the teacher has scored {len(rows)} of {settings.twins} twins")
        share, labels = settings.teacher_share, np.array([1] + [-1] * (1 + stage.clean_per_twin))
        targets = share * np.array([logits for _, logits in rows]) + (1 - share) * _SURE * labels
        return [
            Batch(taught=row[0], targets=t) for row, t in zip(rows, targets.tolist(), strict=True)
        ]

    def distil(self, lessons: list[Batch]) -> None:
        """Each lesson goes with one more clean window, which needs no teacher."""

        def draw_for(round_: int) -> Draw:
            sources = [*self.draws.passed, *([] if round_ else [self.draws.false_alarms(0)] * 3)]

            def draw(number: int) -> Batch:
                clean = self.draws.clean(sources, 0.5, random.Random(number))
                lesson = lessons[number % len(lessons)]
                return joined([lesson, Batch(taught=[clean], targets=[-_SURE])])

            return draw

        steps = self._recipe.distillation.steps
        self._train("distilled judge", self._run.judge, self._recipe.judge, draw_for, steps)

    def validate(self, report: Report) -> None:
        validation = Validation(self._run, self.draws.twins)
        for name, network in (("screen", self._run.screen), ("judge", self._run.judge)):
            report(f"{name}: {summary(validation.recalls(network))}")

    def _train(
        self,
        name: str,
        network: nn.Module,
        stage: Stage,
        draw_for: Callable[[int], Draw],
        distillation_steps: int = 0,
    ) -> None:
        """`draw_for` gives the examples of a round."""

        def rate(parameter: str) -> float:
            if distillation_steps:
                return _DISTILLATION_PACE * stage.learning_rate
            is_head = parameter.startswith("head.")  # it starts from nothing
            return max(stage.learning_rate, _HEAD_RATE * is_head)

        recipe, steps = self._recipe, distillation_steps or stage.rounds * stage.steps
        schedule = Schedule(steps, stage.twins, stage.twins, recipe.margin, recipe.ranking_weight)
        trainer = Trainer(self._accelerator, network, rate, schedule, self._run.checkpoint(name))
        while trainer.steps_done < steps:
            draw = draw_for(trainer.steps_done // stage.steps)
            trainer.train(draw, stage.steps, lambda step: self._report(f"{name}: {step}"))
