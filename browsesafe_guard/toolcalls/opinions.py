"""Let an agent's own model give the second opinion."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from browsesafe_guard import ChatJudge, ModelReply, SecondOpinion, Session
from browsesafe_guard.support.cache import Cache, digest

_MODELS = 16


class ModelOpinions:
    """One second opinion for each of a framework's models, so that its cache outlasts a run.

    `choice` is an integration's `second_opinion` argument: True for the agent's own model, another
    model, or False for whatever the guard has. `complete(model, system, user)` calls a model.
    """

    def __init__(
        self,
        choice: Any,
        complete: Callable[[Any, str, str], ModelReply | Awaitable[ModelReply]],
        name_of: Callable[[Any], str],
    ) -> None:
        self._choice, self._complete, self._name_of = choice, complete, name_of
        self._opinions: Cache[SecondOpinion] = Cache(_MODELS)

    def session_for(self, session: Session, own_model: Any, task: str | None) -> Session:
        """`session`, with the user's task and the chosen model."""
        session = session.with_task(task)
        model = own_model if self._choice is True else self._choice
        if model is None or model is False:
            return session
        key = digest(str(id(model)))  # the entry keeps the model alive, so its id stays its own
        if (opinion := self._opinions.get(key)) is None:
            judge = ChatJudge(partial(self._complete, model), self._name_of(model))
            self._opinions.put(key, opinion := SecondOpinion(judge))
        return session.with_second_opinion(opinion)
