"""End the scan of what a client no longer waits for."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

from mitmproxy import http

Result = TypeVar("Result")

_gone: WeakSet[http.HTTPFlow] = WeakSet()
_scanning: WeakKeyDictionary[http.HTTPFlow, asyncio.Task[Any] | None] = WeakKeyDictionary()


class ClientGone(Exception):
    pass


async def while_wanted(flow: http.HTTPFlow, scan: Callable[[], Awaitable[Result]]) -> Result:
    """Raises ClientGone. A flow has one scan at a time."""
    if flow in _gone:
        raise ClientGone
    _scanning[flow] = asyncio.current_task()
    try:
        return await scan()
    except asyncio.CancelledError:
        if flow in _gone:
            raise ClientGone from None
        raise
    finally:
        del _scanning[flow]


def note_gone(flow: http.HTTPFlow) -> None:
    if flow not in _gone:
        _gone.add(flow)
        if task := _scanning.get(flow):
            task.cancel()
