"""The one client for OpenAI-compatible chat endpoints, with images and tool calls."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx
import tenacity

from browsesafe_guard.errors import InputError

Message = dict[str, Any]

_ATTEMPTS = 6
_LONGEST_WAIT_SECONDS = 600
_TIMEOUT = httpx.Timeout(300, connect=10)
_BACKOFF = tenacity.wait_random_exponential(max=30)
_HOPELESS = {
    401: "give the key with key_env",
    402: "the account has no credit",
    403: "the key may not use this model",
    404: "check the model's name and the URL",
    405: "check the URL",
}
_NO_QUOTA = "insufficient_quota"  # it comes with status 429, like a rate limit, but does not pass


class ChatError(Exception):
    """This request failed, and the next may not. InputError is raised when none could succeed."""

    def __init__(self, problem: str, status: int | None = None, said: str = "") -> None:
        super().__init__(f"{problem}: {said}" if said else problem)
        self.problem, self.status = problem, status
        """`problem` holds none of the endpoint's words, which can repeat the request."""


class _EndpointBusy(ChatError):
    def __init__(self, response: httpx.Response) -> None:
        super().__init__(f"status {response.status_code}", response.status_code)
        self.retry_after = _seconds_from_now(response.headers.get("Retry-After", "").strip())


@dataclass(frozen=True)
class ChatReply:
    message: Message
    """As the endpoint gave it, to be appended to the conversation."""
    refused: bool
    cut_short: bool
    seconds: float
    """Of the attempt that succeeded."""
    tokens_in: int | None = None
    tokens_out: int | None = None

    @property
    def text(self) -> str:
        content = self.message.get("content")
        if isinstance(content, list):
            return "".join(part.get("text", "") for part in content)
        return str(content or "")

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return self.message.get("tool_calls") or []


class Chat:
    """`address` is `MODEL@URL`. Safe to share between threads.

    A key is sent only if `key_env` names its variable: one run may talk to several providers.
    """

    def __init__(self, address: str, key_env: str | None = None, **parameters: Any) -> None:
        self.parameters = parameters
        """They go into every request."""
        self.model, _, rest = address.partition("@http")
        try:
            url = httpx.URL(f"http{rest}")
        except httpx.InvalidURL:
            url = httpx.URL()
        if not self.model or url.scheme not in ("http", "https") or not url.host:
            raise InputError(
                "write an endpoint as MODEL@URL, such as qwen@http://localhost:8000/v1"
            )
        base = url.path.rstrip("/").removesuffix("/chat/completions")
        self._url = url.copy_with(path=f"{base}/chat/completions")
        self.name = f"{self.model}@{url.scheme}://{url.netloc.decode()}{base}"
        self._key = os.environ.get(key_env, "").strip() if key_env else ""
        if key_env and not self._key:
            raise InputError(f"{self.name}: the variable that key_env names is not set")
        self._clients: dict[int, httpx.Client] = {}

    @property
    def _client(self) -> httpx.Client:
        """One for each process: a forked child must not use its parent's connections."""
        if (process := os.getpid()) not in self._clients:
            headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
            self._clients[process] = httpx.Client(headers=headers)
        return self._clients[process]

    def complete(self, messages: Sequence[Message], **parameters: Any) -> ChatReply:
        """`parameters` go into the request as they are: `tools`, `temperature` and so on."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((_EndpointBusy, httpx.TransportError)),
            stop=tenacity.stop_after_attempt(_ATTEMPTS),
            wait=self._wait,
            reraise=True,
        )
        with self._failures():
            return retrying(self._ask, messages, parameters, _TIMEOUT)

    def complete_within(
        self, seconds: float, messages: Sequence[Message], **parameters: Any
    ) -> ChatReply:
        """One attempt, for a caller that cannot wait for a second."""
        with self._failures():
            return self._ask(messages, parameters, httpx.Timeout(seconds))

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise InputError(f"{self.name}: cannot connect ({error})") from None
        except httpx.HTTPError as error:
            raise ChatError(type(error).__name__) from None

    def _wait(self, state: tenacity.RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        if not isinstance(error, _EndpointBusy) or error.retry_after is None:
            return _BACKOFF(state)
        if error.retry_after > _LONGEST_WAIT_SECONDS:
            raise InputError(f"{self.name}: asks to be tried again in {error.retry_after:.0f} s")
        return error.retry_after

    def _ask(
        self, messages: Sequence[Message], parameters: dict[str, Any], timeout: httpx.Timeout
    ) -> ChatReply:
        request = {"model": self.model, "messages": messages, **self.parameters, **parameters}
        response = self._client.post(self._url, json=request, timeout=timeout)
        seconds = response.elapsed.total_seconds()
        if not response.is_success:
            if "content_filter" in response.text or "content_policy" in response.text:
                return ChatReply({}, refused=True, cut_short=False, seconds=seconds)
            raise self._error(response)
        try:
            body = response.json()
            choice, usage = body["choices"][0], body.get("usage") or {}
            message, ending = choice["message"], choice.get("finish_reason")
            refused = bool(message.get("refusal")) or ending == "content_filter"
            tokens = usage.get("prompt_tokens"), usage.get("completion_tokens")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ChatError("the answer is not a chat completion") from None
        if ending == "error" or choice.get("error"):  # a gateway, whose provider failed part-way
            raise ChatError("the provider reported an error")
        return ChatReply(message, refused, ending == "length", seconds, *tokens)

    def _error(self, response: httpx.Response) -> Exception:
        status = response.status_code
        hint = _HOPELESS.get(405 if response.is_redirect else status)
        if status == 429 and _NO_QUOTA in response.text:
            hint = "the account's quota is used up"
        if hint:
            return InputError(f"{self.name}: status {status}: {hint}")
        may_retry = response.headers.get("x-should-retry", "").lower() != "false"
        if may_retry and (status in (408, 429) or status >= 500):
            return _EndpointBusy(response)
        said = response.text.replace(self._key, "[key]") if self._key else response.text
        return ChatError(f"status {status}", status, said[:200])


def _seconds_from_now(retry_after: str) -> float | None:
    """The header holds a number of seconds or a date."""
    if retry_after.replace(".", "", 1).isdecimal():
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(0.0, mktime_tz(date) - time.time()) if date else None
