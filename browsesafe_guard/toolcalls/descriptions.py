"""What a server says about its tools."""

from contextlib import suppress
from typing import Any

from browsesafe_guard.toolcalls.checker import Blocked, ResultChecker


def check_description(
    checker: ResultChecker, tool: dict[str, Any], schema_key: str
) -> dict[str, Any] | None:
    """A blocked tool keeps what passes without its description, so that it may still be called.

    `tool` has a `name`, a `description` and a schema. It is None if even the name is flagged.
    """
    checker = checker.fresh(checker.session.for_tool(tool["name"]))
    try:
        checked: dict[str, Any] = checker.json(tool, None)
    except Blocked as notice:
        undescribed = {key: value for key, value in tool.items() if key != "description"}
        for rest in (undescribed, {"name": tool["name"], schema_key: {"type": "object"}}):
            with suppress(Blocked):
                if checker.json(rest, None) is rest:
                    return {**rest, "description": str(notice)}
        return None
    if not checker.warnings:
        return checked
    return {
        **checked,
        "description": "\n\n".join([*checker.warnings, checked.get("description") or ""]),
    }
