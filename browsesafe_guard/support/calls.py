"""Call a user's function, sync or async, from the thread that runs a scan."""

import asyncio
import contextvars
import functools
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")
_waiting_loop: contextvars.ContextVar[asyncio.AbstractEventLoop | None] = contextvars.ContextVar(
    "waiting_loop", default=None
)


async def in_thread(
    function: Callable[_Arguments, _Result], *args: _Arguments.args, **kwargs: _Arguments.kwargs
) -> _Result:
    """`asyncio.to_thread`, but an async function that the thread calls runs on this loop.

    An async client, such as an agent's model, works only on the loop that first used it.
    """
    token = _waiting_loop.set(asyncio.get_running_loop())
    try:
        return await asyncio.to_thread(function, *args, **kwargs)
    finally:
        _waiting_loop.reset(token)


def start_call(function: Callable[[], Any]) -> Future[Any]:
    """Its result, awaited if it is awaitable. The caller may give up on it, and cancel it."""
    result: Future[Any] = Future()

    def call() -> None:
        try:
            if inspect.isawaitable(value := function()):
                loop = _waiting_loop.get() or _own_loop(os.getpid())
                task = asyncio.run_coroutine_threadsafe(_awaited(value), loop)
                result.add_done_callback(lambda _: task.cancel())
                value = task.result()
            settle = functools.partial(result.set_result, value)
        except Exception as error:
            settle = functools.partial(result.set_exception, error)
        if result.set_running_or_notify_cancel():
            settle()

    # A daemon, so that a function that never returns cannot keep the program from ending.
    threading.Thread(target=contextvars.copy_context().run, args=(call,), daemon=True).start()
    return result


def call_now(function: Callable[..., Any], *arguments: object) -> Any:
    """For a caller that has no event loop of its own, and no deadline."""
    if inspect.isawaitable(value := function(*arguments)):
        return asyncio.run_coroutine_threadsafe(_awaited(value), _own_loop(os.getpid())).result()
    return value


async def _awaited(value: Awaitable[_Result]) -> _Result:
    return await value


@functools.cache
def _own_loop(process: int) -> asyncio.AbstractEventLoop:
    """One for each process, since a fork copies no thread."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
