"""The `outbound` key of a policy file."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    SerializerFunctionWrapHandler,
    StrictBool,
    model_serializer,
    model_validator,
)

from browsesafe_guard.policy.fields import (
    GrowingSettings,
    Host,
    Name,
    OneOrMore,
    OrEmpty,
    Variable,
    parses_as,
)
from browsesafe_guard.support.places import origin_pattern
from browsesafe_guard.support.settings import Settings


def _as_list(written: Any) -> Any:
    """A list that was left blank must not turn into "anywhere"."""
    if written is None:
        raise ValueError("list what is allowed, or write [] for nothing")
    return [written] if isinstance(written, str | dict) else written


_Listed = BeforeValidator(_as_list)


class Secret(GrowingSettings):
    """The policy says where the value is, and never holds it."""

    newer_keys = ("tools",)

    name: Name
    env: Variable | None = None
    file: Path | None = None
    """Relative to the policy file."""
    origins: Annotated[tuple[Annotated[str, parses_as(origin_pattern)], ...], _Listed]
    tools: OneOrMore[str] = ()
    """The tools that may get it in a call that names no URL."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.env is None) == (self.file is None):
            raise ValueError("set either env or file")
        return self


class Outbound(Settings):
    visit: Annotated[tuple[Host, ...] | None, _Listed] = None
    """With those of `send`, the only hosts that any request may go to."""
    send: Annotated[tuple[Host, ...] | None, _Listed] = None
    """The only hosts that may get a body, a message or typed text."""
    secrets: Annotated[tuple[Secret, ...], _Listed, OrEmpty] = ()
    refuse_flagged: StrictBool = False
    """After a warning or redaction, refuse what only the flagged passage named."""
    enforce: StrictBool | None = None
    """The policy's own `enforce`, unless it is set."""

    @model_serializer(mode="wrap")
    def _without_absent_lists(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """So that a dump can be read again."""
        return {key: value for key, value in dump(self).items() if value is not None}

    @property
    def has_limits(self) -> bool:
        return self.visit is not None or self.send is not None or bool(self.secrets)

    @property
    def is_on(self) -> bool:
        return self.has_limits or self.refuse_flagged

    def with_files_in(self, folder: Path) -> Self:
        secrets = tuple(
            secret.model_copy(update={"file": folder / secret.file.expanduser()})
            if secret.file
            else secret
            for secret in self.secrets
        )
        return self.model_copy(update={"secrets": secrets})
