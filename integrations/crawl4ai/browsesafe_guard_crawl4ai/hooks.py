"""The methods that every page passes: `arun_many` and deep crawls call them too."""

import copy
from contextvars import ContextVar
from typing import Any

from crawl4ai import LLMContentFilter, LLMExtractionStrategy
from crawl4ai.models import CrawlResult, CrawlResultContainer

from browsesafe_guard.toolcalls import Blocked, ResultChecker, ToolCall, in_thread
from browsesafe_guard_crawl4ai.opinion import Sessions
from browsesafe_guard_crawl4ai.results import blocked_result, check_result, check_seeds, origin

_TOOL = "arun"
_checker_of_crawl: ContextVar[ResultChecker] = ContextVar("checker_of_crawl")


class _Stop(BaseException):
    """crawl4ai takes an Exception for a failed fetch, and tries other proxies and its fallback.

    Returning the notice as the page would put it in the cache, where it would outlast the policy.
    """


class Hooks:
    def __init__(self, crawler: Any, sessions: Sessions) -> None:
        self._sessions, self._aseed_urls = sessions, crawler.aseed_urls
        self._arun, self._aprocess_html = crawler.arun, crawler.aprocess_html

    async def arun(self, url: str, config: Any = None, **kwargs: Any) -> Any:
        session = self._sessions.for_crawl(config)
        # A script may fill in a form, but whatever it sends is first given to the page at `url`.
        arguments = {"url": origin(url, None), "script": getattr(config, "js_code", None)}
        try:
            await in_thread(ToolCall(session, _TOOL, arguments).check_arguments)
        except Blocked as notice:
            return CrawlResultContainer(blocked_result(url, str(notice)))
        checker = ResultChecker(session.for_tool(_TOOL))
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
            return await in_thread(check_result, checker, returned)
        if isinstance(returned, CrawlResultContainer):
            checked = [await in_thread(check_result, checker, one) for one in returned]
            return CrawlResultContainer(checked)
        return returned  # a deep crawl's list or stream, of results that came through here

    async def aprocess_html(
        self, url: str, html: str, extracted_content: Any, config: Any, *args: Any, **kwargs: Any
    ) -> Any:
        """Content filters, table extraction and extraction strategies may each call a model."""
        checker = _checker_of_crawl.get(None) or ResultChecker(self._sessions.for_crawl(config))
        page_url = origin(url, kwargs.get("redirected_url"))
        try:
            html = await in_thread(checker.text, html, page_url, "html")
            config = _with_checked_models(config, checker, page_url)
            return await self._aprocess_html(url, html, extracted_content, config, *args, **kwargs)
        except Blocked as notice:
            if _checker_of_crawl.get(None) is None:
                return blocked_result(url, str(notice))
            raise _Stop(str(notice)) from None

    async def aseed_urls(self, *args: Any, **kwargs: Any) -> Any:
        checker = ResultChecker(self._sessions.for_crawl(None))
        return await in_thread(check_seeds, checker, await self._aseed_urls(*args, **kwargs))


def _with_checked_models(config: Any, checker: ResultChecker, url: str | None) -> Any:
    config, generator = copy.copy(config), config.markdown_generator
    if isinstance(config.extraction_strategy, LLMExtractionStrategy):
        config.extraction_strategy = _Extraction(config.extraction_strategy, checker, url)
    if isinstance(getattr(generator, "content_filter", None), LLMContentFilter):
        config.markdown_generator = _Generator(generator, checker, url)
    return config


class _Generator:
    """A scraper need not work from the HTML that was checked. That for PDFs fetches the file."""

    def __init__(self, generator: Any, checker: ResultChecker, url: str | None) -> None:
        self._generator, self._checker, self._url = generator, checker, url
        self.content_source = generator.content_source

    def generate_markdown(self, input_html: str, **options: Any) -> Any:
        checked = self._checker.text(input_html, self._url, "html")
        return self._generator.generate_markdown(input_html=checked, **options)


class _Extraction:
    """Selectors and filters can join words that lay apart in the HTML, so check the input too."""

    def __init__(self, strategy: Any, checker: ResultChecker, url: str | None) -> None:
        self._strategy, self._checker, self._url = strategy, checker, url
        self.input_format = strategy.input_format

    async def arun(self, url: str, sections: list[str]) -> Any:
        text = "\n\n".join(sections)
        view = "html" if self.input_format.endswith("html") else "markdown"
        checked = await in_thread(self._checker.text, text, self._url, view)
        return await self._strategy.arun(url, sections if checked == text else [checked])
