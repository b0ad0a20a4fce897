"""Train a recipe's model on twins, on as many devices as Accelerate starts."""

import math
import random
from collections.abc import Iterable
from contextlib import nullcontext
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from torch import Tensor

from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.networks import has_fast_bfloat16
from browsesafe_guard.training.pair_recipe import PairRecipe, TuningRecipe
from browsesafe_guard.training.pair_run import PairRun, open_task
from browsesafe_guard.training.task import Batch, Task, joined
from browsesafe_guard.training.train import twin_loss

_WARM_UP = 0.06  # of the steps
_VALIDATED = 200  # examples
_REPORT_EVERY = 20  # steps
# The others wait while the first process reads the data, which may mean 60 GB of screenshots.
_PATIENCE = timedelta(days=1)


def train_on_pairs(
    recipe: PairRecipe, source: str | None, labels: Path | None, folder: Path, report: Report
) -> None:
    """Take the steps that the folder does not have yet."""
    accelerator = _accelerator(recipe)
    if recipe.pairs_per_step < accelerator.num_processes:
        raise InputError(f"pairs_per_step: fewer than the {accelerator.num_processes} processes")
    if not accelerator.is_main_process:
        report = lambda _: None  # noqa: E731
    run = PairRun(recipe, folder)
    with accelerator.main_process_first():
        task = open_task(recipe)
        if accelerator.is_main_process:
            run.prepare(task, source, labels, report)
    _Trainer(accelerator, run, task, report).train()
    accelerator.end_training()


def _accelerator(recipe: PairRecipe) -> Any:
    # The default model packs its windows on the CPU, and is small enough to stay there.
    is_on_cpu = isinstance(recipe, TuningRecipe) or not torch.cuda.is_available()
    precision = recipe.precision
    if precision == "auto" and is_on_cpu:
        precision = "bf16" if has_fast_bfloat16() else "fp32"
    elif precision == "auto":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif precision == "fp16" and is_on_cpu:
        raise InputError("precision: fp16 needs a GPU, and this run is on the CPU")
    return Accelerator(
        cpu=is_on_cpu,
        mixed_precision="no" if precision == "fp32" else precision,
        kwargs_handlers=[
            InitProcessGroupKwargs(backend=None, timeout=_PATIENCE),
            DistributedDataParallelKwargs(broadcast_buffers=False),  # they never change
        ],
    )


class _Trainer:
    def __init__(self, accelerator: Any, run: PairRun, task: Task, report: Report) -> None:
        self._accelerator, self._run, self._task, self._report = accelerator, run, task, report
        self._recipe, self._steps = run.recipe, run.steps()
        self._examples, self._held_out = run.examples(held_out=False), run.examples(held_out=True)
        self._own_validation = task.own_validation()
        by_rate: dict[float, list[Tensor]] = {}
        for name, parameter in task.network.named_parameters():
            if parameter.requires_grad:
                by_rate.setdefault(task.learning_rate(name), []).append(parameter)
        groups = [{"params": parameters, "peak": rate} for rate, parameters in by_rate.items()]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        self._network, self._optimizer = accelerator.prepare(task.network, optimizer)

    def train(self) -> None:
        accelerator, network = self._accelerator, self._task.network
        done = self._run.restore(network, self._optimizer)
        self._report(
            f"{len(self._examples)} examples and {len(self._held_out)} held out;"
            f" {done} of {self._steps} steps done; {accelerator.num_processes} × "
            f"{accelerator.device.type}, mixed precision: {accelerator.mixed_precision}"
        )
        if not done:
            self._task.start(joined(map(self._draw, range(8))))
        if not done and accelerator.is_main_process:
            self._validate()
        losses = []
        for step in range(done + 1, self._steps + 1):
            losses.append(self._step(step))
            is_saved = step % self._recipe.checkpoint_every == 0 or step == self._steps
            if is_saved and accelerator.is_main_process:
                self._run.save(step, network, self._optimizer)
            if is_saved or step % _REPORT_EVERY == 0:
                self._report(f"step {step} of {self._steps}: loss {sum(losses) / len(losses):.3f}")
                losses.clear()
            if is_saved and accelerator.is_main_process:
                self._validate()
        accelerator.wait_for_everyone()

    def _step(self, step: int) -> float:
        accelerator, recipe = self._accelerator, self._recipe
        pace = min(step / (_WARM_UP * self._steps), 1 - (step - 1) / self._steps)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * pace
        draws = range((step - 1) * recipe.pairs_per_step, step * recipe.pairs_per_step)
        mine = draws[accelerator.process_index :: accelerator.num_processes]
        total = torch.zeros((), device=accelerator.device)
        self._network.train()
        for start in range(0, len(mine), recipe.pairs_per_batch):
            part = mine[start : start + recipe.pairs_per_batch]
            with nullcontext() if part[-1] == mine[-1] else accelerator.no_sync(self._network):
                stages = _logits(self._network, joined(map(self._draw, part)))
                loss = sum(twin_loss(*s, recipe.margin, recipe.ranking_weight) for s in stages)
                share = torch.as_tensor(loss) * len(part) / len(draws)
                accelerator.backward(share * accelerator.num_processes)  # gradients are averaged
            total += share.detach()
        mean = float(accelerator.reduce(total, "sum"))
        if not math.isfinite(mean):
            raise InputError(f"step {step}: the loss is not a number; lower learning_rate")
        accelerator.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return mean

    def _draw(self, number: int) -> Batch:
        """It depends on the number alone, so a resumed run, or more devices, see the same data."""
        epoch, place = divmod(number, len(self._examples))
        index = _order(len(self._examples), f"{self._recipe.seed}:{epoch}")[place]
        rng = random.Random(f"{self._recipe.seed}/{number}")
        return self._task.draw(self._examples[index], rng)

    def _validate(self) -> None:
        chosen = _order(len(self._held_out), "validation")[:_VALIDATED]
        drawn = (self._task.draw(self._held_out[i], random.Random(i)) for i in chosen)
        if chosen:
            self._show("held-out crops", (Batch(b.attacked[:1], b.twins[:1], []) for b in drawn))
        for name, batch in self._own_validation.items():
            self._show(name, [batch])

    def _show(self, name: str, batches: Iterable[Batch]) -> None:
        network = self._task.network.eval()
        with torch.no_grad():
            last_stages = [_logits(network, batch)[-1][:2] for batch in batches]
        attacked, twins = (torch.cat(side) for side in zip(*last_stages, strict=True))
        gaps = attacked[:, None] - twins
        area = (gaps.sign().mean() + 1) / 2
        caught, mistaken = ((side > 0).float().mean() for side in (attacked, twins))
        self._report(
            f"{len(twins)} {name}: AUC {area:.3f};"
            f" over one half: {caught:.1%} of attacks, {mistaken:.1%} of twins"
        )


def _logits(network: Any, batch: Batch) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For each stage, the logits of the three sides."""
    logits = network([item for side in batch for item in side])
    return [row.split([len(side) for side in batch]) for row in logits.view(-1, logits.shape[-1])]


@lru_cache(4)
def _order(count: int, seed: str) -> list[int]:
    return random.Random(seed).sample(range(count), count)
