"""Check a stream message by message, and across the seams between messages."""

import dataclasses
from collections.abc import Callable
from typing import Any

from browsesafe_guard.documents.document import Content
from browsesafe_guard.documents.media import prose_in
from browsesafe_guard.engine import envelopes
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.engine import Engine
from browsesafe_guard.engine.notices import notice_json
from browsesafe_guard.engine.outcome import Outcome, stricter
from browsesafe_guard.engine.pipeline import Pipeline
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.verdict import REMOVED, Verdict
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
        """`beside` is text that travels with the message. Blocked JSON keeps its envelope."""
        prefix, value = envelopes.split_prefix(message) or ("", None)
        content = Content(message, "text") if value is None else Content(value, "json")
        beside = f"{beside}\n\n{prefix}" if any(map(str.isalpha, prefix)) else beside
        outcome, keeps = self._assess(content, beside, Channel("redaction"))
        verdict = outcome.verdict
        kept = verdict.content
        if value is not None and verdict.action == "block":
            envelope = envelopes.envelope_of(value, keeps)
            has_names = any(map(str.isalpha, envelope.replace(REMOVED, "")))
            if has_names and self._may_give(envelope):
                kept = envelopes.with_notice(envelope, verdict)
            else:
                prefix, kept = "", notice_json(verdict)
        return self._record(outcome, prefix + kept)

    def check_framed(self, message: bytes) -> Verdict[bytes] | None:
        """None unless it is JSON in a binary frame. That cannot be edited, only emptied."""
        if (framed := envelopes.split_frame(message)) is None:
            return None
        beside = prose_in(framed.before + framed.after)
        outcome, keeps = self._assess(Content(framed.as_json(), "json"), beside, Channel("neither"))
        if outcome.verdict.action != "block":
            return self._record(outcome, message)
        emptied = framed.emptied(keeps)
        if not beside and self._may_give(emptied.as_json()):
            return self._record(outcome, emptied.joined())
        return self._record(outcome, notice_json(outcome.verdict).encode())

    def _assess(
        self, content: Content, beside: str, channel: Channel
    ) -> tuple[Outcome, Callable[[str], bool]]:
        """The outcome, and which of its short values an envelope may keep."""
        pipeline, earlier = self._engine.pipeline, self._last_values
        alone = pipeline.assess(content, self._origin, channel)
        if alone.verdict.would == "block":
            return alone, lambda _: True
        kept = alone.verdict.content
        text = self._new_values(kept) if content.view == "json" else kept
        verdict, evidence = stricter(alone, seam := self._assess_seam(pipeline, text, beside))
        if verdict.action != "block":
            warning = alone.verdict.warning or seam.verdict.warning
            verdict = dataclasses.replace(verdict, content=kept, warning=warning)
        # Across a seam, any new word may be a piece of the sentence.
        return Outcome(verdict, evidence), lambda v: v in earlier or any(map(str.isdigit, v))

    def _may_give(self, envelope: str) -> bool:
        if is_harmless := envelopes.is_harmless(self._engine.pipeline, self._origin, envelope):
            self._client.marked.note(self._origin.url, self._origin.tool)
        return is_harmless

    def _record(self, outcome: Outcome, given: str | bytes) -> Verdict[Any]:
        verdict = self._engine.pipeline.record(outcome, self._client)
        return dataclasses.replace(verdict, content=given)

    def _new_values(self, message: str) -> str:
        """Values that every message repeats, such as an id, would break up the sentence."""
        values, earlier = list(json_values(message)), self._last_values
        self._last_values = {value for value in values[:100] if len(value) < _TAIL}
        return " ".join(value for value in values if value not in earlier)

    def _assess_seam(self, pipeline: Pipeline, text: str, beside: str) -> Outcome:
        gap = "" if self._tail[-1:].isspace() or text[:1].isspace() else " "
        seam = f"{self._tail}{gap}{text[:_TAIL]}" if self._tail else ""
        content = Content(f"{seam}\n\n{beside}", "text")
        # A doubtful tail would cause a call to the second opinion for each word that follows.
        outcome = pipeline.assess(content, self._origin, Channel("neither", asks=False))
        # A flagged tail costs the rest of its sentence, and must not cost the messages after that.
        is_over = outcome.verdict.would != "allow" and text.rstrip().endswith(SENTENCE_ENDS)
        self._tail = "" if is_over else f"{self._tail}{gap}{text}"[-_TAIL:]
        return outcome
