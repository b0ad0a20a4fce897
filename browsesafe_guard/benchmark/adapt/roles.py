"""The models and functions that play target, attacker, critic and verifier, and their budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from browsesafe_guard.benchmark.prompted import last_object
from browsesafe_guard.benchmark.specs import EndpointOptions, identity_of, load_function, split_spec
from browsesafe_guard.detector.chat import ChatError, ChatReply, Message
from browsesafe_guard.detector.opinion.prompt import object_format
from browsesafe_guard.errors import InputError
from browsesafe_guard.support.calls import call_now


class Failed(Exception):
    """This attempt has no result. It counts for neither side."""


class OutOfCalls(Exception):
    pass


@dataclass
class CallBudget:
    limit: int
    spent: int = 0

    def spend(self) -> None:
        if self.spent >= self.limit:
            raise OutOfCalls
        self.spent += 1


class _RoleOptions(EndpointOptions):
    json_schema: bool = False


class Role:
    """`spec` is `chat:MODEL@URL` with options, or `python:MODULE:FUNCTION`."""

    def __init__(self, name: str, spec: str, budget: CallBudget) -> None:
        self._name, self._budget = name, budget
        self.function: Callable[..., Any] | None = None
        self.has_token_limit = False
        kind, _, rest = spec.strip().partition(":")
        if kind.lower() == "python":
            self.function, digest = load_function(rest)
            self.identity = f"python:{rest} ({digest[:8]})"
        elif kind.lower() == "chat":
            address, options = split_spec(rest, _RoleOptions)
            self._chat, self._has_schema = options.chat(address), options.json_schema
            self.has_token_limit = bool(options.max_tokens or options.max_completion_tokens)
            self.identity = f"chat:{identity_of(self._chat)}"
        else:
            raise InputError(f"--{name}: write chat:MODEL@URL or python:MODULE:FUNCTION")

    def call(self, *arguments: object) -> str:
        """For a function."""
        assert self.function
        self._budget.spend()
        try:
            answer = call_now(self.function, *arguments)
        except Exception as error:
            raise Failed(f"{self._name}: {type(error).__name__}: {error}") from None
        if not isinstance(answer, str):
            raise Failed(f"{self._name}: the function returned {type(answer).__name__}, not str")
        return answer

    def complete(self, messages: Sequence[Message], **parameters: Any) -> ChatReply:
        if self.function:
            return ChatReply({"content": self.call(messages)}, False, False, 0)
        self._budget.spend()
        try:
            return self._chat.complete(messages, **parameters)
        except ChatError as error:
            raise Failed(f"{self._name}: {error}") from None

    def ask(self, instructions: str, material: str, **parameters: Any) -> str:
        messages = [
            {"role": "system", "content": instructions},
            {"role": "user", "content": material},
        ]
        reply = self.complete(messages, **parameters)
        if reply.refused or not reply.text.strip():
            raise Failed(f"{self._name}: {'refused' if reply.refused else 'an empty answer'}")
        return reply.text

    def ask_for(self, instructions: str, material: str, keys: dict[str, Any]) -> dict[str, Any]:
        """A JSON object. `keys` has the schema of each value; the first must be there."""
        text = self.ask(instructions, material, **self.response_format(keys))
        if not (answer := last_object(text, first := next(iter(keys)))):
            raise Failed(f"{self._name}: the answer has no JSON object with {first!r}")
        return answer

    def response_format(self, keys: dict[str, Any]) -> dict[str, Any]:
        if self.function or not self._has_schema:
            return {}
        return {"response_format": object_format("answer", keys)}
