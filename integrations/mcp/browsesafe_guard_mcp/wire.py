"""JSON-RPC messages as plain dicts.

The SDK's models refuse half an emoji and deep JSON, which servers send and other clients accept.
"""

import json
import re
from collections.abc import Callable, Coroutine
from itertools import accumulate
from typing import Any

Json = dict[str, Any]
Send = Callable[[Json], Coroutine[Any, Any, None]]

MAX_BYTES = 128 * 1024 * 1024
MAX_DEPTH = 400
TOO_LARGE = f"a message is larger than {MAX_BYTES >> 20} MiB"
PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR = -32700, -32600, -32603

_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_ALL_BUT_BRACKETS = re.compile(rf'{_STRING}|[^"\[\]{{}}]++', re.DOTALL)
_TOKEN = re.compile(rf'{_STRING}|[^"\[\]{{}}]++|.', re.DOTALL)
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}
_METHOD = re.compile(r"[\w$./:-]{1,128}", re.ASCII)


class TooDeep(dict[str, Any]):
    """The id and method of a message that is nested past the limit, so that it can be answered."""


def parse(data: bytes | str) -> list[Json]:
    """One message, or those of a batch. Raises ValueError for anything else."""
    text = data if isinstance(data, str) else data.decode("utf-8-sig", errors="replace")
    steps = map(_STEPS.__getitem__, _ALL_BUT_BRACKETS.sub("", text))
    if max(accumulate(steps), default=0) > MAX_DEPTH:
        return [TooDeep(_envelope(json.loads(_outline(text))))]
    value = json.loads(text)
    return [_envelope(one) for one in (value if isinstance(value, list) else [value])]


def encode(message: Json) -> bytes:
    """Never the sender's own bytes: with a repeated key, they could be read in another way."""
    return json.dumps(message, separators=(",", ":")).encode()


def is_request(message: Json) -> bool:
    return "method" in message and "id" in message


def is_answer(message: Json) -> bool:
    return "method" not in message


def params_of(message: Json) -> Json:
    return _object_at(message, "params")


def result_of(message: Json) -> Json:
    return _object_at(message, "result")


def meta_of(message: Json) -> Json:
    return _object_at(params_of(message), "_meta")


def stateless_version(message: Json) -> str | None:
    """From 2026-07-28 on there is no handshake, and each request names its protocol version."""
    version = meta_of(message).get("io.modelcontextprotocol/protocolVersion")
    return version if isinstance(version, str) else None


def answer(request_id: Any, result: Json) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "result": result}


def error(request_id: Any, message: str, code: int = INTERNAL_ERROR) -> Json:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}


def _object_at(owner: Json, key: str) -> Json:
    value = owner.get(key)
    return value if isinstance(value, dict) else {}


def _envelope(value: Any) -> Json:
    """Only the members of one kind of message, so that nothing rides along beside them."""
    match value:
        case {"id": dict() | list()}:
            raise ValueError("its id is neither a string nor a number")
        case {"method": str(method)} if _METHOD.fullmatch(method):
            keys: tuple[str, ...] = ("id", "method", "params")
        case {"error": failure} if failure is not None:
            value, keys = {"id": None, **value}, ("id", "error")
        case {"id": _, "result": _}:
            keys = ("id", "result")
        case _:
            raise ValueError("it is not a JSON-RPC message")
    return {"jsonrpc": "2.0"} | {key: value[key] for key in keys if key in value}


def _outline(text: str) -> str:
    """The outermost level, with every array and object in it emptied."""
    depth, kept = 0, []
    for match in _TOKEN.finditer(text):
        step = _STEPS.get(match[0], 0)
        depth += step
        if depth <= 1 + (step > 0):
            kept.append(match[0])
    return "".join(kept)
