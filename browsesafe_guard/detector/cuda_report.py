"""Check a bundle on the user's GPU: placement, agreement with the CPU, and speed."""

import json
import platform
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from browsesafe_guard.detector import cuda
from browsesafe_guard.detector.bundle import Manifest
from browsesafe_guard.detector.cuda import CudaUnavailable
from browsesafe_guard.detector.image import KNOWN_PICTURE
from browsesafe_guard.detector.runtime import CUDA, RUNTIME_VERSION, open_session
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION, LocalDetector
from browsesafe_guard.detector.tiles import padded

# In score. The CPU graph also rounds its activations to int8, which the CUDA graph does not.
_AGREEMENT = 0.05
_LONGEST_WINDOW = 80  # a full-size model would keep the CPU busy for hours
_LARGEST_SHAPE = 64  # bytes


class Placement(NamedTuple):
    on_device: int
    off_device: Counter[str]
    """The operators that the CPU runs on data. Arithmetic on shapes does not count."""


def placement(path: Path, **inputs: Any) -> Placement:
    with tempfile.TemporaryDirectory() as folder:
        session = open_session(path, CUDA, profile=Path(folder, "profile"))
        session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    nodes = [event["args"] for event in events if "provider" in event.get("args", ())]
    off_device = Counter(
        node["op_name"]
        for node in nodes
        if node["op_name"] == "MemcpyToHost"
        or (node["provider"] != CUDA and int(node["output_size"]) > _LARGEST_SHAPE)
    )
    return Placement(sum(node["provider"] == CUDA for node in nodes), off_device)


def placements(folder: Path, manifest: Manifest) -> Iterator[tuple[str, Placement]]:
    ones = np.ones((4, min(manifest.window, 40)), np.int64)
    for graphs in filter(None, (manifest.screen, manifest.judge)):
        yield graphs.cuda, placement(folder / graphs.cuda, input_ids=ones, attention_mask=ones)
    if image := manifest.image:
        yield image.cuda, placement(folder / image.cuda, pixels=padded(KNOWN_PICTURE, image.cell))


def cuda_report(folder: Path, manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Named rows, none of which holds a path. Raises CudaUnavailable after them if one is bad."""
    yield "system", f"{platform.platform()}, Python {platform.python_version()}"
    yield "runtime", f"ONNX Runtime {RUNTIME_VERSION}, built for CUDA {cuda.built_for()}"
    yield "GPU", _gpus()
    yield "bundle", manifest.model_version
    start = time.perf_counter()
    detector = LocalDetector(folder, manifest, "cuda")
    yield "start", f"{time.perf_counter() - start:.1f} s to load and warm up"
    problems = []
    for file, (on_device, off_device) in placements(folder, manifest):
        others = ", ".join(f"{count} {name}" for name, count in off_device.items())
        yield (
            "placement",
            f"{file}: {on_device} nodes on the GPU; off it: {others or 'only shapes'}",
        )
        problems += [f"{file} leaves the GPU"] * bool(others)
    yield from compared_with_cpu(detector)
    if problems:
        raise CudaUnavailable("; ".join(problems))


def compared_with_cpu(detector: LocalDetector) -> Iterator[tuple[str, str]]:
    cpu, problems = LocalDetector(detector.folder, detector.manifest, "cpu"), []
    for stage in ("screen", "judge") if detector.manifest.screen else ("judge",):
        (scores, speed), (cpu_scores, cpu_speed) = (_timed(d, stage) for d in (detector, cpu))
        gap = float(np.abs(scores - cpu_scores).mean())
        yield stage, f"{speed:,.0f} tokens/s (CPU: {cpu_speed:,.0f}); scores differ by {gap:.4f}"
        problems += [f"the {stage}'s scores do not agree with the CPU's"] * (gap > _AGREEMENT)
    if problems:
        raise CudaUnavailable("; ".join(problems))


def _timed(detector: LocalDetector, stage: str) -> tuple[Any, float]:
    """Scores and tokens a second, on windows of many lengths."""
    injection, harmless = detector.windows.tokens([KNOWN_INJECTION, KNOWN_HARMLESS])
    size = min(detector.windows.size, _LONGEST_WINDOW)
    lengths = range(size // 2, size + 1, 2)
    windows = [(tokens * size)[:length] for tokens in (injection, harmless) for length in lengths]
    scorer = getattr(detector, stage)
    scorer(windows[:2])  # the first run allocates
    start = time.perf_counter()
    scores = np.tanh(scorer(windows) / 2) / 2
    return scores, sum(map(len, windows)) / (time.perf_counter() - start)


def _gpus() -> str:
    fields = "name,compute_cap,memory.total,driver_version"
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True)
    except (OSError, subprocess.SubprocessError):
        return "unknown, since nvidia-smi does not run"
    return f"{'; '.join(listed.stdout.splitlines())} ({fields})"
