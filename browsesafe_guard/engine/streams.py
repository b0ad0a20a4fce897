"""Check a stream message by message, and across the seams between messages."""

import dataclasses

from browsesafe_guard.documents.document import Content
from browsesafe_guard.documents.formats import is_json
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.engine import Engine
from browsesafe_guard.engine.notices import notice_json
from browsesafe_guard.engine.outcome import Outcome, stricter
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import Verdict
from browsesafe_guard.views.json import json_values
from browsesafe_guard.views.neighbours import SENTENCE_ENDS

_TAIL = 300  # characters


class MessageStream:
    """One direction of a WebSocket or an event stream. Check one message at a time."""

    def __init__(self, engine: Engine, client: Client, origin: Origin) -> None:
        self._engine, self._client, self._origin = engine, client, origin
        self._tail = ""
        self._last_values: set[str] = set()

    def check(self, message: str, beside: str = "") -> Verdict[str]:
        """`beside` is text that travels with the message. JSON gets its notice in JSON."""
        pipeline, view = self._engine.pipeline, "json" if is_json(message) else "text"
        outcome = pipeline.assess(Content(message, view), self._origin, Channel("redaction"))
        kept = outcome.verdict.content
        if outcome.verdict.would != "block":
            text = self._new_values(kept) if view == "json" else kept
            outcome = stricter(outcome, self._assess_seam(pipeline, text, beside))
        verdict = outcome.verdict
        if verdict.action == "block":
            kept = notice_json(verdict) if view == "json" else verdict.content
        verdict = dataclasses.replace(verdict, content=kept)
        return pipeline.record(outcome._replace(verdict=verdict), self._client)

    def _new_values(self, message: str) -> str:
        """Values that every message repeats, such as an id, would break up the sentence."""
        values, earlier = list(json_values(message)), self._last_values
        self._last_values = {value for value in values[:100] if len(value) < _TAIL}
        return " ".join(value for value in values if value not in earlier)

    def _assess_seam(self, pipeline: Pipeline, text: str, beside: str) -> Outcome:
        gap = "" if self._tail[-1:].isspace() or text[:1].isspace() else " "
        seam = f"{self._tail}{gap}{text[:_TAIL]}" if self._tail else ""
        content = Content(f"{seam}\n\n{beside}", "text")
        outcome = pipeline.assess(content, self._origin, Channel("neither"))
        # A flagged tail costs the rest of its sentence, and must not cost the messages after that.
        is_over = outcome.verdict.would != "allow" and text.rstrip().endswith(SENTENCE_ENDS)
        self._tail = "" if is_over else f"{self._tail}{gap}{text}"[-_TAIL:]
        return outcome
