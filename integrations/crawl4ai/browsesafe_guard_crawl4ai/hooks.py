"""The two methods that every page passes: `arun_many` and deep crawls call them too."""

import asyncio
import copy
from contextvars import ContextVar
from typing import Any

from crawl4ai import LLMExtractionStrategy
from crawl4ai.models import CrawlResult, CrawlResultContainer

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import Blocked, ResultChecker
from browsesafe_guard_crawl4ai.results import blocked_result, check_result, origin

_CLIENT = "crawl4ai"
_checker_of_crawl: ContextVar[ResultChecker] = ContextVar("checker_of_crawl")


class _Stop(BaseException):
    """crawl4ai takes an Exception for a failed fetch, and tries other proxies and its fallback.

    Returning the notice as the page would put it in the cache, where it would outlast the policy.
    """


class Hooks:
    def __init__(self, crawler: Any, guard: Guard) -> None:
        self._guard = guard
        self._arun, self._aprocess_html = crawler.arun, crawler.aprocess_html

    async def arun(self, url: str, config: Any = None, **kwargs: Any) -> Any:
        checker = ResultChecker(self._guard.session(_CLIENT))
        token = _checker_of_crawl.set(checker)
        proxies = config and config.proxy_config
        try:
            returned = await self._arun(url, config=config, **kwargs)
        except _Stop as notice:
            if config:
                config.proxy_config = proxies  # crawl4ai narrows it for the time of each attempt
            return CrawlResultContainer(blocked_result(url, str(notice)))
        finally:
            _checker_of_crawl.reset(token)
        if isinstance(returned, CrawlResult):
            return await asyncio.to_thread(check_result, checker, returned)
        if isinstance(returned, CrawlResultContainer):
            checked = [await asyncio.to_thread(check_result, checker, one) for one in returned]
            return CrawlResultContainer(checked)
        return returned  # a deep crawl's list or stream, of results that came through here

    async def aprocess_html(
        self, url: str, html: str, extracted_content: Any, config: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """Content filters, table extraction and extraction strategies may each call a model."""
        checker = _checker_of_crawl.get(None) or ResultChecker(self._guard.session(_CLIENT))
        page_url = origin(url, kwargs.get("redirected_url"))
        try:
            html = await asyncio.to_thread(checker.text, html, page_url, "html")
            if isinstance(config.extraction_strategy, LLMExtractionStrategy):
                config = copy.copy(config)
                config.extraction_strategy = _Extraction(
                    config.extraction_strategy, checker, page_url
                )
            return await self._aprocess_html(url, html, extracted_content, config, *args, **kwargs)
        except Blocked as notice:
            if _checker_of_crawl.get(None) is None:
                return blocked_result(url, str(notice))
            raise _Stop(str(notice)) from None


class _Extraction:
    """Selectors and filters can join words that lay apart in the HTML, so check the input too."""

    def __init__(self, strategy: Any, checker: ResultChecker, url: str | None) -> None:
        self._strategy, self._checker, self._url = strategy, checker, url
        self.input_format = strategy.input_format

    async def arun(self, url: str, sections: list[str]) -> Any:
        text = "\n\n".join(sections)
        view = "html" if self.input_format.endswith("html") else "markdown"
        checked = await asyncio.to_thread(self._checker.text, text, self._url, view)
        return await self._strategy.arun(url, sections if checked == text else [checked])
