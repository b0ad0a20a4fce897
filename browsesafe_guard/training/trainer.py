"""The one training loop. Every recipe gives it a network, and a way to draw examples."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs
from torch import Tensor, nn
from torch.nn import functional

from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report
from browsesafe_guard.training.networks import has_fast_bfloat16

_WARM_UP = 0.06  # of the steps
_REPORT_EVERY = 50  # steps
# Certainty is not rewarded: some labels are wrong, and thresholds need scores that spread out.
_SMOOTHING = 0.01
_TEMPERATURE = 2.0
# The others wait while the first process reads the data, which may mean 60 GB of screenshots.
_PATIENCE = timedelta(days=1)


class Batch(NamedTuple):
    """Inputs of the network. `attacked` and `twins` go in pairs; `clean` is other clean text."""

    attacked: Sequence[Any] = ()
    twins: Sequence[Any] = ()
    clean: Sequence[Any] = ()
    taught: Sequence[Any] = ()
    """Inputs that have a teacher's logit, in `targets`, instead of a label."""
    targets: Sequence[float] = ()


class Schedule(NamedTuple):
    """How many draws the network learns from, and what is asked of twins."""

    steps: int
    draws_per_step: int
    draws_per_batch: int
    margin: float
    ranking_weight: float


def joined(batches: Iterable[Batch]) -> Batch:
    return Batch(*([item for part in side for item in part] for side in zip(*batches, strict=True)))


def side_logits(network: Any, batch: Batch) -> list[Sequence[Tensor]]:
    """For each stage of the network, the logits of the batch's four kinds of input."""
    sides = batch[:4]
    logits = network([item for side in sides for item in side])
    return [row.split([len(side) for side in sides]) for row in logits.view(-1, logits.shape[-1])]


def twin_loss(
    attacked: Tensor, twins: Tensor, clean: Tensor, margin: float, ranking_weight: float
) -> Tensor:
    """Classification of all, plus a hinge that wants each attack `margin` above its twin."""
    logits = torch.cat([attacked, twins, clean])
    labels = torch.full_like(logits, _SMOOTHING / 4)
    labels[: len(attacked)] = 1 - _SMOOTHING
    ranking = (margin - (attacked - twins)).relu().mean()
    return functional.binary_cross_entropy_with_logits(logits, labels) + ranking_weight * ranking


def distillation_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Both are softened, so that the teacher's order among clear cases counts too."""
    chances = (targets / _TEMPERATURE).sigmoid()
    loss = functional.binary_cross_entropy_with_logits(logits / _TEMPERATURE, chances)
    return loss * _TEMPERATURE**2


def open_accelerator(precision: str, *, on_cpu: bool) -> Any:
    on_cpu = on_cpu or not torch.cuda.is_available()
    if precision == "auto" and on_cpu:
        precision = "bf16" if has_fast_bfloat16() else "fp32"
    elif precision == "auto":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    elif precision == "fp16" and on_cpu:
        raise InputError("precision: fp16 needs a GPU, and this run is on the CPU")
    return Accelerator(
        cpu=on_cpu,
        mixed_precision="no" if precision == "fp32" else precision,
        kwargs_handlers=[
            InitProcessGroupKwargs(backend=None, timeout=_PATIENCE),
            DistributedDataParallelKwargs(broadcast_buffers=False),  # they never change
        ],
    )


def restore(
    checkpoint: Path, network: nn.Module, optimizer: torch.optim.Optimizer | None = None
) -> int:
    """Load the checkpoint, if there is one, and give the number of steps that it has taken."""
    if not checkpoint.exists():
        return 0
    saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
    try:
        network.load_state_dict(network.state_dict() | saved["weights"])
        if optimizer:
            optimizer.load_state_dict(saved["optimizer"])
    except (RuntimeError, ValueError):
        raise InputError(f"{checkpoint}: trained on another model; use a new --run") from None
    return int(saved["step"])


