"""Change the values of a YAML file, and leave its comments and layout as they are."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import yaml


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, wanted: dict[str, Any]) -> str:
    """The text with the fewest changes that make it load as `wanted`."""
    result = text = text.rstrip("\n") + "\n"
    splices = list(_splices(text, yaml.compose(text), yaml.safe_load(text), wanted))
    splices.sort(key=lambda splice: splice.start)  # what is inserted at one place keeps its order
    for start, end, new in reversed(splices):
        result = result[:start] + new + result[end:]
    with suppress(yaml.YAMLError):
        if yaml.safe_load(result) == wanted:
            return result
    return _block(wanted, 0)  # anchors tie one place to another, so it cannot be changed alone


def _splices(text: str, node: Any, old: Any, new: Any) -> Iterator[_Splice]:
    if old == new:
        return
    is_block = isinstance(node, yaml.CollectionNode) and not node.flow_style
    if is_block and isinstance(old, list) and new is None:
        new = []  # a list with no items left reads as null
    elif not (is_block and new and type(old) is type(new)):
        start = len(text[: node.start_mark.index].rstrip(" ")) if is_block else _start(node)
        yield _Splice(start, _end(node), " " * (is_block or start == _end(node)) + _flow(new))
        return
    added: Any
    if isinstance(new, dict):
        for key, value in node.value:
            if key.value not in new:
                yield _Splice(_line_start(text, key), _line_end(text, value), "")
            elif _fills_a_blank(was := old.get(key.value), now := new[key.value]):
                after = _line_end(text, value)
                yield _Splice(_end(key), _end(value), ":")
                yield _Splice(after, after, _block(now, key.start_mark.column + 2))
            else:
                yield from _splices(text, value, was, now)
        added = {key: value for key, value in new.items() if key not in old}
    else:
        is_edit = len(old) == len(new) and all(map(_is_same_item, old, new))
        for position, (item, was) in enumerate(zip(node.value, old, strict=True)):
            if is_edit:
                yield from _splices(text, item, was, new[position])
            elif was not in new:
                yield _Splice(_line_start(text, item), _line_end(text, item), "")
        added = [item for item in new if not is_edit and item not in old]
    if added:
        after = _line_end(text, node)
        yield _Splice(after, after, _block(added, node.start_mark.column))


def _is_same_item(old: Any, new: Any) -> bool:
    """Items are told apart by their names."""
    is_named = isinstance(old, dict) and isinstance(new, dict) and "name" in old
    return bool(old["name"] == new.get("name") if is_named else old == new)


def _fills_a_blank(old: Any, new: Any) -> bool:
    return not old and bool(new) and isinstance(new, list)


def _start(node: yaml.Node) -> int:
    return int(node.start_mark.index)


def _end(node: yaml.Node) -> int:
    """The parser's own end of a block takes in the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _line_start(text: str, node: yaml.Node) -> int:
    return text.rfind("\n", 0, _start(node)) + 1


def _line_end(text: str, node: yaml.Node) -> int:
    return text.index("\n", _end(node) - 1) + 1


def _flow(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1e9)[1:-2]


def _block(value: Any, indent: int) -> str:
    lines = yaml.safe_dump(value, sort_keys=False, width=1e9).splitlines(keepends=True)
    return "".join(" " * indent + line for line in lines)
