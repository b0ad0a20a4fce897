"""Check what tools add to the conversation with `ctx.enqueue`.

In the history it looks like the user's own words, so it is noted at the moment when it is added.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import anyio
from pydantic_ai import RunContext

from browsesafe_guard.toolcalls import ToolCall, in_thread
from browsesafe_guard_pydantic_ai.content import check_message

running_call: ContextVar[ToolCall | None] = ContextVar("running_call", default=None)
"""The threads and tasks that a tool starts inherit it."""


class Enqueued:
    def __init__(self) -> None:
        self.checked: list[Any] = []
        self._unchecked: deque[tuple[ToolCall, Any]] = deque()
        self._seen: set[str] = set()
        self._checking = anyio.Lock()

    @contextmanager
    def watching(self, ctx: RunContext[Any]) -> Iterator[None]:
        queue: Any = ctx.pending_messages
        # An agent that runs inside another's tool is steered by its own program, not by that tool.
        outer = running_call.get()

        def note() -> None:
            call = running_call.get()
            for pending in list(queue):
                if pending.enqueue_id not in self._seen and call not in (None, outer):
                    parts = (part for message in pending.messages for part in message.parts)
                    self._unchecked += [(call, part) for part in parts if hasattr(part, "content")]
                self._seen.add(pending.enqueue_id)

        with queue.watch_append(note):
            yield

    async def check(self) -> None:
        """Changes each part in place, since it may already have moved into the history."""
        async with self._checking:
            while self._unchecked:
                call, part = self._unchecked[0]
                part.content = await in_thread(check_message, call, part.content)
                self.checked.append(part.content)
                self._unchecked.popleft()
