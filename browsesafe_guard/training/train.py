"""Train the screen, then the judge, in rounds that each start by mining false alarms."""

import random
from collections.abc import Callable, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from browsesafe_guard.detector.windows import Window
from browsesafe_guard.training import Report
from browsesafe_guard.training.corpus import Corpus
from browsesafe_guard.training.networks import mixed_precision, score
from browsesafe_guard.training.pool import Pool
from browsesafe_guard.training.recipe import Recipe, Stage
from browsesafe_guard.training.run import Run, prepare
from browsesafe_guard.training.twins import Twins

# Certainty is not rewarded: some labels are wrong, and thresholds need scores that spread out.
_SMOOTHING = 0.01
_SURE = 3.0  # logit
_WARM_UP_STEPS = 40
_LISTED = 200
_WRITTEN_HARMLESS_SHARE = 0.14
_JOSTLED_SHARE = 0.4


def train(recipe: Recipe, corpus_folder: Path, folder: Path, report: Report) -> None:
    """Run the rounds that the folder does not have yet."""
    folder.mkdir(parents=True, exist_ok=True)
    corpus = Corpus(corpus_folder, recipe.data, folder)
    prepare(recipe, corpus, folder, report)
    trainer = Trainer(Run(recipe, folder), corpus, report)
    trainer.train_screen()
    trainer.train_judge()


def twin_loss(
    attacked: Tensor, twins: Tensor, clean: Tensor, margin: float, ranking_weight: float
) -> Tensor:
    """Classification of all, plus a hinge that wants each attack `margin` above its twin."""
    logits = torch.cat([attacked, twins, clean])
    labels = torch.full_like(logits, _SMOOTHING / 4)
    labels[: len(attacked)] = 1 - _SMOOTHING
    ranking = (margin - (attacked - twins)).relu().mean()
    return functional.binary_cross_entropy_with_logits(logits, labels) + ranking_weight * ranking


