"""Who can be asked: a function that gives scores, any chat model, or an endpoint."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from browsesafe_guard.detector.opinion.prompt import prompt_for, response_format, scores_in
from browsesafe_guard.errors import InputError

Ask = Callable[[list[str], str | None], Sequence[float] | Awaitable[Sequence[float]]]
"""From excerpts and the user's task to the chance that each excerpt holds an injection."""

_LONGEST_CALL = 300  # seconds; the scan has long stopped waiting by then


class ModelReply(NamedTuple):
    """What a chat model said, with the tokens that it used if they are known."""

    text: str
    tokens_in: int | None = None
    tokens_out: int | None = None


class Scored(NamedTuple):
    """An answer that has not been checked yet."""

    scores: Any
    tokens_in: int | None = None
    tokens_out: int | None = None


class NoAnswer(Exception):
    """Its message is for the log, and holds no word of the excerpts or of the model."""


Complete = Callable[[str, str], str | ModelReply | Awaitable[str | ModelReply]]
"""From a system message and a user message to the model's reply."""


class ChatJudge:
    """Makes a second opinion of any chat model, with the guard's own prompt.

    `complete(system, user)` sends the two messages to the model, with no tools, and returns its
    text or a `ModelReply`. It may be async.
    """

    def __init__(self, complete: Complete, name: str = "chat model") -> None:
        self._complete, self.name = complete, name

    def __call__(self, excerpts: list[str], task: str | None) -> Scored | Awaitable[Scored]:
        reply = self._complete(*prompt_for(excerpts, task))
        return _scored_later(reply) if isinstance(reply, Awaitable) else _scored(reply)


def _scored(reply: str | ModelReply) -> Scored:
    reply = reply if isinstance(reply, ModelReply) else ModelReply(reply)
    return Scored(scores_in(reply.text), reply.tokens_in, reply.tokens_out)


async def _scored_later(reply: Awaitable[str | ModelReply]) -> Scored:
    return _scored(await reply)


def endpoint_judge(endpoint: str, model: str, key_env: str | None = None) -> ChatJudge:
    """Raises InputError if the address or the key cannot be used. Nothing is sent yet."""
    from browsesafe_guard.detector.chat import Chat, ChatError  # httpx is slow to import

    chat = Chat(f"{model}@{endpoint}", key_env)
    takes_schema = True

    def complete(system: str, user: str) -> ModelReply:
        nonlocal takes_schema
        messages = [{"role": "system", "content": system}, {"role": "user", "content": user}]
        send = partial(chat.complete_within, _LONGEST_CALL, messages)
        try:
            try:
                reply = send(response_format=response_format(user)) if takes_schema else send()
            except ChatError as error:
                if error.status not in (400, 422) or not takes_schema:
                    raise
                reply, takes_schema = send(), False
        except ChatError as error:
            raise NoAnswer(error.problem) from None
        except InputError as error:
            raise NoAnswer(str(error)) from None
        if reply.refused:
            raise NoAnswer("the model refused")
        return ModelReply(reply.text, reply.tokens_in, reply.tokens_out)

    return ChatJudge(complete, chat.name)
