"""The options with which `eval` and `predict` name detectors and views."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from browsesafe_guard import Guard
from browsesafe_guard.cli import common
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.schema import load_policy

if TYPE_CHECKING:
    from browsesafe_guard.benchmark.outcome import Contender

KINDS = "default, bundle:MODEL, classifier:MODEL, python:MODULE:FUNCTION or chat:MODEL@URL"

ViewsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--view", help="html, markdown, accessibility or screenshot; repeatable. Default: all."
    ),
]


def chosen_views(given: list[str] | None) -> list[str]:
    from browsesafe_guard.benchmark.data import VIEWS

    return chosen("view", given, VIEWS)


def chosen(kind: str, given: list[str] | None, known: Collection[str]) -> list[str]:
    """The names in a repeatable option that also takes commas. By default, all that are known."""
    names = [name.strip().lower() for option in given or known for name in option.split(",")]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"unknown {kind} {unknown[0]!r}: use {', '.join(known)}")
    return [name for name in known if name in names]


def load_detectors(
    specs: list[str], model: str | None, policy_name: str, device: str, audit: Path | None
) -> list["Contender"]:
    """`--model M` is short for `--detector bundle:M`."""
    from browsesafe_guard.benchmark import contenders

    policy = load_policy(policy_name)
    new_guard = partial(Guard, policy, device=device, audit=audit)
    loaded: list[Contender] = []
    for spec in [f"bundle:{model}"] * bool(model) + specs or ["default"]:
        kind, _, target = spec.partition(":")
        match kind.strip().lower().partition(",")[0]:
            case "default":
                contender = contenders.bundle_contender(spec, policy, new_guard)
            case "bundle":
                contender = contenders.bundle_contender(target, policy, new_guard)
            case "classifier":
                contender = _classifier(target, device)
            case "python":
                contender = contenders.python_contender(target)
            case "chat":
                contender = contenders.chat_contender(target)
            case _:
                raise InputError(f"unknown kind of detector {kind!r}: write {KINDS}")
        if any(other.name == contender.name for other in loaded):
            raise InputError(f"two detectors are called {contender.name}: add ,name=NAME to one")
        loaded.append(contender)
    return loaded


def _classifier(spec: str, device: str) -> "Contender":
    common.require_extra("train")
    from browsesafe_guard.benchmark.contenders import ClassifierOptions
    from browsesafe_guard.benchmark.data import COLUMNS
    from browsesafe_guard.benchmark.outcome import Contender, Prediction, Prices, no_decision
    from browsesafe_guard.benchmark.specs import split_spec
    from browsesafe_guard.training.classifier import Classifier

    model, options = split_spec(spec, ClassifierOptions)
    classifier = Classifier(model, device, options.label, options.window)

    def judge(content: str | Path) -> Prediction:
        score, window = classifier.worst_window(str(content))
        if not 0 <= score <= 1:
            return no_decision("error", "the score is not a number")
        return Prediction(score >= options.threshold, score, window)

    identity = f"{classifier.version} {options.label} {options.threshold} {options.window}"
    prices = Prices(options.usd_per_hour)
    return Contender(options.name or model, identity, COLUMNS, lambda view: judge, prices=prices)
