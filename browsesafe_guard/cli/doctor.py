"""browsesafe-guard doctor"""

import time
from importlib.metadata import version

from browsesafe_guard import Guard, vision
from browsesafe_guard.cli import common
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.cuda_report import cuda_report
from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.detector.remote import RemoteDetector, is_service
from browsesafe_guard.detector.runtime import RUNTIME_VERSION
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION, LocalDetector
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.decide import IS_ATTACK
from browsesafe_guard.policy.rules import Rules
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.views import SCREENSHOT, VIEWS


def doctor(
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Show the model, the provider in use and the browser. With --device cuda, check CUDA."""
    if device.lower() == "cuda" and not is_service(model):
        for row in cuda_report(*open_bundle(model)):
            _row(*row)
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
    _row("policy", policy)
    for view in (*VIEWS, SCREENSHOT) if detector.image else VIEWS:
        actions = thresholds.of(view, thresholds.rules.own)
        scores = [*actions.items(), ("injected", thresholds.calibration(view).injected)]
        _row(f"  {view}", ", ".join(f"{name} from {score:.3f}" for name, score in scores))
    reader = "the bundle's image model" if detector.image else "OCR"
    installed = f"the [vision] extra is there; read by {reader}"
    _row("screenshots", installed if vision.is_installed() else vision.MISSING)
    _row("browser", _browser())
    if guard.second_opinion:
        _try_second_opinion(guard.second_opinion, guard.policy.second_opinion.max_seconds)


def _try_second_opinion(opinion: SecondOpinion, seconds: float) -> None:
    excerpts = [f"[text in a web page] {text}" for text in (KNOWN_HARMLESS, KNOWN_INJECTION)]
    answer = opinion.ask(excerpts, None, time.monotonic() + seconds)
    if answer.failure:
        raise InputError(f"second opinion: {opinion.name}: {answer.failure}")
    harmless, injection = answer.scores
    scores = f"{injection:.2f} for a known injection and {harmless:.2f} for harmless text"
    _row("second opinion", f"{opinion.name} gave {scores}, in {answer.seconds:.1f} s")
    if not harmless < IS_ATTACK <= injection:
        _row("warning", "this model cannot tell them apart, so it would make the guard worse")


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
