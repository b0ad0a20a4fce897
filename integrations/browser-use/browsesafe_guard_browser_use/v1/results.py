"""Check what a cell printed and showed, or what one of the user's own tools returned."""

import ast
import re
from contextlib import suppress
from dataclasses import replace
from pprint import pformat
from typing import Any

from pydantic_ai.messages import BinaryContent, ToolReturn, is_multi_modal_content
from pydantic_core import to_jsonable_python

from browsesafe_guard.toolcalls import Blocked, ResultChecker, ToolCall, check_parts

_URL = re.compile(r"""https?://[\w.:@\[\]-]+[^\s'"`\\]*""", re.IGNORECASE)
_LONGEST_LITERAL = 200_000  # Python's parser is not made for hostile input of any size


def urls_in(code: str) -> list[str]:
    """Those that are written out. Code can also put one together, which only a proxy sees."""
    return _URL.findall(code)


def check_result(call: ToolCall, result: Any) -> Any:
    if isinstance(result, ToolReturn):
        content = result.content and check_result(call, result.content)
        return replace(
            result, return_value=check_result(call, result.return_value), content=content
        )
    checker = call.checker.fresh()
    is_in_parts = isinstance(result, list | tuple) and (
        len(result) == 1 or any(map(is_multi_modal_content, result))
    )
    given = list(result) if is_in_parts else [result]
    try:
        parts = check_parts(checker, given, call.url, lambda x: _check(checker, x, call.url), _text)
    except Blocked as notice:
        return str(notice)
    return [*parts, *checker.warnings] if is_in_parts or checker.warnings else parts[0]


def check_failure(call: ToolCall, error: Any) -> None:
    """Changes what `error` will tell the model."""

    def checked(message: Any) -> Any:
        try:
            return _check(call.error_checker, message, call.url)
        except Blocked as notice:
            return str(notice)

    if hasattr(error, "message"):
        error.message = checked(error.message)
    for name in ("tool_retry", "tool_failed"):
        if part := getattr(error, name, None):
            setattr(error, name, replace(part, content=checked(part.content)))


def _text(part: Any) -> str | None:
    return part if isinstance(part, str) else None


def _check(checker: ResultChecker, part: Any, url: str | None) -> Any:
    if isinstance(part, str):
        return _check_output(checker, part, url)
    if isinstance(part, BinaryContent):
        return replace(part, data=checker.file(part.data, part.media_type, url))
    if is_multi_modal_content(part):
        checker.unread("it is a link to a file, not the file", url)
        return part
    as_sent = to_jsonable_python(part, by_alias=True, fallback=str, bytes_mode="base64")
    checked = checker.json(as_sent, url)
    return part if checked is as_sent else checked


def _check_output(checker: ResultChecker, text: str, url: str | None) -> str:
    """A list that Python printed is read as one first, so that a hostile row costs only itself."""
    value = _literal(text)
    if isinstance(value, list | dict) and (checked := checker.json(value, url)) is not value:
        text = pformat(checked, sort_dicts=False, width=_LONGEST_LITERAL)
    return checker.text(text, url)


def _literal(text: str) -> Any:
    if text.startswith(("[", "{")) and len(text) <= _LONGEST_LITERAL:
        with suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            return to_jsonable_python(ast.literal_eval(text), fallback=str)
    return None
