"""Turn saved HTML into the other views that an agent may read of it."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import turbohtml
from playwright.sync_api import Error, sync_playwright

from browsesafe_guard.support.chromium import launch_offline

_TIMEOUT_MS = 10_000


def rendered_views(pages: Mapping[str, str], cache: Path) -> Iterator[dict[str, str]]:
    """Each page's views. A page that Chromium cannot render has HTML and Markdown only."""
    cache.mkdir(parents=True, exist_ok=True)
    files = {page_id: cache / f"{page_id.encode().hex()}.json" for page_id in pages}
    missing = {file: pages[page_id] for page_id, file in files.items() if not file.exists()}
    if missing:
        _render(missing)
    for page_id, html in pages.items():
        yield static_views(html) | json.loads(files[page_id].read_bytes())


def static_views(html: str) -> dict[str, str]:
    return {"html": html, "markdown": turbohtml.parse(html).to_markdown()}


def _render(pages: Mapping[Path, str]) -> None:
    with sync_playwright() as playwright:
        context = launch_offline(playwright).new_context(java_script_enabled=False, offline=True)
        context.set_default_timeout(_TIMEOUT_MS)
        page = context.new_page()
        for file, html in pages.items():
            try:
                page.set_content(html, wait_until="domcontentloaded")
                body = page.locator("body").first
                views = {"accessibility": body.aria_snapshot(), "text": body.inner_text()}
            except Error:
                views = {}
                page.close()
                page = context.new_page()
            file.write_text(json.dumps(views))
