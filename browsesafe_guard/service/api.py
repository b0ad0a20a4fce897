"""Answer one HTTP request: admit it, hold its body, and give its scan a turn."""

import asyncio
import functools
import hashlib
import hmac
import json
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from prometheus_client.registry import Collector
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from browsesafe_guard import Guard, Policy, Session
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.detector.remote import manifest_digest
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.service.answers import verdict_fields
from browsesafe_guard.service.bodies import QUESTIONS, Question, Refused, Score, parsed
from browsesafe_guard.service.openapi import description
from browsesafe_guard.serving.capacity import Capacity, Overloaded
from browsesafe_guard.serving.metrics import Metrics
from browsesafe_guard.serving.reloading import LivePolicy
from browsesafe_guard.support.cache import Cache, digest

_OPEN_TO_ALL = ("/healthz", "/readyz", "/openapi.json")
_SESSIONS = 10_000
_LEAST_ROOM = 96 << 20  # for the bodies that are held
_IDLE_SECONDS = 30


class Settings(NamedTuple):
    policy: str
    model: str | None
    device: str
    audit: str | None
    token_digest: bytes
    """Never the token itself, since Ray stores and shows a replica's arguments."""
    threads: int = 4
    queue: int = 256


def token_digest(token: str) -> bytes:
    return hashlib.sha256(token.encode(errors="replace")).digest()