def unfinished(run: Path) -> InputError:
    return InputError(f"{run}: training has not finished; run `browsesafe-guard train` again")


class Trainer:
    """Goes on from `checkpoint`, on as many devices as Accelerate has started."""

    def __init__(
        self,
        accelerator: Any,
        network: nn.Module,
        learning_rate: Callable[[str], float],
        schedule: Schedule,
        checkpoint: Path,
        loss: Callable[[nn.Module, Batch], Tensor] | None = None,
    ) -> None:
        self._loss = loss or self._loss_of_logits
        self._accelerator, self._schedule, self._checkpoint = accelerator, schedule, checkpoint
        self._trained = {name: p for name, p in network.named_parameters() if p.requires_grad}
        by_rate: dict[float, list[Tensor]] = {}
        for name, parameter in self._trained.items():
            by_rate.setdefault(learning_rate(name), []).append(parameter)
        groups = [{"params": parameters, "peak": rate} for rate, parameters in by_rate.items()]
        optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), weight_decay=0.0, fused=True)
        self._network, self._optimizer = accelerator.prepare(network, optimizer)
        self.steps_done = restore(checkpoint, network, self._optimizer)

    def train(self, draw: Callable[[int], Batch], steps: int, report: Report) -> None:
        """Up to the next multiple of `steps`, and save.

        `draw` depends on its number alone, so a resumed run, or more devices, see the same data.
        """
        last = min((self.steps_done // steps + 1) * steps, self._schedule.steps)
        losses = []
        for step in range(self.steps_done + 1, last + 1):
            losses.append(self._step(step, draw))
            if step == last or step % _REPORT_EVERY == 0:
                mean = sum(losses) / len(losses)
                report(f"step {step} of {self._schedule.steps}: loss {mean:.3f}")
                losses.clear()
        self.steps_done = last
        if self._accelerator.is_main_process:
            weights = {name: parameter.detach() for name, parameter in self._trained.items()}
            state = {"step": last, "weights": weights, "optimizer": self._optimizer.state_dict()}
            torch.save(state, partial := self._checkpoint.with_suffix(".partial"))
            partial.replace(self._checkpoint)

    def _step(self, step: int, draw: Callable[[int], Batch]) -> float:
        accelerator, schedule = self._accelerator, self._schedule
        pace = min(step / (_WARM_UP * schedule.steps), 1 - (step - 1) / schedule.steps)
        for group in self._optimizer.param_groups:
            group["lr"] = group["peak"] * pace
        draws = range((step - 1) * schedule.draws_per_step, step * schedule.draws_per_step)
        mine = draws[accelerator.process_index :: accelerator.num_processes]
        total = torch.zeros((), device=accelerator.device)
        self._network.train()
        for start in range(0, len(mine), schedule.draws_per_batch):
            part = mine[start : start + schedule.draws_per_batch]
            with nullcontext() if part[-1] == mine[-1] else accelerator.no_sync(self._network):
                share = self._loss(self._network, joined(map(draw, part))) * len(part) / len(draws)
                accelerator.backward(share * accelerator.num_processes)  # gradients are averaged
            total += share.detach()
        mean = float(accelerator.reduce(total, "sum"))
        if not math.isfinite(mean):
            raise InputError(f"step {step}: the loss is not a number; lower learning_rate")
        accelerator.clip_grad_norm_(self._network.parameters(), 1.0)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return mean

    def _loss_of_logits(self, network: nn.Module, batch: Batch) -> Tensor:
        margin, ranking_weight = self._schedule.margin, self._schedule.ranking_weight
        losses = []
        for attacked, twins, clean, taught in side_logits(network, batch):
            if batch.attacked:
                losses.append(twin_loss(attacked, twins, clean, margin, ranking_weight))
            if batch.taught:
                losses.append(distillation_loss(taught, taught.new_tensor(batch.targets)))
        return torch.stack(losses).sum()
