"""Open the model and the log once, and keep them through changes of the policy."""

import os
from pathlib import Path

from browsesafe_guard.audit.log import AuditLog
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.detector.remote import RemoteDetector, is_service
from browsesafe_guard.detector.runtime import CPU, CUDA
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.engine.outcome import Outcome
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.engine.scoring import DocumentScorer
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.support.cache import Cache

Model = str | os.PathLike[str] | Detector | None

_CLEAN_RESPONSES = 4096


class Engine:
    """What all the sessions of a guard share. `pipeline` has the newest policy."""

    def __init__(self, policy: Policy, model: Model, device: str, audit: Path | None) -> None:
        self._model, self._device = model, device
        self.audit = None if audit is None else AuditLog(audit)
        self.clean_responses: Cache[Outcome] = Cache(_CLEAN_RESPONSES)
        self.pipeline = self._open(policy)

    def reload(self, policy: Policy) -> None:
        old = self.pipeline
        if policy.judge == old.policy.judge:
            self.pipeline = Pipeline(policy, old.scorer, old.screenshots, self.audit)
        else:
            self.pipeline = self._open(policy)

    def _open(self, policy: Policy) -> Pipeline:
        detector = open_detector(self._model, self._device, policy.judge)
        provider = CUDA if detector.provider == CUDA else CPU
        screenshots = ScreenshotReader(provider, uses_ocr=not detector.image)
        return Pipeline(policy, DocumentScorer(detector), screenshots, self.audit)


def open_detector(model: Model, device: str, judge: str) -> Detector:
    if model is not None and not isinstance(model, str | os.PathLike):
        return model
    everything = judge == "everything"
    detector: LocalDetector | RemoteDetector
    if is_service(model):
        detector = RemoteDetector(str(model), judge_everything=everything)
    else:
        detector = LocalDetector(*open_bundle(model), device, judge_everything=everything)
    detector.self_test()
    return detector
