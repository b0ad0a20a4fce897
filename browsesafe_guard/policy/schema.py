"""The policy file, format version 1."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_serializer, model_validator

from browsesafe_guard.errors import InputError
from browsesafe_guard.packaged import packaged
from browsesafe_guard.settings import Settings, load_settings

PRESETS = ("balanced", "strict", "tolerant", "monitor")

_PERCENTAGE = re.compile(r"\s*(\d*[.,]?\d+)\s*%\s*")
_AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)


class Threshold(Settings):
    """A false-alarm budget, written "0.5%", or a raw score with the model it was tuned for."""

    percent: Annotated[float, Field(gt=0, le=100)] | None = None
    score: Annotated[float, Field(gt=0, lt=1)] | None = None
    model: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _parse(cls, value: Any) -> Any:
        if isinstance(value, dict) and {"score", "model"} == {k for k in value if value[k]}:
            return value
        if isinstance(value, str) and (percentage := _PERCENTAGE.fullmatch(value)):
            return {"percent": float(percentage[1].replace(",", "."))}
        raise ValueError("write a budget with its sign, such as 0.5%, or {score: ..., model: ...}")

    @model_serializer
    def _as_written(self) -> str | dict[str, Any]:
        return f"{self.percent:g}%" if self.percent else {"score": self.score, "model": self.model}


class Thresholds(Settings):
    block: Threshold | None = None
    redact: Threshold | None = None
    warn: Threshold | None = None

    @model_validator(mode="after")
    def _acts_on_something(self) -> Self:
        if not (self.block or self.redact or self.warn):
            raise ValueError("set block, redact or warn; to act on nothing, set enforce: false")
        return self


class Limits(Settings):
    max_bytes: Annotated[int, Field(gt=0)] = 32 * 1024 * 1024
    max_pixels: Annotated[int, Field(gt=0)] = 80_000_000
    max_seconds: Annotated[float, Field(gt=0)] = 120


class Policy(Settings):
    """A validated policy. The fields are the keys of a policy file."""

    version: Literal[1]
    thresholds: Thresholds = Field(default_factory=lambda: load_policy("balanced").thresholds)
    enforce: StrictBool = True
    on_unscanned: Annotated[Literal["allow", "warn", "block"], _AnyCase] = "block"
    on_illegible: Annotated[Literal["allow", "redact", "block"], _AnyCase] = "redact"
    judge: Annotated[Literal["gated", "everything"], _AnyCase] = "gated"
    limits: Limits = Limits()


def load_policy(policy: str | os.PathLike[str] | Policy) -> Policy:
    if isinstance(policy, Policy):
        return policy
    if isinstance(policy, str) and policy.lower() in PRESETS:
        return load_settings(Policy, packaged(f"policies/{policy.lower()}.yaml"))
    path = Path(policy).expanduser()
    if not path.exists():
        raise InputError(f"{path}: no such policy file, and no preset ({', '.join(PRESETS)})")
    return load_settings(Policy, path)
