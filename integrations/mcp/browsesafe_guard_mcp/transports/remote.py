"""A server at a URL."""

import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx2

from browsesafe_guard_mcp import wire
from browsesafe_guard_mcp.transports.exchange import SESSION_ID, Event, Reply, failure
from browsesafe_guard_mcp.wire import Json

_log = logging.getLogger(__name__)
_CONNECT_SECONDS = 30
_HEADERS = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
_PRINTABLE = re.compile(r"[ -~]+")
# No other header goes back to the client, since any could carry words.
_PASSED_BACK = {
    SESSION_ID: re.compile(r"[!-~]+"),
    "retry-after": re.compile(r"\d+"),
    "www-authenticate": _PRINTABLE,
}


class Remote:
    def __init__(self, client: httpx2.AsyncClient, url: str, headers: Mapping[str, str]) -> None:
        self._client, self._url, self._headers = client, httpx2.URL(url), headers

    @asynccontextmanager
    async def exchange(
        self, method: str, headers: Mapping[str, str], message: Json | None = None
    ) -> AsyncIterator[Reply]:
        # Not built by the client, which would add the cookies that other callers were given.
        request = httpx2.Request(
            method,
            self._url,
            headers={**headers, **_HEADERS, **self._headers},
            content=None if message is None else wire.encode(message),
            # A tool may work in silence for as long as its client cares to wait.
            extensions={"timeout": httpx2.Timeout(None, connect=_CONNECT_SECONDS).as_dict()},
        )
        async with AsyncExitStack() as stack:
            try:
                response = await self._send(request)
            except httpx2.RequestError as error:  # its text can quote a header
                reply = failure(502, message, f"the server did not answer ({type(error).__name__})")
            else:
                stack.push_async_callback(response.aclose)
                reply = Reply(response.status_code, _kept(response), _events(response, message))
            yield reply

    async def _send(self, request: httpx2.Request) -> httpx2.Response:
        """Many servers redirect to add a slash. Credentials follow no redirect to another site."""
        response = await self._client.send(request, stream=True)
        moved = response.next_request
        if moved and response.status_code in (307, 308) and _origin(moved) == _origin(request):
            await response.aclose()
            request.url = moved.url
            return await self._client.send(request, stream=True)
        return response


@asynccontextmanager
async def connected(url: str, headers: Mapping[str, str]) -> AsyncIterator[Remote]:
    # Each open stream holds a connection, so a limit would make calls wait for streams.
    async with httpx2.AsyncClient(limits=httpx2.Limits(max_connections=None)) as client:
        yield Remote(client, url, headers)


def _origin(request: httpx2.Request) -> tuple[str, bytes]:
    return request.url.scheme, request.url.netloc


def _kept(response: httpx2.Response) -> dict[str, str]:
    return {
        name: response.headers[name]
        for name, form in _PASSED_BACK.items()
        if form.fullmatch(response.headers.get(name, ""))
    }


async def _events(response: httpx2.Response, sent: Json | None) -> AsyncIterator[Event]:
    """A stream that breaks just ends: the client may know how to resume it."""
    label = response.headers.get("content-type", "").lower()
    if response.is_success and label.startswith("text/event-stream"):
        try:
            async for event in httpx2.EventSource(response, max_event_size=wire.MAX_BYTES):
                messages = _parsed(event.data) if event.event == "message" else []
                for message in messages[:-1]:
                    yield Event(message)
                event_id = event.id if _PRINTABLE.fullmatch(event.id) else ""  # it goes in a header
                yield Event(messages[-1] if messages else None, event_id, event.retry)
        except httpx2.RequestError as error:
            _log.warning("a stream from the server broke (%s)", type(error).__name__)
        return
    request_id = sent["id"] if sent and wire.is_request(sent) else None
    messages = _parsed(await _body(response)) if label.startswith("application/json") else []
    if not response.is_success:
        # The body may as well be a gateway's page, or an OAuth error.
        errors = [m for m in messages if isinstance(m.get("error"), dict)]
        own = wire.error(None, f"the server answered with HTTP status {response.status_code}")
        yield Event((errors[0] if errors else own) | {"id": request_id})
    elif request_id is not None:
        for message in messages or [wire.error(request_id, "the server's answer is unreadable")]:
            yield Event(message)


async def _body(response: httpx2.Response) -> bytes:
    body = bytearray()
    with suppress(httpx2.RequestError):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > wire.MAX_BYTES:
                _log.error(wire.TOO_LARGE)
                return b""
    return bytes(body)


def _parsed(data: bytes | str) -> list[Json]:
    try:
        return wire.parse(data)
    except ValueError:
        return []
