"""Check each field of a result that a page can write. It may be from the cache, or a fallback."""

from typing import Any

from crawl4ai.models import CrawlResult, MarkdownGenerationResult

from browsesafe_guard.toolcalls import Blocked, ResultChecker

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
    try:
        _check_texts(checker, result, _PAGE_VIEWS, url)
        if isinstance(result._markdown, str):  # as the cache may hold it
            result.markdown = checker.text(result._markdown, url, "markdown")
        elif result._markdown:
            _check_texts(checker, result._markdown, _MARKDOWN_VIEWS, url)
        # The attribute is hidden by a property, but `model_dump` and `repr` show the field.
        if isinstance(fit_html := vars(result).get("fit_html"), str):
            vars(result)["fit_html"] = checker.text(fit_html, url, "html")
        data = [getattr(result, name) for name in _DATA_FIELDS]
        for name, value in zip(_DATA_FIELDS, checker.json(data, url), strict=True):
            setattr(result, name, value)
    except Blocked as notice:
        return blocked_result(result.url, str(notice))
    if result.url.startswith("raw:") and result.html not in result.url:
        result.url = "raw:"
    _check_captures(checker, result, url)
    return result


def _check_texts(
    checker: ResultChecker, owner: Any, views: dict[str, Any], url: str | None
) -> None:
    for name, view in views.items():
        if text := getattr(owner, name):
            setattr(owner, name, checker.text(text, url, view))


def _check_captures(checker: ResultChecker, result: CrawlResult, url: str | None) -> None:
    """A capture that is refused does not cost the text, which was read."""
    for name in ("screenshot", "pdf", "mhtml"):
        if not (capture := getattr(result, name)):
            continue
        try:
            if name == "screenshot":
                result.screenshot = checker.base64(capture, "image/png", url)
            else:
                checker.unread(f"a page's {name.upper()} is not read", url)
        except Blocked as notice:
            setattr(result, name, None)
            result.error_message = f"{result.error_message or ''}\n{name}: {notice}".lstrip()
