"""The two models that read the page by a way of their own."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from browser_use.llm.messages import BaseMessage, ContentPartTextParam, UserMessage
from browser_use.llm.views import ChatInvokeCompletion

from browsesafe_guard.toolcalls import Blocked, ResultChecker
from browsesafe_guard_browser_use.images import Images
from browsesafe_guard_browser_use.queries import Queries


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
            await asyncio.to_thread(self._images.check, message, None)
        return await self._model.ainvoke(messages, *args, **kwargs)


class Extractor(_Wrapper):
    """The `extract` action gives it the page as Markdown, after the agent's query."""

    def __init__(
        self,
        model: Any,
        checker: ResultChecker,
        queries: Queries,
        current_url: Callable[[], Awaitable[str]],
    ) -> None:
        super().__init__(model)
        self._checker, self._queries, self._current_url = checker, queries, current_url

    async def ainvoke(
        self, messages: list[BaseMessage], output_format: Any = None, **kwargs: Any
    ) -> Any:
        url = await self._current_url()
        try:
            checked = [await asyncio.to_thread(self._check, message, url) for message in messages]
        except Blocked as notice:
            if output_format:
                raise  # the notice fits no schema; the agent gets it as the action's error
            return ChatInvokeCompletion(completion=str(notice), usage=None)
        return await self._model.ainvoke(checked, output_format, **kwargs)

    def _check(self, message: BaseMessage, url: str) -> BaseMessage:
        if not isinstance(message, UserMessage):
            return message
        message = message.model_copy(deep=True)
        if isinstance(message.content, str):
            message.content = self._check_text(message.content, url)
            return message
        for part in message.content:
            if isinstance(part, ContentPartTextParam):
                part.text = self._check_text(part.text, url)
            else:
                part.image_url.url = self._checker.link(part.image_url.url, url)
        return message

    def _check_text(self, text: str, url: str) -> str:
        return self._queries.check_around(text, lambda x: self._checker.text(x, url, "markdown"))
