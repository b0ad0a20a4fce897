"""Follow a live page's withheld records, so that no read of a part of the page gives them away."""

import asyncio
import functools
import re
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.engine.withheld import WithheldRecords, withheld_records
from browsesafe_guard.playwright.checker import Checker
from browsesafe_guard.playwright.either_api import is_async, resolved, ungated
from browsesafe_guard.playwright.scope import owner_of

# The page could lie about this, but every read is also checked for what it holds.
_COUNT_CHANGES = r"""() => {
  let count = 0, isChanged = true;
  const isNews = node => node.nodeType != 3 || /\p{L}/u.test(node.data);  // a clock is none
  const added = change => change.type == "childList" ? [...change.addedNodes] : [change.target];
  const observer = new MutationObserver(all => { isChanged ||= all.flatMap(added).some(isNews) });
  const watch = root => {
    observer.observe(root, {subtree: true, childList: true, characterData: true});
    for (const {shadowRoot} of root.querySelectorAll("*")) if (shadowRoot) watch(shadowRoot);
  };
  return () => {
    if (isChanged) { watch(document); count++; isChanged = false }
    return count;
  };
}"""
_INTO_FRAME = re.compile(r"enter-frame|aria-ref=f")


@dataclass
class _Watch:
    """One frame. It is scanned again only after its text, the policy or the guard has changed."""

    counter: Any = None
    scanned: tuple[object, ...] = ()
    records: WithheldRecords | None = None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


async def withheld_in(checker: Checker, frame: Any) -> WithheldRecords | None:
    watch: _Watch = vars(frame).setdefault("_browsesafe_guard_watch", _Watch())
    async with watch.lock if is_async(frame) else nullcontext():
        with suppress(Error):  # it has gone or is navigating, so the read was of its last page
            session = checker.session
            state = await _changes(watch, frame), checker.guard, session.policy, session.task
            if state != watch.scanned:
                page = await resolved(ungated(frame, "content")(include_shadow=True))
                is_suspected = checker.has_findings and checker.guard.second_opinion is not None
                scan = functools.partial(withheld_records, is_suspected=is_suspected)
                watch.records = await checker.work(scan, session, page, ungated(frame, "url"))
                watch.scanned = state
    return watch.records


def known_withheld(frame: Any) -> WithheldRecords | None:
    """As the last read found them. It does not wait for a page that may not answer."""
    watch: _Watch = vars(frame).get("_browsesafe_guard_watch") or _Watch()
    return watch.records


async def _changes(watch: _Watch, frame: Any) -> object:
    """Something that equals the last answer only if no text has been added since."""
    for is_new in (False, True):
        with suppress(Error):
            if is_new:
                watch.counter = await resolved(ungated(frame, "evaluate_handle")(_COUNT_CHANGES))
            if watch.counter is not None:
                count = await resolved(ungated(watch.counter, "evaluate")("count => count()"))
                return watch.counter, count
    return object()  # the page has broken what Playwright needs to run scripts


def nearest_frame(source: Any) -> Any:
    """None for what is no part of a page, such as a cookie or a response."""
    kinds = ("Page", "Frame", "Locator", "ElementHandle", "JSHandle", "CDPSession")
    if not type(source).__name__.startswith(kinds):  # so are their assertions
        return None
    page = owner_of(source, "Page")
    return owner_of(source, "Frame") or (page and ungated(page, "main_frame"))


async def frame_read(source: Any) -> Any:
    """The frame in which a read ends, which a locator may enter from another."""
    if _INTO_FRAME.search(selector_of(source)):
        with suppress(Error):
            for element in await resolved(ungated(source.first, "element_handles")()):
                frame = await resolved(ungated(element, "owner_frame")())
                await resolved(ungated(element, "dispose")())
                return frame
    return nearest_frame(source)


def selector_of(source: Any) -> str:
    return getattr(source._impl_obj, "_selector", "")
