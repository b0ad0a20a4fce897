"""Check that exported graphs give PyTorch's scores."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.detector.networks import Network
from browsesafe_guard.detector.runtime import CPU
from browsesafe_guard.detector.windows import Window
from browsesafe_guard.errors import InputError
from browsesafe_guard.training import Report

# In score, 0..1. Rounding weights to int8 moves a borderline window a little; a bug moves all.
_MEAN_SCORE_GAP = 0.02
_LARGEST_LOGIT_GAP = 0.25


def check_stage(
    network: nn.Module, graphs: Graphs, folder: Path, windows: list[Window], report: Report
) -> dict[str, float]:
    """The screen or the judge, whose weights are int8."""
    with torch.inference_mode():
        expected = network.eval()(windows).sigmoid()
    means = {}
    for file in (graphs.cpu, graphs.cuda):
        logits = Network(folder / file, graphs, CPU, 512)(windows)
        gaps = (torch.from_numpy(logits).sigmoid() - expected).abs()
        report(f"{file} against PyTorch: mean {gaps.mean():.4f}, largest {gaps.max():.3f}")
        means[file] = _within(file, gaps.mean(), _MEAN_SCORE_GAP)
    return means


def check_exact(file: str, logits: Any, expected: Tensor, report: Report) -> float:
    """In logits: scores near 0 or 1 would hide a fault."""
    gap = (torch.as_tensor(logits) - expected).abs().max()
    report(f"{file} against PyTorch: logits differ by at most {gap:.4f}")
    return _within(file, gap, _LARGEST_LOGIT_GAP)


def _within(file: str, gap: Tensor, tolerance: float) -> float:
    if not gap <= tolerance:
        raise InputError(f"{file} does not give the scores that PyTorch gives")
    return round(gap.item(), 4)
