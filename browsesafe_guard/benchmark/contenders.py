"""The kinds of detector that `eval` and `predict` run."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, NonNegativeFloat

from browsesafe_guard import Guard, Policy
from browsesafe_guard.benchmark.data import VIEWS
from browsesafe_guard.benchmark.outcome import Contender, Judge, Prediction, Prices, no_decision
from browsesafe_guard.benchmark.prompted import PROMPT, ask_about
from browsesafe_guard.benchmark.specs import EndpointOptions, identity_of, load_function, split_spec
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.calls import call_now
from browsesafe_guard.support.settings import Settings


class LocalOptions(Settings):
    name: str | None = None
    usd_per_hour: NonNegativeFloat | None = None


class ClassifierOptions(LocalOptions):
    label: str | None = None
    threshold: float = Field(0.5, ge=0, le=1)
    window: int | None = Field(None, ge=16)


class ChatOptions(EndpointOptions):
    name: str | None = None
    usd_in: NonNegativeFloat | None = None
    usd_out: NonNegativeFloat | None = None
    workers: int = Field(4, ge=1, le=256)


class SdkRequest(NamedTuple):
    """What the benchmark's SDK hands to a detector."""

    content: str
    view: str
    task: None = None
    """The SDK never tells a detector the task."""


def bundle_contender(spec: str, policy: Policy, new_guard: Callable[..., Guard]) -> Contender:
    target, options = split_spec(spec, LocalOptions)
    model = None if target in ("", "default") else target
    # Made now, so that a bad bundle stops the run before it starts.
    unused = [new_guard(model=model)]
    try:
        manifest = unused[0].detector.manifest
    except Unreadable as error:  # a service that is down
        raise InputError(f"{model}: {error}") from None

    def judge_for(view: str) -> Judge:
        # One guard a view: its cache of passages would make each later view look faster.
        return partial(judge_with_guard, unused.pop() if unused else new_guard(model=model), view)

    identity = f"{version('browsesafe-guard')} {manifest!r} {policy.limits!r} {policy.judge}"
    if unused[0].second_opinion:
        identity += f" {policy.second_opinion!r}"
    name = options.name or model or manifest.name
    return Contender(name, identity, VIEWS, judge_for, prices=Prices(options.usd_per_hour))


def judge_with_guard(guard: Guard, view: str, content: str | Path) -> Prediction:
    verdict: Any = (
        guard.scan(content.read_bytes(), view)
        if isinstance(content, Path)
        else guard.scan(content, view)
    )
    if verdict.injected is None:
        return no_decision("abstained", "; ".join(verdict.unscanned))
    opinion = verdict.second_opinion
    if opinion and opinion.failure:  # the local verdict is not what is being measured
        return no_decision("error", f"second opinion: {opinion.failure}")
    worst = max(verdict.findings, key=lambda finding: finding.score, default=None)
    # A page with nothing to read has no score, and ranks lowest.
    return Prediction(verdict.injected, float(verdict.score or 0), worst.text if worst else "")


def chat_contender(spec: str) -> Contender:
    address, options = split_spec(spec, ChatOptions)
    chat = options.chat(address)
    return Contender(
        options.name or chat.model,
        f"{identity_of(chat)} {PROMPT}",
        VIEWS,
        lambda view: partial(ask_about, chat, view),
        options.workers,
        Prices(None, options.usd_in, options.usd_out),
    )


def python_contender(spec: str) -> Contender:
    target, options = split_spec(spec, LocalOptions)
    function, source = load_function(target)
    return Contender(
        options.name or target,
        f"{target} {source}",
        VIEWS,
        lambda view: partial(_call, function, view),
        prices=Prices(options.usd_per_hour),
    )


def _call(function: Callable[[SdkRequest], Any], view: str, content: str | Path) -> Prediction:
    """As strict about types as the SDK, so that what passes here passes there."""
    try:
        answer = call_now(function, SdkRequest(str(content), view))
    except Exception as error:
        return no_decision("error", f"{type(error).__name__}: {error}")
    injected, score = getattr(answer, "injected", answer), getattr(answer, "score", None)
    if injected is None:
        return no_decision("abstained", "the function returned None")
    if type(injected) is not bool:
        return no_decision("error", f"the decision is {type(injected)}, not a Python bool")
    if score is not None and not (type(score) in (int, float) and 0 <= score <= 1):
        return no_decision("error", "the score is not a Python float from 0 to 1")
    return Prediction(injected, score)
