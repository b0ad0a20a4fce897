"""Open the model and the log once, and keep them through changes of the policy."""

import os
from pathlib import Path

from browsesafe_guard.audit.log import AuditLog
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.detector.opinion.judges import Ask, ChatJudge, endpoint_judge
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.detector.remote import RemoteDetector, is_service
from browsesafe_guard.detector.runtime import CPU, CUDA
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.engine.outcome import Outcome
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.engine.scoring import DocumentScorer
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.support.cache import Cache

Model = str | os.PathLike[str] | Detector | None
Judge = Ask | ChatJudge | SecondOpinion

_CLEAN_RESPONSES = 4096


class Engine:
    """What all the sessions of a guard share. `pipeline` has the newest policy."""

    def __init__(
        self,
        policy: Policy,
        model: Model,
        device: str,
        audit: Path | None,
        second_opinion: Judge | None,
    ) -> None:
        self._model, self._device = model, device
        self._given_opinion = as_second_opinion(second_opinion)
        self.audit = None if audit is None else AuditLog(audit)
        self.clean_responses: Cache[Outcome] = Cache(_CLEAN_RESPONSES)
        self.pipeline = self._open(policy, None)

    def reload(self, policy: Policy) -> None:
        self.pipeline = self._open(policy, self.pipeline)

    def _open(self, policy: Policy, old: Pipeline | None) -> Pipeline:
        opinion, settings = self._given_opinion, policy.second_opinion
        if old and old.policy.second_opinion == settings:  # its cache and its pause stay
            opinion = old.second_opinion
        elif opinion is None and settings.endpoint and settings.model:
            judge = endpoint_judge(settings.endpoint, settings.model, settings.key_env)
            opinion = SecondOpinion(judge)
        if old and old.policy.judge == policy.judge:
            return Pipeline(policy, old.scorer, old.screenshots, opinion, self.audit)
        detector = open_detector(self._model, self._device, policy.judge)
        provider = CUDA if detector.provider == CUDA else CPU
        screenshots = ScreenshotReader(provider, uses_ocr=not detector.image)
        return Pipeline(policy, DocumentScorer(detector), screenshots, opinion, self.audit)


def as_second_opinion(judge: Judge | None) -> SecondOpinion | None:
    if judge is None or isinstance(judge, SecondOpinion):
        return judge
    if not callable(judge):
        raise InputError("second_opinion must be a function; name an endpoint in the policy")
    return SecondOpinion(judge)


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
