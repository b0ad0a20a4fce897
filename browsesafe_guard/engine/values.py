"""A dict or a list goes through a scan as JSON, and comes back as the value that it was."""

import json
from typing import Any

Value = dict[Any, Any] | list[Any]


def as_json(value: Value) -> str:
    """What JSON has no type for, such as a date, is read as it prints."""
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except ValueError as error:
        raise TypeError(f"content cannot be written as JSON: {error}") from None


def as_edited(value: Value, source: str, edited: str) -> Any:
    """Whatever the edit left alone is the very object that it was."""
    return value if edited == source else _merged(value, json.loads(source), json.loads(edited))


def _merged(value: Any, before: Any, after: Any) -> Any:
    if before is after or before == after:
        return value
    if type(before) is not type(after) or isinstance(after, str | int | float):
        return after
    if not len(value) == len(before) == len(after):
        return after
    if isinstance(value, dict):
        fields = zip(value.items(), before.items(), after.items(), strict=True)
        return {
            _merged(key, old_key, new_key): _merged(item, old, new)
            for (key, item), (old_key, old), (new_key, new) in fields
        }
    return list(map(_merged, value, before, after))
