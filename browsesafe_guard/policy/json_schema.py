"""The JSON Schema of a policy as people write it. Run this module to print policies/schema.json."""

import json
from typing import Any

from browsesafe_guard.policy.schema import PERCENTAGE, Policy


def json_schema() -> dict[str, Any]:
    schema = Policy.model_json_schema()
    definitions = schema["$defs"]
    share = {"type": "string", "pattern": f"^{PERCENTAGE.pattern}$", "examples": ["0.5%"]}
    raw_score = {
        "type": "object",
        "properties": {
            "score": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
            "model": {"type": "string"},
        },
        "required": ["score", "model"],
        "additionalProperties": False,
    }
    description = definitions["Threshold"]["description"]
    definitions["Threshold"] = {"description": description, "anyOf": [share, raw_score]}
    definitions["Audit"]["properties"]["near_misses"] |= share
    # A condition takes one value as well as a list, and any other list may be left empty.
    for owner in (schema, definitions["Proxy"], definitions["Outbound"], definitions["Rule"]):
        for name, key in owner["properties"].items():
            if key.get("type") == "array":
                del key["default"]
                other = key["items"] if owner is definitions["Rule"] else {"type": "null"}
                owner["properties"][name] = {"anyOf": [key, other]}
    lists = ("Outbound", "visit"), ("Outbound", "send"), ("Secret", "origins"), ("Secret", "tools")
    for owner, name in lists:
        one = {"type": "string"}
        definitions[owner]["properties"][name] = {"anyOf": [{"type": "array", "items": one}, one]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
