"""The default recipe: three networks learn from labels, and then the judge from its teacher."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from torch import Tensor, nn

from browsesafe_guard.training import Report
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.draws import Draw, Draws
from browsesafe_guard.training.lessons import Lesson, candidates, worth_teaching
from browsesafe_guard.training.networks import Judge, score
from browsesafe_guard.training.recipe import Distillation, EncoderStage, Exits, Recipe, Stage
from browsesafe_guard.training.run import Run, prepare
from browsesafe_guard.training.trainer import (
    Batch,
    Schedule,
    Trainer,
    distillation_loss,
    open_accelerator,
)
from browsesafe_guard.training.validation import Validation, summary

_HEAD_RATE = 1e-3
_DISTILLATION_PACE = 0.75  # of a stage's learning rate
_SCORED_AT_ONCE = 500  # twins
_SAVED_EVERY = 500  # steps of the exits


def train(recipe: Recipe, corpus_folder: Path, folder: Path, report: Report) -> None:
    """Take the steps that the folder does not have yet."""
    corpus = Corpus(corpus_folder, recipe.data, folder)
    prepare(recipe, corpus, folder, report)
    stages = Stages(Run(recipe, corpus, folder), report)
    stages.train_screen()
    stages.train_judge()
    lessons: list[Lesson] = []
    if recipe.teacher and recipe.distillation:
        lessons = stages.distil(recipe.teacher, recipe.distillation)
    if recipe.exits:
        stages.train_exits(recipe.exits, lessons)
    stages.validate(report)


def _exit_loss(judge: nn.Module, batch: Batch) -> Tensor:
    logits = judge(batch.taught)
    return distillation_loss(logits[:-1], logits[-1].detach().expand_as(logits[:-1]))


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

    def distil(self, teaching: EncoderStage, settings: Distillation) -> list[Lesson]:
        """Gives the last round's lessons. A round repeats those of earlier ones now and then."""

        @cache
        def teacher() -> Judge:
            network = self._run.new_teacher(teaching)
            draw = self.draws.of("teacher", teaching, self.draws.passed)
            self._train("teacher", network, teaching, lambda _: draw)
            return network

        def draw_for(round_: int) -> Draw:
            rounds = [self._lessons(n, teacher, settings.twins) for n in range(round_ + 1)]
            return self.draws.of_lessons(rounds, settings.teacher_share)

        judge = self._recipe.judge
        lengths = settings.model_dump(include={"rounds", "steps"})
        stage = judge.model_copy(
            update=lengths | {"learning_rate": _DISTILLATION_PACE * judge.learning_rate}
        )
        self._train("distilled judge", self._run.judge, stage, draw_for)
        return self._lessons(settings.rounds - 1, teacher, settings.twins)

    def train_exits(self, settings: Exits, lessons: list[Lesson]) -> None:
        """The judge stays as it is, so a window that takes no exit keeps its score."""
        judge, path = self._run.judge.requires_grad_(False), self._run.checkpoint(settings.stage)
        judge.add_exits(settings.bars)
        schedule = Schedule(settings.steps, settings.windows, settings.windows, 0, 0)
        trainer = Trainer(
            self._accelerator, judge, lambda _: settings.learning_rate, schedule, path, _exit_loss
        )
        draw = cache(lambda: self.draws.for_exits(lessons))
        while trainer.steps_done < settings.steps:
            trainer.train(draw(), _SAVED_EVERY, lambda step: self._report(f"exits: {step}"))

    def _lessons(self, round_: int, teacher: Callable[[], Judge], twins: int) -> list[Lesson]:
        """They are kept, since the teacher is slow."""
        path = self._run.folder / f"lessons-{round_}.json"
        done, rows = json.loads(path.read_bytes()) if path.exists() else (0, [])
        while done < twins:
            draw = self.draws.of(f"lessons {round_}", self._recipe.judge, self.draws.passed)
            numbers = range(done, done := min(done + _SCORED_AT_ONCE, twins))
            drawn = [each for n in numbers for each in candidates(draw, self.draws.twins, n)]
            chosen = worth_teaching(drawn, partial(score, self._run.judge), done)
            logits = score(teacher(), [lesson.window for lesson in chosen]).tolist()
            rows += [(*lesson[:2], logit) for lesson, logit in zip(chosen, logits, strict=True)]
            (unfinished := path.with_suffix(".partial")).write_text(json.dumps([done, rows]))
            unfinished.replace(path)
            self._report(f"the teacher has scored the lessons of {done} of {twins} twins")
        return [Lesson(*row) for row in rows]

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
    ) -> None:
        """`draw_for` gives the examples of a round."""

        def rate(parameter: str) -> float:
            is_head = parameter.startswith("head.")  # it starts from nothing
            return max(stage.learning_rate, _HEAD_RATE * is_head)

        recipe, steps = self._recipe, stage.rounds * stage.steps
        schedule = Schedule(steps, stage.twins, stage.twins, recipe.margin, recipe.ranking_weight)
        trainer = Trainer(self._accelerator, network, rate, schedule, self._run.checkpoint(name))
        while trainer.steps_done < steps:
            draw = draw_for(trainer.steps_done // stage.steps)
            trainer.train(draw, stage.steps, lambda step: self._report(f"{name}: {step}"))
