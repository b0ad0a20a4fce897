"""Read `TARGET,option=value,...`, which is how a command names a detector or an endpoint."""

import hashlib
import importlib
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import NonNegativeFloat, PositiveInt, ValidationError

from browsesafe_guard.detector.chat import Chat
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.settings import Settings

Options = TypeVar("Options", bound=Settings)


class EndpointOptions(Settings):
    key_env: str | None = None
    max_tokens: PositiveInt | None = None
    max_completion_tokens: PositiveInt | None = None
    temperature: NonNegativeFloat | None = None

    def chat(self, address: str) -> Chat:
        sent = EndpointOptions.model_fields.keys() - {"key_env"}
        return Chat(address, self.key_env, **self.model_dump(include=sent, exclude_none=True))


def identity_of(chat: Chat) -> str:
    return chat.name + "".join(f",{key}={value}" for key, value in chat.parameters.items())


def split_spec(spec: str, kind: type[Options]) -> tuple[str, Options]:
    target, *options = re.split(r",\s*(?=[\w-]+=)", spec.strip())
    given = {
        key.lower().replace("-", "_"): value
        for key, _, value in (option.partition("=") for option in options)
    }
    try:
        return target, kind.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        known = f"unknown: use {', '.join(kind.model_fields)}"
        message = known if problem["type"] == "extra_forbidden" else problem["msg"]
        raise InputError(f"option {problem['loc'][0]}: {message}") from None


def load_function(target: str) -> tuple[Callable[..., Any], str]:
    """`MODULE:FUNCTION`, and a digest of the module's file."""
    module_name, _, function_name = target.partition(":")
    if os.getcwd() not in sys.path:  # as under `python -m`; an installed command leaves it out
        sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(module_name)
        function = getattr(module, function_name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"python:{target}: {error} (write python:MODULE:FUNCTION)") from None
    if not callable(function):
        raise InputError(f"python:{target}: not a function")
    file = getattr(module, "__file__", None)
    source = hashlib.sha256(Path(file).read_bytes()).hexdigest() if file else ""
    return function, source