class Trainer:
    def __init__(self, run: Run, corpus: Corpus, report: Report) -> None:
        self._run = run
        self._corpus = corpus
        self._report = report
        self._pool = Pool(run.folder / "pool.npz")
        self._rng = random.Random(run.recipe.seed + sum(run.rounds_done.values()))
        self._pairs = corpus.training_pairs()
        self._twins = self._new_twins()
        report(f"{len(self._pairs)} injections, {len(self._pool)} clean windows")

    def _new_twins(self) -> Twins:
        return Twins(self._pairs, self._corpus.harmless, self._pool, self._run.windows, self._rng)

    def train_screen(self) -> None:
        run, stage = self._run, self._run.recipe.screen
        optimizer = _optimizer(run.screen)
        while run.rounds_done["screen"] < stage.rounds:
            anything = range(len(self._pool))
            sources: list[Sequence[int]] = [anything]
            if run.rounds_done["screen"] or run.recipe.start:
                sample = self._rng.sample(anything, len(anything) // 2)
                worst = self._worst_first(run.screen, sample)
                sources += [_top(worst, 0.1), _top(worst, 0.02)]
            self._round("screen", run.screen, stage, optimizer, sources, self._bags_whole)

    def train_judge(self) -> None:
        run, stage = self._run, self._run.recipe.judge
        if run.rounds_done["judge"] >= stage.rounds:
            return
        # The judge only ever sees what the screen passes, so that is what it must learn.
        passed = self._worst_first(run.screen, range(len(self._pool)))[: stage.mined]
        optimizer = _optimizer(run.judge)
        sources: list[Sequence[int]] = [passed, _top(passed, 0.2)]
        self._twins = self._new_twins()
        worst: list[int] = []
        first = 0 if run.recipe.start else 1  # an untrained judge has no false alarms to find
        while (done := run.rounds_done["judge"]) < stage.rounds:
            if done >= first:
                # Mining is slow, so each round takes a new slice and the last round's worst.
                sample = passed[done - first :: stage.rounds - first] + worst[: len(worst) // 6]
                worst = self._worst_first(run.judge, sample)
                sources[2:] = [_top(worst, 0.2), _top(worst, 0.05)]
            self._round("judge", run.judge, stage, optimizer, sources, self._bags_likeliest)

    def _worst_first(self, network: nn.Module, indices: Sequence[int]) -> list[int]:
        chunks = (indices[at : at + 100_000] for at in range(0, len(indices), 100_000))
        logits = np.concatenate([score(network, [self._pool[i] for i in c]) for c in chunks])
        self._report(f"mined {len(logits)} clean windows: {(logits > 0).sum()} false alarms")
        worst = [indices[place] for place in np.argsort(-logits)]
        self._run.list_false_alarms([self._pool[index] for index in worst[:_LISTED]])
        return worst

    def _round(
        self,
        name: str,
        network: nn.Module,
        stage: Stage,
        optimizer: torch.optim.Optimizer,
        sources: list[Sequence[int]],
        choose: Callable[[list[list[Window]]], list[list[Window]]],
    ) -> None:
        recipe, done = self._run.recipe, self._run.rounds_done[name]
        network.train()
        total = 0.0
        for step in range(done * stage.steps, (done + 1) * stage.steps):
            left = 1 - step / (stage.rounds * stage.steps)
            warm = min(1, (_steps_taken(optimizer) + 1) / _WARM_UP_STEPS)
            optimizer.param_groups[0]["lr"] = stage.learning_rate * warm * left
            twins = self._twins.draw(stage.twins)
            bags = choose([twin.attacked for twin in twins] + [twin.clean for twin in twins])
            bags += [[self._clean_window(sources)] for _ in range(stage.clean)]
            with mixed_precision():
                logits = _bag_maxima(network([window for bag in bags for window in bag]), bags)
            attacked, clean_twins, clean = logits.tensor_split([stage.twins, 2 * stage.twins])
            loss = twin_loss(attacked, clean_twins, clean, recipe.margin, recipe.ranking_weight)
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
            total += loss.item()
            is_sure = (torch.minimum(attacked, -clean_twins) > _SURE).tolist()
            self._twins.is_learnt.update(zip((twin.pair for twin in twins), is_sure, strict=True))
        self._run.checkpoint(name, network)
        progress = f"{name} round {done + 1} of {stage.rounds}: loss {total / stage.steps:.3f}"
        self._report(f"{progress}; {self._validate(network)}")

    def _clean_window(self, sources: list[Sequence[int]]) -> Window:
        rng = self._rng
        if rng.random() < _WRITTEN_HARMLESS_SHARE:
            bag = self._twins.plain(rng.choice(self._corpus.written_harmless))
            if bag:
                return rng.choice(bag)
        window: Window = self._pool[rng.choice(rng.choice(sources))]
        return self._twins.jostled(window) if rng.random() < _JOSTLED_SHARE else window

    @staticmethod
    def _bags_whole(bags: list[list[Window]]) -> list[list[Window]]:
        return bags

    def _bags_likeliest(self, bags: list[list[Window]]) -> list[list[Window]]:
        """The judge is too slow for whole bags: it gets the window that the screen points to."""
        logits = score(self._run.screen, [window for bag in bags for window in bag])
        logits += [self._rng.gauss(0, 1) for _ in logits]
        return [
            [bag[int(part.argmax())]] for bag, part in zip(bags, _split(logits, bags), strict=True)
        ]

    def _validate(self, network: nn.Module) -> str:
        """The share of held-out injections, by source, and of their look-alikes over one half."""
        groups: dict[str, list[list[Window]]] = {}
        for pair in self._corpus.validation_pairs():
            for group, text in ((pair.source, pair.injection), ("look-alikes", pair.lookalike)):
                if text and (bag := self._twins.plain(text)):
                    groups.setdefault(group, []).append(bag)
        shares = []
        for group, bags in groups.items():
            logits = score(network, [window for bag in bags for window in bag])
            shares.append(f"{group} {np.mean([p.max() > 0 for p in _split(logits, bags)]):.1%}")
        return "flagged in validation: " + ", ".join(shares)


def _optimizer(network: nn.Module) -> torch.optim.Optimizer:
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    return torch.optim.AdamW(trained, weight_decay=0.05, betas=(0.9, 0.98), fused=True)


def _steps_taken(optimizer: torch.optim.Optimizer) -> int:
    return max((int(state["step"]) for state in optimizer.state.values()), default=0)


def _top(worst_first: list[int], share: float) -> list[int]:
    return worst_first[: max(1, int(len(worst_first) * share))]


def _split(logits: NDArray[np.float32], bags: list[list[Window]]) -> list[NDArray[np.float32]]:
    return np.split(logits, list(accumulate(map(len, bags)))[:-1])


def _bag_maxima(logits: Tensor, bags: list[list[Window]]) -> Tensor:
    owners = torch.repeat_interleave(torch.tensor([len(bag) for bag in bags]))
    return torch.zeros(len(bags)).scatter_reduce(0, owners, logits, "amax", include_self=False)
