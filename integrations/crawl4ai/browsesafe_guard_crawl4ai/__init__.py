"""Check what a crawl4ai crawler fetches."""

from crawl4ai import AsyncWebCrawler

from browsesafe_guard import Guard
from browsesafe_guard.toolcalls import default_guard
from browsesafe_guard_crawl4ai.hooks import Hooks

__all__ = ["protect"]


def protect(crawler: AsyncWebCrawler, guard: Guard | None = None) -> None:
    """Check each page before `crawler` gives it to a model, and each result that it returns."""
    if not isinstance(crawler, AsyncWebCrawler):
        raise TypeError(f"protect takes an AsyncWebCrawler, not {type(crawler).__name__}")
    if isinstance(getattr(crawler.arun, "__self__", None), Hooks):
        raise ValueError("this crawler is already protected")
    hooks = Hooks(crawler, guard or default_guard())
    crawler.arun, crawler.aprocess_html = hooks.arun, hooks.aprocess_html
