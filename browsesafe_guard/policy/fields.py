"""Kinds of value that several parts of a policy file take."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    SerializerFunctionWrapHandler,
    model_serializer,
)

from browsesafe_guard.support.places import host_pattern
from browsesafe_guard.support.settings import Settings

OrEmpty = BeforeValidator(lambda value: () if value is None else value)


class GrowingSettings(Settings):
    """Stored logs name a policy by a digest of its dump, which a new key must not change."""

    newer_keys: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _without_unused_newer_keys(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        unused = {key for key in self.newer_keys if getattr(self, key) == fields[key].default}
        return {key: value for key, value in dump(self).items() if key not in unused}


def _one_or_more(written: Any) -> list[Any]:
    """A condition that was left blank must not turn into "everything"."""
    values = list(written) if isinstance(written, list | tuple) else [written]
    if written is None or not values:
        raise ValueError("give at least 1 value, or leave the key out")
    return [str(value) if type(value) is int else value for value in values]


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


def _checked_variable(written: str) -> str:
    if not re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", written):
        raise ValueError("write the variable's name, such as SHOP_TOKEN, with no $")
    return written


Item = TypeVar("Item")
OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(_one_or_more)]
Variable = Annotated[str, AfterValidator(_checked_variable)]
Host = Annotated[str, parses_as(host_pattern)]
Name = Annotated[str, AfterValidator(_checked_name)]
