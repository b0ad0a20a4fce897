"""The OpenAPI description, made from the same classes that read requests and give verdicts."""

import functools
import inspect
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from browsesafe_guard import Verdict
from browsesafe_guard.service.bodies import QUESTIONS, Body, Calling, Question, Score, Sending

_REFUSALS = {
    "400": "The body is not as described here.",
    "401": "The token is missing or wrong.",
    "408": "The body stopped arriving.",
    "413": "The body is too large.",
    "415": "The body is compressed.",
    "503": "The queue is full. Try again after the seconds in Retry-After.",
}
_SESSION = {
    "name": "X-Session-Id",
    "in": "header",
    "description": "Requests with the same value and `client` share what is remembered.",
    "schema": {"type": "string"},
}
_WATCHES = {"watches_requests": {"type": "boolean"}}
_SCHEMAS = "#/components/schemas/"


@functools.cache
def description() -> dict[str, Any]:
    scores = _object(scores={"type": "array", "items": {"type": "number"}})
    changed = _refusal("Another model is loaded.")
    paths = {path: _question(kind) for path, kind in QUESTIONS.items()} | {
        "/v1/score": _post(Score, {"200": _json("The scores.", scores), "409": changed}),
        "/v1/manifest": _get("The model's name and calibration."),
        "/metrics": _get("Metrics for Prometheus."),
        "/healthz": _get("The process answers.", security=[]),
        "/readyz": _get("The model can score. If not, the answer is 503.", security=[]),
        "/openapi.json": _get("This description.", security=[]),
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "browsesafe-guard", "version": version("browsesafe-guard")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "schemas": _verdict_schemas(),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _verdict_schemas() -> dict[str, Any]:
    verdict = TypeAdapter(Verdict[str]).json_schema(ref_template=_SCHEMAS + "{model}")
    parts = verdict.pop("$defs")
    for part in parts.values():  # their text is there only with `with_text`
        part.pop("required", None)
    verdict["required"].remove("content")
    verdict["properties"] |= _WATCHES | {
        "withheld": {"type": "boolean"},
        "page_has_removals": {"type": "boolean", "description": "If not, `page` need not be sent."},
        "content": {"type": ["string", "object", "array"]},
        "content_base64": {"type": "string", "description": "Bytes, in place of `content`."},
    }
    return {**parts, "Verdict": verdict}


def _question(kind: type[Question]) -> dict[str, Any]:
    schema = _object(**_WATCHES) if kind is Question else {"$ref": _SCHEMAS + "Verdict"}
    answers = {"200": _json("The answer, whatever was decided.", schema)}
    if kind in (Sending, Calling):
        answers["204"] = {"description": "It may be sent."}
    return _post(kind, answers, parameters=[_SESSION])


def _post(kind: type[Body], answers: dict[str, Any], **more: Any) -> dict[str, Any]:
    body = {"required": True, "content": {"application/json": {"schema": kind.model_json_schema()}}}
    responses = answers | {status: _refusal(why) for status, why in _REFUSALS.items()}
    operation = {"summary": inspect.getdoc(kind), "requestBody": body, "responses": responses}
    return {"post": operation | more}


def _get(summary: str, **more: Any) -> dict[str, Any]:
    return {"get": {"summary": summary, "responses": {"200": {"description": "OK"}}, **more}}


def _refusal(why: str) -> dict[str, Any]:
    return _json(why, _object(error={"type": "string"}, field={"type": ["string", "null"]}))


def _json(text: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"description": text, "content": {"application/json": {"schema": schema}}}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}
