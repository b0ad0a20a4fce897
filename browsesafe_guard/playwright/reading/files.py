"""Calls that hand over a file. It reaches its path only after it has been checked."""

import functools
import mimetypes
import shutil
import tempfile
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from browsesafe_guard import Channel, Verdict
from browsesafe_guard.playwright.checker import VALUES, Checker
from browsesafe_guard.playwright.either_api import resolved, ungated
from browsesafe_guard.playwright.reading.calls import Gate, GatedCall, readable
from browsesafe_guard.playwright.reading.reads import any_value
from browsesafe_guard.playwright.reading.screenshots import check_screenshot
from browsesafe_guard.playwright.reading.values import check_value
from browsesafe_guard.playwright.scope import url_of

_blocked_downloads: WeakKeyDictionary[object, Verdict[Any]] = WeakKeyDictionary()
_trace_paths: WeakKeyDictionary[object, str | Path | None] = WeakKeyDictionary()


async def _screenshot(call: GatedCall) -> Any:
    image, _ = await _made_aside(call)
    verdict = await check_screenshot(call.checker, call.source, image, call.options)
    return await _saved(call.checker, readable(verdict), call.options.get("path"))


async def _pdf(call: GatedCall) -> Any:
    (data, _), url = await _made_aside(call), url_of(call.source)
    verdict = await call.checker.check(data, None, url, content_type="application/pdf")
    return await _saved(call.checker, readable(verdict), call.options.get("path"))


async def _storage_state(call: GatedCall) -> Any:
    """The file is for loading into a browser again, so it must not get a mark."""
    if not call.options.get("path"):
        return await any_value(call)
    state, file = await _made_aside(call)
    session = call.checker.session.through(Channel("neither"))
    checked = await call.checker.work(check_value, session, state, None)
    if checked.verdict is not None:
        readable(await call.checker.report(checked.verdict))
    await _saved(call.checker, file, call.options["path"])
    return state


async def _start_tracing(call: GatedCall) -> Any:
    _trace_paths[call.source] = call.options.get("path")
    return await call.make(path=None)


async def _stop_tracing(call: GatedCall) -> Any:
    return await _saved(call.checker, await any_value(call), _trace_paths.pop(call.source, None))


async def _made_aside(call: GatedCall) -> tuple[Any, bytes]:
    """The call's value, and the file that it would have written."""
    if not (path := call.options.get("path")):
        return await call.make(), b""
    with tempfile.TemporaryDirectory() as folder:
        aside = Path(folder, Path(path).name)  # Playwright chooses the format by the name
        return await call.make(path=aside), aside.read_bytes()


async def _saved(checker: Checker, data: bytes, path: str | Path | None) -> bytes:
    if path:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        await checker.work(Path(path).write_bytes, data)
    return data


async def _download_path(call: GatedCall) -> Path:
    _raise_if_blocked(call.source)
    path: Path = await call.make()
    await _check_download(call.checker, call.source, path)
    return path


async def _download_save_as(call: GatedCall) -> None:
    _raise_if_blocked(call.source)
    destination = Path(call.arguments()["path"])
    with tempfile.TemporaryDirectory() as folder:
        aside = Path(folder, "download")
        await call.checked(functools.partial(ungated(call.source, "save_as"), aside))
        await _check_download(call.checker, call.source, aside)
        destination.parent.mkdir(parents=True, exist_ok=True)
        await call.checker.work(shutil.copyfile, aside, destination)


def _raise_if_blocked(download: Any) -> None:
    if (verdict := _blocked_downloads.get(download)) is not None:
        readable(verdict)


async def _check_download(checker: Checker, download: Any, file: Path) -> None:
    """Leaves the file as the agent may have it."""
    url = ungated(download, "url").removeprefix("blob:")
    # Playwright does not show the response's label, and the name decides what opens the file.
    label, _ = mimetypes.guess_type(ungated(download, "suggested_filename"))
    session = checker.session.through(VALUES)

    def check() -> Verdict[bytes]:
        with file.open("rb") as opened:  # one byte past the limit is enough to be refused
            data = opened.read(session.policy.limits.max_bytes + 1)
        verdict = session.check(data, None, url, content_type=label)
        if verdict.action == "redact" and isinstance(verdict.content, bytes):
            file.write_bytes(verdict.content)
        return verdict

    verdict = await checker.report(await checker.work(check))
    if verdict.action == "block":
        _blocked_downloads[download] = verdict
        await resolved(ungated(download, "delete")())  # it may lie in a `downloads_path`
        readable(verdict)


GATES: dict[str, Gate] = {
    **{f"{owner}.screenshot": _screenshot for owner in ("Page", "Locator", "ElementHandle")},
    "Page.pdf": _pdf,
    "BrowserContext.storage_state": _storage_state,
    "APIRequestContext.storage_state": _storage_state,
    "Browser.start_tracing": _start_tracing,
    "Browser.stop_tracing": _stop_tracing,
    "Download.path": _download_path,
    "Download.save_as": _download_save_as,
}
