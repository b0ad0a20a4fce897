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

from browsesafe_guard.toolcalls import Blocked, ResultChecker


def check_content(checker: ResultChecker, content: Any, url: str | None) -> Any:
    """`content` itself if the model may read it all; else what it may read, or the notice."""
    try:
        if not (isinstance(content, list | tuple) and any(map(_stands_alone, content))):
            return _check_item(checker, content, url)
        items = [_check_item(checker, item, url) for item in content]
    except Blocked as notice:
        return str(notice)
    return content if all(new is old for new, old in zip(items, content, strict=True)) else items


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
