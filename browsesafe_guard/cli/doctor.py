"""browsesafe-guard doctor"""

import time
from importlib.metadata import version

import numpy as np

from browsesafe_guard import Guard, vision
from browsesafe_guard.cli import common
from browsesafe_guard.detector.remote import RemoteDetector
from browsesafe_guard.detector.runtime import CUDA, RUNTIME_VERSION
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION, LocalDetector
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.rules import Rules
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.views import SCREENSHOT, VIEWS

# In score. The CPU graph also rounds its activations to int8, which the CUDA graph does not.
_AGREEMENT = 0.05
_LONGEST_WINDOW = 80  # a full-size model would keep the CPU busy for hours


def doctor(
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Show the model, the provider in use and the browser. With --device cuda, check CUDA."""
    guard = Guard(policy, model, device)
    detector = guard.detector
    if isinstance(detector, RemoteDetector):
        _row("service", str(model))
        if not detector.is_up():
            raise InputError(f"{model}: the detector service does not answer")
    thresholds = ModelThresholds(
        Rules(guard.policy), detector.manifest, uses_ocr=not detector.image
    )
    _row("version", f"{version('browsesafe-guard')}, ONNX Runtime {RUNTIME_VERSION}")
    _row("model", thresholds.model_version)
    if isinstance(detector, LocalDetector):
        _row("folder", str(detector.folder))
        _row("self-test", "passed; checksums match")
        if not detector.tells_known_texts_apart():
            _row("warning", "the model does not tell a blunt injection from harmless text")
        _row("provider", detector.provider)
        if detector.why_not_cuda:
            _row("CUDA", f"not in use: {detector.why_not_cuda}")
        if detector.provider == CUDA:
            compare_with_cpu(detector)
    _row("policy", policy)
    for view in (*VIEWS, SCREENSHOT) if detector.image else VIEWS:
        actions = thresholds.of(view, thresholds.rules.own)
        scores = [*actions.items(), ("injected", thresholds.calibration(view).injected)]
        _row(f"  {view}", ", ".join(f"{name} from {score:.3f}" for name, score in scores))
    reader = "the bundle's image model" if detector.image else "OCR"
    installed = f"the [vision] extra is there; read by {reader}"
    _row("screenshots", installed if vision.is_installed() else vision.MISSING)
    _row("browser", _browser())


def compare_with_cpu(detector: LocalDetector) -> None:
    """Both stages on windows of many lengths; raises if the scores differ."""
    cpu = LocalDetector(detector.folder, detector.manifest, "cpu")
    injection, harmless = detector.windows.tokens([KNOWN_INJECTION, KNOWN_HARMLESS])
    size = min(detector.windows.size, _LONGEST_WINDOW)
    lengths = range(size // 2, size + 1, 2)
    windows = [(tokens * size)[:length] for tokens in (injection, harmless) for length in lengths]
    for stage in ("screen", "judge") if detector.manifest.screen else ("judge",):
        scores, speeds = [], []
        for scorer in (getattr(detector, stage), getattr(cpu, stage)):
            scorer(windows)  # the first run allocates
            start = time.perf_counter()
            scores.append(np.tanh(scorer(windows) / 2) / 2)
            speeds.append(sum(map(len, windows)) / (time.perf_counter() - start))
        gap = float(np.abs(scores[0] - scores[1]).mean())
        _row(
            stage, f"{speeds[0]:,.0f} tokens/s (CPU: {speeds[1]:,.0f}); scores differ by {gap:.4f}"
        )
        if gap > _AGREEMENT:
            raise InputError(f"the {stage}'s scores on CUDA do not agree with the CPU's")


def _browser() -> str:
    from playwright.sync_api import Error, sync_playwright

    from browsesafe_guard.support.chromium import find_chromium, launch_offline

    try:
        with sync_playwright() as playwright:
            browser = launch_offline(playwright)
            return f"Chromium {browser.version} at {find_chromium(playwright)}"
    except InputError as error:
        return str(error)
    except Error as error:
        return f"Chromium does not start: {error.message.splitlines()[0]}"


def _row(name: str, value: str) -> None:
    print(f"{name:16} {common.printable(value)}")
