"""Check the values that a tool can give the model: text, files and anything with a JSON form."""

from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    CachePoint,
    TextContent,
    is_multi_modal_content,
    tool_return_ta,
)

from browsesafe_guard.toolcalls import Blocked, ResultChecker, ToolCall, check_parts


def check_content(checker: ResultChecker, content: Any, url: str | None) -> Any:
    """`content` itself if the model may read it all, and else what it may read. Raises Blocked."""
    if not (isinstance(content, list | tuple) and any(map(_stands_alone, content))):
        return _check_item(checker, content, url)
    items = check_parts(checker, content, url, lambda x: _check_item(checker, x, url), _text_of)
    return content if all(new is old for new, old in zip(items, content, strict=True)) else items


def check_message(call: ToolCall, content: Any) -> Any:
    """For an error, or words in the user's voice. A notice replaces it; a warning follows it."""
    checker = call.error_checker.fresh()
    try:
        checked = check_content(checker, content, call.url)
    except Blocked as notice:
        return str(notice)
    if not checker.warnings:
        return checked
    if isinstance(checked, list | tuple):
        return [*checked, *checker.warnings]
    text = checked if isinstance(checked, str) else tool_return_ta.dump_json(checked).decode()
    return "\n\n".join([text, *checker.warnings])


def _text_of(item: Any) -> str | None:
    if isinstance(item, str | TextContent):
        return item if isinstance(item, str) else item.content
    return None


def _stands_alone(item: Any) -> bool:
    return is_multi_modal_content(item) or isinstance(item, TextContent | CachePoint)


def _check_item(checker: ResultChecker, item: Any, url: str | None) -> Any:
    if isinstance(item, str):
        return checker.text(item, url)
    if isinstance(item, TextContent):
        text = checker.text(item.content, url)
        return item if text is item.content else text
    if isinstance(item, BinaryContent):
        data = checker.file(item.data, item.media_type, url)
        return item if data is item.data else replace(item, data=data)
    if is_multi_modal_content(item):
        checker.unread("it is a link to a file, not the file", url)
        return item
    as_sent = tool_return_ta.dump_python(item, mode="json", by_alias=True)
    checked = checker.json(as_sent, url)
    return item if checked is as_sent else checked
