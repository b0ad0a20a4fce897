"""The two models that read the page by a way of their own."""

from collections.abc import Awaitable, Callable
from typing import Any

from browser_use.llm.messages import BaseMessage, ContentPartTextParam, UserMessage
from browser_use.llm.views import ChatInvokeCompletion

from browsesafe_guard.toolcalls import Blocked, ResultChecker, in_thread
from browsesafe_guard_browser_use.v0.images import Images
from browsesafe_guard_browser_use.v0.queries import Queries


class _Wrapper:
    def __init__(self, model: Any) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_model"), name)


class Judge(_Wrapper):
    """It grades a run from results that are already checked, and from screenshots."""

    def __init__(self, model: Any, images: Images) -> None:
        super().__init__(model)
        self._images = images

    async def ainvoke(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> Any:
        for message in messages:
            await in_thread(self._images.check, message, None)
        return await self._model.ainvoke(messages, *args, **kwargs)


class Extractor(_Wrapper):
    """The `extract` action gives it the page as Markdown, after the agent's query."""

    def __init__(
        self,
        model: Any,
        new_checker: Callable[[], ResultChecker],
        queries: Queries,
        current_url: Callable[[], Awaitable[str]],
    ) -> None:
        super().__init__(model)
        self._new_checker, self._queries, self._current_url = new_checker, queries, current_url

    async def ainvoke(
        self, messages: list[BaseMessage], output_format: Any = None, **kwargs: Any
    ) -> Any:
        url, checker = await self._current_url(), self._new_checker()
        try:
            checked = [await in_thread(self._check, checker, m, url) for m in messages]
        except Blocked as notice:
            if output_format:
                raise  # the notice fits no schema; the agent gets it as the action's error
            return ChatInvokeCompletion(completion=str(notice), usage=None)
        checked += [UserMessage(content=warning) for warning in checker.warnings]
        return await self._model.ainvoke(checked, output_format, **kwargs)

    def _check(self, checker: ResultChecker, message: BaseMessage, url: str) -> BaseMessage:
        def check_text(text: str) -> str:
            return self._queries.check_around(text, lambda x: checker.text(x, url, "markdown"))

        if not isinstance(message, UserMessage):
            return message
        message = message.model_copy(deep=True)
        if isinstance(message.content, str):
            message.content = check_text(message.content)
            return message
        for part in message.content:
            if isinstance(part, ContentPartTextParam):
                part.text = check_text(part.text)
            else:
                part.image_url.url = checker.link(part.image_url.url, url)
        return message
