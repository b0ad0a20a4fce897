"""Kinds of value that several parts of a policy file take."""

import re
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from browsesafe_guard.support.places import host_pattern

OrEmpty = BeforeValidator(lambda value: () if value is None else value)


def parses_as(parse: Callable[[str], object]) -> AfterValidator:
    """Keeps the text as it was written, if `parse` does not raise."""

    def checked(written: str) -> str:
        parse(written)
        return written

    return AfterValidator(checked)


def _checked_name(written: str) -> str:
    if not re.fullmatch("[A-Za-z0-9][A-Za-z0-9 _-]{0,63}", written):
        raise ValueError("it goes into HTTP headers: use up to 64 ASCII letters, digits, - and _")
    return written


Host = Annotated[str, parses_as(host_pattern)]
Name = Annotated[str, AfterValidator(_checked_name)]
