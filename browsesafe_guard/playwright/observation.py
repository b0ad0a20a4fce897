"""A whole page in one view, with its frames and open shadow roots."""

import html
from contextlib import suppress
from typing import Any

import turbohtml
from playwright.sync_api import Error

from browsesafe_guard import Verdict
from browsesafe_guard.errors import InputError
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import ungated
from browsesafe_guard.playwright.reading.page_text import check_screenshot
from browsesafe_guard.playwright.reading.wrappers import with_checked_errors
from browsesafe_guard.playwright.scope import url_of, url_since

OBSERVED_VIEWS = ("html", "markdown", "accessibility", "screenshot")


def observed_view(view: str) -> str:
    if view.lower() not in OBSERVED_VIEWS:
        raise InputError(f"a page has no view {view!r}: use one of {', '.join(OBSERVED_VIEWS)}")
    return view.lower()


async def observe_page(checker: Checker, page: Any, view: str, full_page: bool) -> Verdict[Any]:
    view, first_url = observed_view(view), url_of(page)

    async def read(source: Any, method: str, **options: Any) -> Any:
        call = ungated(source, method)
        return await with_checked_errors(checker, page, lambda: call(**options))

    if view == "screenshot":
        options = {"full_page": full_page, "caret": "initial"}  # hiding the caret edits styles
        image = await read(page, "screenshot", **options)
        return await check_screenshot(checker, page, image, options)
    if view == "accessibility":
        # Any other mode leaves out frames, and makes the agent's element refs invalid.
        tree = await read(page, "aria_snapshot", mode="ai")
        return await checker.check(tree, view, url_since(page, first_url))
    documents = [await read(page, "content", include_shadow=True)]
    for frame in page.frames:
        # A lazy frame that has not begun to load has no URL, and would never answer.
        if frame.parent_frame is not None and ungated(frame, "url"):
            with suppress(Error):  # it has gone, or is between two documents
                documents.append(await read(frame, "content", include_shadow=True))
    url = url_since(page, first_url)
    content, frames = await checker.work(_joined, documents, view)
    return await checker.check(content, view, url, frames=frames)


def _joined(documents: list[str], view: str) -> tuple[str, list[tuple[int, int]]]:
    """The page, then each frame that has content; and where those frames lie."""
    if view == "markdown":
        page, *frames = map(_markdown, documents)
        opening, closing, tail = "\n\n---\n\nFrame {}:\n\n", "", ""
    else:
        page, *frames = documents[0], *map(_body, documents[1:])
        end = page.rfind("</body>")
        page, tail = (page[:end], page[end:]) if end >= 0 else (page, "")
        opening, closing = '<section data-frame="{}">', "</section>"
    parts, spans, length = [page], [], len(page)
    for number, frame in enumerate(filter(str.strip, frames), 1):
        parts += [opening.format(number), frame, closing]
        start = length + len(parts[-3])
        spans.append((start, start + len(frame)))
        length = start + len(frame) + len(closing)
    return "".join([*parts, tail]), spans


def _body(document: str) -> str:
    tree = turbohtml.parse(document, allow_declarative_shadow_roots=False)
    body = tree.select_one("body")
    return html.escape(tree.text) if body is None else body.inner_html


def _markdown(document: str) -> str:
    tree = turbohtml.parse(document)
    # The converter does not look into shadow roots, so each takes the place of its host's content.
    waiting = list(tree.select("*"))
    while waiting:
        host = waiting.pop()
        if (root := host.shadow_root) is None:
            continue
        waiting += root.select("*")
        slotted = [(slot, slot.assigned_nodes()) for slot in root.select("slot")]
        host.clear()
        for slot, nodes in slotted:
            if nodes:
                slot.clear()
                slot.extend(nodes)
        host.extend(list(root.children))
    return tree.to_markdown()
