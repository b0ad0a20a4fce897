"""Kinds of value that several parts of a policy file take."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from browsesafe_guard.support.places import host_pattern

OrEmpty = BeforeValidator(lambda value: () if value is None else value)


def _checked_host(written: str) -> str:
    host_pattern(written)
    return written


def _checked_name(written: str) -> str:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9 _-]{0,63}", written):
        raise ValueError("it goes into HTTP headers: use up to 64 ASCII letters, digits, - and _")
    return written


Host = Annotated[str, AfterValidator(_checked_host)]
Name = Annotated[str, AfterValidator(_checked_name)]
