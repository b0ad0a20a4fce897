"""The bytes in the arguments of a Playwright call: fields, buffers and files."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

from browsesafe_guard import Outgoing
from browsesafe_guard.errors import too_large


def with_body(outgoing: Outgoing, value: Any, max_bytes: int) -> Outgoing:
    body = bytearray()
    for piece in _pieces(value, max_bytes):
        body += b"\n" * bool(body) + piece
        if len(body) > max_bytes:
            return outgoing._replace(unread=str(too_large(max_bytes)))
    return outgoing._replace(body=bytes(body))


def as_files(files: Any) -> list[Any]:
    """Where Playwright takes files, a string is a path."""
    listed = [files] if isinstance(files, str | Path | Mapping) else list(files or ())
    return [Path(file) if isinstance(file, str) else file for file in listed]


def as_data(data: Any) -> Any:
    return data if data is None or isinstance(data, str | bytes) else json.dumps(data, default=str)


def as_query(params: Mapping[str, Any] | str) -> str:
    if isinstance(params, str):
        return params
    return "&".join(f"{quote(name)}={quote(str(value))}" for name, value in params.items())


def _pieces(value: Any, limit: int) -> Iterator[bytes]:
    value = getattr(value, "_fields", value)  # a FormData
    if isinstance(value, Path):
        # Playwright reports a missing file better than this could.
        for path in filter(Path.is_file, value.rglob("*") if value.is_dir() else [value]):
            with path.open("rb") as file:
                yield from (path.name.encode(errors="replace"), file.read(limit + 1))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.items() if isinstance(value, Mapping) else value:
            yield from _pieces(item, limit)
    elif value is not None:
        yield value if isinstance(value, bytes) else str(value).encode(errors="replace")
