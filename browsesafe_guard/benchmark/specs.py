"""Read `TARGET,option=value,...`, which is how a command names a detector or an endpoint."""

import re
from typing import TypeVar

from pydantic import ValidationError

from browsesafe_guard.errors import InputError
from browsesafe_guard.settings import Settings

Options = TypeVar("Options", bound=Settings)


class EndpointOptions(Settings):
    key_env: str | None = None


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
