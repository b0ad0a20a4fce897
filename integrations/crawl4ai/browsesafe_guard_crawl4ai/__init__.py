"""Check what a crawl4ai crawler fetches, and where it is sent."""

from crawl4ai import AsyncWebCrawler, LLMConfig

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import default_guard
from browsesafe_guard_crawl4ai.hooks import Hooks
from browsesafe_guard_crawl4ai.opinion import Sessions

__all__ = ["protect"]


def protect(
    crawler: AsyncWebCrawler,
    guard: Guard | None = None,
    *,
    second_opinion: bool | LLMConfig = False,
    task: str | None = None,
) -> None:
    """Check each page before `crawler` gives it to a model, and each result that it returns.

    `second_opinion` is True to ask the model of a crawl's extraction strategy or content filter
    about doubtful text, or another model to ask. `task` stands in for their instruction.
    """
    if not isinstance(crawler, AsyncWebCrawler):
        raise TypeError(f"protect takes an AsyncWebCrawler, not {type(crawler).__name__}")
    if not isinstance(second_opinion, bool | LLMConfig):
        raise TypeError("second_opinion is True or an LLMConfig; give a function to the Guard")
    if isinstance(getattr(crawler.arun, "__self__", None), Hooks):
        raise ValueError("this crawler is already protected")
    session = (guard or default_guard()).session("crawl4ai")
    hooks = Hooks(crawler, Sessions(session, second_opinion, task))
    crawler.arun, crawler.aprocess_html = hooks.arun, hooks.aprocess_html
    crawler.aseed_urls = hooks.aseed_urls
