"""Content blocks, as MCP, LangChain and the model providers write them."""

import re
from collections.abc import Sequence
from typing import Any

from browsesafe_guard.toolcalls.checker import ResultChecker
from browsesafe_guard.toolcalls.parts import check_parts

_MEDIA_KINDS = (
    *("image", "image_url", "audio", "video", "file", "document"),
    *("input_image", "input_file", "computer_screenshot"),
)
_MEDIA_TYPE_KEYS = ("mimeType", "mime_type", "media_type")
_NESTED_KEYS = ("resource", "source", "image_url", "file")
_LINK_KEYS = ("url", "image_url", "file_url", "file_data", "file_id")
_LABEL_KEYS = ("type", "source_type", "detail", *_MEDIA_TYPE_KEYS)
_LABEL = re.compile(r"[\w.+/-]{1,24}", re.ASCII)


def text_block(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def check_blocks(checker: ResultChecker, blocks: Sequence[Any], url: str | None) -> list[Any]:
    """All the blocks of one result. A flagged one among several is a record, and costs itself."""
    checked = check_parts(checker, blocks, url, lambda x: check_block(checker, x, url), _text_of)
    return [
        text_block(new) if isinstance(new, str) and not isinstance(old, str) else new
        for old, new in zip(blocks, checked, strict=True)
    ]


def _text_of(block: Any) -> str | None:
    match block:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
    return None


def check_block(checker: ResultChecker, block: Any, url: str | None, is_media: bool = False) -> Any:
    """Text and files are each read in their own way. All else, known or not, is read as JSON."""
    if isinstance(block, str):
        return checker.text(block, url)
    if not isinstance(block, dict):
        return checker.json(block, url)
    kind = block.get("source_type", block.get("type"))
    is_media = is_media or block.get("type") in _MEDIA_KINDS
    media_type = next((str(block[key]) for key in _MEDIA_TYPE_KEYS if block.get(key)), None)
    checked, rest = {}, {}
    for key, value in block.items():
        if key in _NESTED_KEYS and isinstance(value, dict):
            checked[key] = check_block(checker, value, url, is_media)
        elif not isinstance(value, str):
            rest[key] = value
        elif key == "text" or (key == "data" and kind == "text"):
            checked[key] = checker.text(value, url)
        elif _is_base64(key, value, is_file=is_media or bool(media_type)):
            checked[key] = checker.base64(value, media_type, url)
        elif is_media and (key in _LINK_KEYS or (key, kind) == ("id", "id")):
            checked[key] = checker.link(value, url)
        elif key in _LABEL_KEYS and _LABEL.fullmatch(value):
            checked[key] = value
        else:
            rest[key] = value
    checked |= checker.json(rest, url)
    return block if checked == block else checked


def _is_base64(key: str, value: str, *, is_file: bool) -> bool:
    if key == "file_data":  # OpenAI takes it bare, or as a data URL
        return is_file and not value.lower().startswith("data:")
    return key in ("blob", "base64") or (key == "data" and is_file)
