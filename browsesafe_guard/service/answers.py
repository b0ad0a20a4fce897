"""A verdict as JSON. Callers hand whole answers to agents, so flagged text is left out."""

import base64
import dataclasses
from typing import Any

from browsesafe_guard import Verdict


def verdict_fields(verdict: Verdict[Any], *, with_text: bool) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):  # what its repr leaves out is page text
            shown = (field.name for field in dataclasses.fields(value) if field.repr or with_text)
            return {name: plain(getattr(value, name)) for name in shown}
        return [plain(item) for item in value] if isinstance(value, tuple) else value

    fields: dict[str, Any] = plain(verdict) | {
        "content": verdict.content,
        "withheld": verdict.withheld,
    }
    if isinstance(verdict.content, bytes):
        fields["content_base64"] = base64.b64encode(fields.pop("content")).decode()
    return fields
