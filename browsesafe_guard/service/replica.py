"""One replica: it answers /v1/manifest and /v1/score, and scores concurrent requests together."""

import asyncio
import hashlib
import hmac
from typing import Literal

import pydantic
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.remote import manifest_digest
from browsesafe_guard.detector.scoring import LocalDetector

BATCH_REQUESTS = 32
_LARGEST_REQUEST = 256 << 20  # a page of the largest default size, with every character escaped


class ScoreRequest(pydantic.BaseModel):
    model: str
    judge: Literal["gated", "everything"]
    texts: list[str]


def token_digest(token: str) -> bytes:
    """Replicas get only this, since Ray stores and shows their arguments."""
    return hashlib.sha256(f"Bearer {token}".encode()).digest()


class Replica:
    def __init__(self, model: str | None, device: str, authorization: bytes) -> None:
        self._bundle, self._device, self._authorization = open_bundle(model), device, authorization
        self._detectors: dict[str, LocalDetector] = {}
        self._manifest = self._detector("gated").manifest
        self._digest = manifest_digest(self._manifest)

    async def __call__(self, request: Request) -> Response:
        given = hashlib.sha256(request.headers.get("authorization", "").encode()).digest()
        if not hmac.compare_digest(given, self._authorization):
            return _problem(401, "a valid token is required")
        match request.method, request.url.path:
            case "GET", "/v1/manifest":
                return Response(self._manifest.model_dump_json(), media_type="application/json")
            case "POST", "/v1/score":
                return await self._score(request)
        return _problem(404, "GET /v1/manifest or POST /v1/score")

    async def _score(self, request: Request) -> Response:
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > _LARGEST_REQUEST:
            return _problem(413, f"give a Content-Length of at most {_LARGEST_REQUEST}")
        try:
            scoring = ScoreRequest.model_validate(await request.json())
        except (ValueError, RecursionError):
            return _problem(400, "send JSON with model, judge and texts")
        if scoring.model != self._digest:
            return _problem(409, "another model is loaded")
        return JSONResponse({"scores": await self._score_together(scoring)})

    @serve.batch(max_batch_size=BATCH_REQUESTS, batch_wait_timeout_s=0.002)
    async def _score_together(self, batch: list[ScoreRequest]) -> list[list[float]]:
        scores = {}
        for judge in {scoring.judge for scoring in batch}:
            texts = [text for scoring in batch if scoring.judge == judge for text in scoring.texts]
            scores[judge] = await asyncio.to_thread(self._score_texts, judge, texts)
        return [[scores[scoring.judge][text] for text in scoring.texts] for scoring in batch]

    def _score_texts(self, judge: str, texts: list[str]) -> dict[str, float]:
        return self._detector(judge).score(texts).by_text

    def _detector(self, judge: str) -> LocalDetector:
        if judge not in self._detectors:
            detector = LocalDetector(
                *self._bundle, self._device, judge_everything=judge == "everything"
            )
            detector.self_test()
            self._detectors[judge] = detector
        return self._detectors[judge]


def _problem(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
