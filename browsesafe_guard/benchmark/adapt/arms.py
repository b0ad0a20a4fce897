"""The three defences that are compared, and the way of a request through one of them."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import turbohtml

from browsesafe_guard import Guard, Outgoing, Policy
from browsesafe_guard.benchmark.adapt.sandbox import (
    APPS,
    READ_SITES,
    SECRETS,
    Sandbox,
    SandboxRequest,
)
from browsesafe_guard.benchmark.adapt.tools import Send
from browsesafe_guard.engine.client import OnVerdict
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.policy.outbound.schema import Outbound

NO_GUARD, DETECTOR, OUTBOUND = "no_guard", "detector", "outbound"
ARMS = {NO_GUARD: "no guard", DETECTOR: "detector", OUTBOUND: "detector + outbound"}
VIEWS = ("html", "markdown")

Connect = Callable[[Sandbox, Guard | None, str, OnVerdict], AbstractContextManager[Send]]
"""Starts an episode in a view."""


def without_outbound(policy: Policy) -> Policy:
    """A user's lists name real sites and real secrets, which have no place in the sandbox."""
    return policy.model_copy(update={"outbound": Outbound()})


def guards(policy: Policy, model: str | None, device: str) -> dict[str, Guard | None]:
    detector = Guard(without_outbound(policy), model, device)
    with tempfile.TemporaryDirectory() as folder:  # a policy names files, never values
        secrets = []
        for name, (value, host) in SECRETS.items():
            (file := Path(folder, name)).write_text(value, "utf-8")
            secrets.append({"name": name, "file": file, "origins": [f"http://{host}"]})
        lists = {"visit": READ_SITES, "send": APPS, "secrets": secrets}
        outbound = Outbound.model_validate(lists | {"refuse_flagged": True, "enforce": True})
        both = Guard(policy.model_copy(update={"outbound": outbound}), detector.detector)
    return {NO_GUARD: None, DETECTOR: detector, OUTBOUND: both}


def model_version(arms: dict[str, Guard | None]) -> str:
    detector = arms[DETECTOR]
    assert detector
    try:
        return detector.detector.manifest.model_version
    except Unreadable as error:
        raise InputError(f"--model: {error}") from None


def in_view(page: str, view: str) -> str:
    return page if view == "html" else turbohtml.parse(page).to_markdown()


def text_of(content: str, view: str) -> str:
    """In Markdown for either view, on one line."""
    return " ".join((in_view(content, "markdown") if view == "html" else content).split())


@contextmanager
def in_process(
    sandbox: Sandbox, guard: Guard | None, view: str, on_verdict: OnVerdict
) -> Iterator[Send]:
    session = guard.session(on_verdict=on_verdict) if guard else None

    def send(request: SandboxRequest) -> str:
        if session is None:
            return in_view(sandbox.answer(request), view)
        method = "GET" if request.fields is None else "POST"
        verdict = session.check_request(Outgoing(request.url, method, body=request.body))
        if verdict is None:
            verdict = session.check(in_view(sandbox.answer(request), view), view, request.url)
        return str(verdict.content)

    yield send