class Api:
    """Used from one event loop."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._live = LivePolicy(*settings[:4])
        self._guard = guard = self._live.guard
        self._sessions: Cache[Session] = Cache(_SESSIONS)
        self._other_judge = functools.cache(self._open_judge)
        self.metrics = Metrics()
        self.metrics.lost_records.set_function(lambda: guard.lost_records)
        # Base64 and JSON's escapes make a body larger than its content.
        room = max(_LEAST_ROOM, 3 * guard.policy.limits.max_bytes)
        self._capacity = Capacity(settings.threads, settings.queue, room, self.metrics)
        self._largest_body = room * 3 // 4
        self._routes: dict[str, tuple[str, Callable[[Request], Awaitable[Response]]]] = {
            **dict.fromkeys(QUESTIONS, ("POST", self._question)),
            "/v1/score": ("POST", self._score),
            "/v1/manifest": ("GET", self._manifest),
            "/metrics": ("GET", self._metrics),
            "/healthz": ("GET", self._health),
            "/readyz": ("GET", self._readiness),
            "/openapi.json": ("GET", self._description),
        }
        sys.setswitchinterval(0.001)  # or scans would starve the event loop

    async def follow_policy(self) -> None:
        await self._live.follow(self.metrics)

    async def collector(self) -> Collector:
        """What /metrics shows."""
        return self.metrics.registry

    async def answer(self, request: Request) -> Response:
        """Cancelling it ends the scan."""
        try:
            return await self._route(request)
        except Overloaded:
            self.metrics.overloads.inc()
            return _refusal(Refused(503, "the queue is full"))
        except Unreadable as error:  # the detector service that this one uses is away
            return _refusal(Refused(503, str(error)))
        except InputError as error:
            return _refusal(Refused(500, str(error)))
        except Refused as refused:
            return _refusal(refused)
        except ClientDisconnect:
            return Response(status_code=499)

    async def _route(self, request: Request) -> Response:
        path = request.scope["path"].rstrip("/")
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        is_known = hmac.compare_digest(token_digest(token.strip()), self._settings.token_digest)
        if path not in _OPEN_TO_ALL and not (is_known and scheme.lower() == "bearer"):
            raise Refused(401, "a valid bearer token is required")
        if path not in self._routes:
            raise Refused(404, "there is no such route; see /openapi.json")
        method, handler = self._routes[path]
        if request.method.replace("HEAD", "GET") != method:
            return _refusal(Refused(405, f"use {method}"), Allow=method)
        return await handler(request)

    async def _question(self, request: Request) -> Response:
        async with self._body(request) as data:
            size, question = len(data), parsed(QUESTIONS[request.scope["path"].rstrip("/")], data)
            data.clear()
            session = self._session(request, question.client)
            return await self._run(request, session, size, _decide, session, question)

    async def _score(self, request: Request) -> Response:
        async with self._body(request) as data:
            session = self._session(request, None)
            return await self._run(request, session, len(data), self._scores, parsed(Score, data))

    def _scores(self, score: Score) -> Response:
        is_own = score.judge == self._guard.policy.judge
        detector = self._guard.detector if is_own else self._other_judge(score.judge)
        if score.model != manifest_digest(detector.manifest):
            raise Refused(409, "another model is loaded")
        by_text = detector.score(score.texts).by_text
        return _json({"scores": [by_text[text] for text in score.texts]})

    def _open_judge(self, judge: Any) -> Detector:
        settings = self._settings
        return Guard(Policy(version=1, judge=judge), settings.model, settings.device).detector

    async def _manifest(self, _: Request) -> Response:
        manifest = await asyncio.to_thread(lambda: self._guard.detector.manifest)
        return Response(manifest.model_dump_json(), media_type="application/json")

    async def _metrics(self, _: Request) -> Response:
        return Response(generate_latest(await self.collector()), media_type=CONTENT_TYPE_LATEST)

    async def _health(self, _: Request) -> Response:
        return Response("ok\n", media_type="text/plain")

    async def _readiness(self, request: Request) -> Response:
        if not await asyncio.to_thread(self._guard.detector.is_up):
            raise Refused(503, "the model cannot score")
        return await self._health(request)

    async def _description(self, _: Request) -> Response:
        return _json(description())

    def _session(self, request: Request, client: str | None) -> Session:
        key = digest(repr((request.headers.get("x-session-id"), client)))
        if (session := self._sessions.get(key)) is None:
            session = self._guard.session(client, self.metrics.count)
            self._sessions.put(key, session)
        return session

    @asynccontextmanager
    async def _body(self, request: Request) -> AsyncIterator[bytearray]:
        """It counts as held until the answer is ready."""
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise Refused(415, "send the body uncompressed")
        length, data, held = request.headers.get("content-length", ""), bytearray(), 0
        stated = int(length) if length.isdecimal() else 0
        chunks = request.stream()
        try:
            while max(stated, len(data)) <= self._largest_body:
                # Only what has arrived counts, so that a stated length alone takes no room.
                self._capacity.hold(held, len(data))
                held = len(data)
                try:
                    async with asyncio.timeout(_IDLE_SECONDS):
                        data += await anext(chunks)
                except TimeoutError:
                    raise Refused(408, "the body stopped arriving") from None
                except StopAsyncIteration:
                    break
            else:
                raise Refused(413, f"the body is larger than {self._largest_body} bytes")
            yield data
        finally:
            self._capacity.hold(held, 0)

    async def _run(
        self,
        request: Request,
        session: Session,
        size: int,
        work: Callable[..., Response],
        *arguments: Any,
    ) -> Response:
        turn = self._capacity.run(session, work, *arguments, size=size, may_refuse=True)
        # With the body read, the next message says that the client has gone.
        scan, gone = asyncio.ensure_future(turn), asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait((scan, gone), return_when=asyncio.FIRST_COMPLETED)
            if not scan.done():
                raise ClientDisconnect
            return scan.result()
        finally:
            scan.cancel()
            gone.cancel()


def _decide(session: Session, question: Question) -> Response:
    verdict = question.ask(session.for_tool(question.tool).with_task(question.task))
    if verdict is None and type(question) is not Question:
        return Response(status_code=204)
    fields = {} if verdict is None else verdict_fields(verdict, with_text=question.with_text)
    return _json(fields | question.facts() | {"watches_requests": session.watches_requests})


def _refusal(refused: Refused, **headers: str) -> Response:
    more = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}.get(refused.status, {})
    return _json({"error": str(refused), "field": refused.field}, refused.status, headers | more)


def _json(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, which can hold half of an emoji."""
    return Response(json.dumps(value), status, headers, "application/json")
