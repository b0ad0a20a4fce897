"""A guard at work on one target: where its scans run, and who hears of them."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from browsesafe_guard.conclusion import Decided
from browsesafe_guard.events import logger
from browsesafe_guard.guard import Guard
from browsesafe_guard.playwright.either_api import is_async, resolved, run_now
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import Verdict

Result = TypeVar("Result")


@dataclass(eq=False)
class Checker:
    target: Any
    guard: Guard
    on_verdict: Callable[[Verdict[Any]], object] | None
    loads: deque[tuple[str, Verdict[Any] | None]] = field(default_factory=lambda: deque(maxlen=256))
    """The URLs that the load hook checked last, with the verdict if it blocked them."""
    last_event: asyncio.Future[None] | None = None
    """Done once every event so far has been checked and handed to its handler."""
    _tasks: set[asyncio.Future[Any]] = field(default_factory=set)

    async def work(self, scan: Callable[[], Result]) -> Result:
        return await asyncio.to_thread(scan) if is_async(self.target) else scan()

    async def check(
        self, content: Any, view: str | None, url: str | None, content_type: str | None = None
    ) -> Verdict[Any]:
        origin = Origin(url, content_type=content_type)
        return await self.report(await self.work(lambda: self.guard._decide(content, view, origin)))

    async def report(self, decided: Decided) -> Verdict[Any]:
        self.guard._record(decided)
        if self.on_verdict is not None:
            try:
                await resolved(self.on_verdict(decided.verdict))
            except Exception:  # an observer's fault must not undo a decision
                logger().exception("on_verdict failed", id=decided.verdict.id)
        return decided.verdict

    def report_if_flagged(self, decided: Decided | None) -> None:
        """For properties, events and errors, whose clean verdicts would drown all others."""
        if decided is None or (decided.verdict.would == "allow" and not decided.verdict.unscanned):
            return
        if is_async(self.target) and _is_loop_running():
            self.in_background(self.report(decided))
        else:
            run_now(self.report(decided))

    def in_background(self, work: Awaitable[Result]) -> asyncio.Future[Result]:
        task = asyncio.ensure_future(work)
        self._tasks.add(task)  # the loop itself holds only a weak reference
        task.add_done_callback(self._tasks.discard)
        return task

    async def events_delivered(self) -> None:
        if self.last_event is not None and not self.last_event.done():
            await asyncio.shield(self.last_event)


def _is_loop_running() -> bool:
    try:
        return asyncio.get_running_loop().is_running()
    except RuntimeError:
        return False
