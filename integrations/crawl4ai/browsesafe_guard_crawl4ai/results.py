"""Check each field of a result that a page can write. It may be from the cache, or a fallback."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from crawl4ai.models import CrawlResult, MarkdownGenerationResult

from browsesafe_guard.toolcalls import REMOVED, Blocked, ResultChecker

WARNING_KEY = "browsesafe_guard_warning"
_PAGE_VIEWS = {"html": "html", "cleaned_html": "html", "extracted_content": None}
_MARKDOWN_VIEWS = {
    "raw_markdown": "markdown",
    "markdown_with_citations": "markdown",
    "references_markdown": "markdown",
    "fit_markdown": "markdown",
    "fit_html": "html",
}
_DATA_FIELDS = (
    "metadata",
    "links",
    "media",
    "tables",
    "js_execution_result",
    "console_messages",
    "network_requests",
    "response_headers",
    "redirected_url",
    "downloaded_files",
    "error_message",
    "crawl_stats",
)


def origin(url: str, redirected_url: str | None) -> str | None:
    return None if url.startswith("raw:") else redirected_url or url


def blocked_result(url: str, notice: str) -> CrawlResult:
    markdown = MarkdownGenerationResult(
        raw_markdown=notice,
        markdown_with_citations=notice,
        references_markdown="",
        fit_markdown=notice,
    )
    return CrawlResult(
        url="raw:" if url.startswith("raw:") else url,  # such a URL is the page itself
        html=notice,
        cleaned_html=notice,
        markdown=markdown,
        metadata={},
        success=False,
        error_message=notice,
    )


def check_result(checker: ResultChecker, result: CrawlResult) -> CrawlResult:
    url = origin(result.url, result.redirected_url)
    _check_downloads(checker, result, url)  # first, since they stay on disk if the page is blocked
    try:
        _check_texts(checker, result, _PAGE_VIEWS, url)
        if isinstance(result._markdown, str):  # as the cache may hold it
            result.markdown = checker.text(result._markdown, url, "markdown")
        elif result._markdown:
            _check_texts(checker, result._markdown, _MARKDOWN_VIEWS, url)
        # The attribute is hidden by a property, but `model_dump` and `repr` show the field.
        if isinstance(fit_html := vars(result).get("fit_html"), str):
            vars(result)["fit_html"] = checker.text(fit_html, url, "html")
        data = {name: value for name in _DATA_FIELDS if (value := getattr(result, name))}
        for name, value in zip(data, checker.json(data, url).values(), strict=True):
            setattr(result, name, value)
    except Blocked as notice:
        return blocked_result(result.url, str(notice))
    if result.url.startswith("raw:") and result.html not in result.url:
        result.url = "raw:"
    _check_captures(checker, result, url)
    if checker.warnings:
        result.metadata = (result.metadata or {}) | {WARNING_KEY: "\n".join(checker.warnings)}
    return result


def check_seeds(checker: ResultChecker, seeds: Any) -> Any:
    """A list of URLs with what their pages' heads say, or such a list for each domain."""
    if isinstance(seeds, dict):
        return {domain: check_seeds(checker, found) for domain, found in seeds.items()}
    return [_check_seed(checker.fresh(), seed) for seed in seeds]


def _check_seed(checker: ResultChecker, seed: str | dict[str, Any]) -> Any:
    try:
        checked = checker.json(seed, seed if isinstance(seed, str) else seed.get("url"))
    except Blocked as notice:
        withheld = {"url": REMOVED, "status": "not_valid", "head_data": {}, "error": str(notice)}
        return REMOVED if isinstance(seed, str) else withheld
    has_warning = checker.warnings and isinstance(checked, dict)
    return checked | {WARNING_KEY: checker.warnings[0]} if has_warning else checked


def _check_texts(
    checker: ResultChecker, owner: Any, views: dict[str, Any], url: str | None
) -> None:
    for name, view in views.items():
        if text := getattr(owner, name):
            setattr(owner, name, checker.text(text, url, view))


def _check_captures(checker: ResultChecker, result: CrawlResult, url: str | None) -> None:
    """A capture that is refused does not cost the text, which was read."""
    checks: dict[str, Callable[[Any], Any]] = {
        "screenshot": lambda image: checker.base64(image, "image/png", url),
        "pdf": lambda data: checker.file(data, "application/pdf", url),
        "mhtml": lambda text: checker.file(text.encode(), "multipart/related", url).decode(),
    }
    for name, check in checks.items():
        try:
            setattr(result, name, getattr(result, name) and check(getattr(result, name)))
        except Blocked as notice:
            setattr(result, name, None)
            _tell(result, name, notice)


def _check_downloads(checker: ResultChecker, result: CrawlResult, url: str | None) -> None:
    for path in map(Path, result.downloaded_files or ()):
        try:
            if path.is_file():  # a result from the cache may have outlived its files
                checker.saved(path, url)
        except Blocked as notice:
            _tell(result, "download", notice)


def _tell(result: CrawlResult, part: str, notice: Blocked) -> None:
    result.error_message = f"{result.error_message or ''}\n{part}: {notice}".lstrip()
