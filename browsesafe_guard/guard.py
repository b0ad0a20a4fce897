"""The Guard: a model and a policy, from which sessions are made."""

import functools
import os
from pathlib import Path

from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.detector.protocol import Detector
from browsesafe_guard.engine.client import Channel, Client, OnVerdict
from browsesafe_guard.engine.engine import Engine, Judge, Model
from browsesafe_guard.engine.session import Session
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import Policy, load_policy
from browsesafe_guard.support.calls import in_thread
from browsesafe_guard.verdict import Given, Verdict


class Guard:
    """Scans content and applies a policy. Safe to share between threads and tasks.

    `policy` is a preset's name, a file or a Policy. `model` is a bundle's folder,
    `hf:org/name[@revision]`, the URL of a detector service, or a detector such as
    `testing.FakeDetector`. `device` is `auto`, `cpu` or `cuda`. `audit` is a file to append a
    record of each decision to. `second_opinion` is a function, sync or async, from excerpts and
    the task to a score for each excerpt. Raises ValueError if any of them cannot be used.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] | Policy = "balanced",
        model: Model = None,
        device: str = "auto",
        audit: str | os.PathLike[str] | None = None,
        *,
        second_opinion: Judge | None = None,
    ) -> None:
        log = None if audit is None else Path(audit)
        self._engine = Engine(load_policy(policy), model, device, log, second_opinion)

    def scan(
        self,
        content: Given,
        view: str | None = None,
        url: str | None = None,
        client: str | None = None,
        *,
        content_type: str | None = None,
        task: str | None = None,
        tool: str | None = None,
    ) -> Verdict[Given]:
        """Decide what the agent may read of `content`. Text needs a view or a content type."""
        if view is None and content_type is None and not isinstance(content, dict | list):
            raise InputError("give a view or a content_type")
        session = self.session(client, task=task).for_tool(tool)
        return session.check(content, view, url, content_type=content_type)

    async def ascan(
        self,
        content: Given,
        view: str | None = None,
        url: str | None = None,
        client: str | None = None,
        *,
        content_type: str | None = None,
        task: str | None = None,
        tool: str | None = None,
    ) -> Verdict[Given]:
        """`scan`, in a thread, so that the event loop goes on."""
        return await in_thread(
            self.scan, content, view, url, client, content_type=content_type, task=task, tool=tool
        )

    def session(
        self,
        client: str | Client | None = None,
        on_verdict: OnVerdict | None = None,
        *,
        task: str | None = None,
    ) -> Session:
        """For one browser context, proxy client or agent. `client` names it in rules and logs.

        `on_verdict` is called with each verdict that is recorded, in the thread that made it.
        Given another session's `.client`, the two share their memory and their observer.
        """
        known = client if isinstance(client, Client) else Client(client, on_verdict)
        return Session(self._engine, known, Channel()).with_task(task)

    def reload(self, policy: str | os.PathLike[str] | Policy) -> None:
        """Apply another policy from now on, in every session. On ValueError the old one stays."""
        self._engine.reload(load_policy(policy))

    @property
    def policy(self) -> Policy:
        return self._engine.pipeline.policy

    @property
    def detector(self) -> Detector:
        """Another guard that is given this as its `model` loads no second copy."""
        return self._engine.pipeline.scorer.detector

    @property
    def second_opinion(self) -> SecondOpinion | None:
        """The one that was given, or else the policy's endpoint."""
        return self._engine.pipeline.second_opinion

    @property
    def lost_records(self) -> int:
        """How many records could not be written to the audit log."""
        return self._engine.audit.lost if self._engine.audit else 0

    def clear_caches(self) -> None:
        """Make the next scan do all of its work again, for a measurement."""
        pipeline = self._engine.pipeline
        self._engine.clean_responses.clear()
        pipeline.scorer.forget()
        if pipeline.second_opinion:
            pipeline.second_opinion.forget()
        if pipeline.screenshots.ocr:
            pipeline.screenshots.ocr.forget()


@functools.cache
def default_guard() -> Guard:
    """The one that adapters share when they are given none."""
    return Guard()
