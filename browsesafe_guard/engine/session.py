"""All that an adapter talks to. docs/adapters.md shows how to write one."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from browsesafe_guard.audit.evidence import audit_record, withholding_secrets
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.documents.document import Content
from browsesafe_guard.documents.formats import choose_view
from browsesafe_guard.engine import notices, requests, values
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.engine import Engine, Judge, as_second_opinion
from browsesafe_guard.engine.requests import HeldRequest
from browsesafe_guard.engine.responses import ResponseCheck
from browsesafe_guard.engine.streams import MessageStream
from browsesafe_guard.errors import InputError
from browsesafe_guard.policy.outbound.rules import MASK, Outgoing
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.verdict import Given, Verdict
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.vision.layout import PageText


@dataclass(frozen=True, eq=False)
class Session:
    """A guard at work for one browser context, proxy client or agent. `Guard.session` makes one.

    It always applies the guard's newest policy, and is safe to share between threads.
    """

    _engine: Engine
    client: Client
    channel: Channel
    tool: str | None = None
    task: str | None = field(default=None, repr=False)
    _second_opinion: SecondOpinion | None = None
    _went_through: str = ""

    @property
    def policy(self) -> Policy:
        return self._engine.pipeline.policy

    # The same session, with the same memory, in a narrower setting.

    def through(self, channel: Channel) -> "Session":
        """For content that reaches the agent by another way."""
        return replace(self, channel=channel)

    def for_tool(self, name: str | None) -> "Session":
        """For the arguments and results of one tool, which rules and exceptions can name."""
        return replace(self, tool=name)

    def with_task(self, task: str | None) -> "Session":
        """With what the user has asked of the agent, for the second opinion."""
        if not isinstance(task, str | None):
            raise TypeError(f"task must be a str, not {type(task).__name__}")
        return replace(self, task=task)

    def with_second_opinion(self, judge: Judge | None) -> "Session":
        """In place of the guard's own. Give a `SecondOpinion` to share its cache between calls."""
        return replace(self, _second_opinion=as_second_opinion(judge))

    def answering(self, method: str, status: int | None = None) -> "Session":
        """For the answer to a request or a `"call"`: a notice then says that it went through."""
        return replace(self, _went_through=notices.went_through(method, status))

    # What the agent receives.

    def check(
        self,
        content: Given,
        view: str | None = None,
        url: str | None = None,
        *,
        content_type: str | None = None,
        frames: Sequence[tuple[int, int]] = (),
    ) -> Verdict[Given]:
        """Decide what the agent may read of `content`. Without a view, its format is detected.

        `frames` are the start and end of each frame, in order, in a page that was joined with them.
        """
        if not isinstance(content, dict | list):
            return self._check(_content(content, view, content_type)._replace(frames=frames), url)
        if view is not None and choose_view(view, None) != "json":
            raise InputError("a dict or a list is read as json: give that view, or none")
        try:
            source = values.as_json(content)
        except RecursionError:
            verdict = self.unread("JSON nested too deeply", url, content_type)
            return verdict if verdict.action == "block" else replace(verdict, content=content)
        verdict = self._check(Content(source, "json", content_type), url)
        if verdict.action == "block":
            return verdict
        return replace(verdict, content=values.as_edited(content, source, verdict.content))

    def check_screenshot(
        self, image: bytes, url: str | None, page_text: PageText | None
    ) -> Verdict[bytes]:
        """With the text that the live page says it shows, only the other pixels need OCR."""
        return self._check(Content(image, SCREENSHOT, page_text=page_text), url)

    def unread(
        self, why: str, url: str | None = None, content_type: str | None = None
    ) -> Verdict[Any]:
        """For content that the adapter cannot get at. The agent reads `why`: quote none of it."""
        pipeline, origin = self._engine.pipeline, self._origin(url, content_type)
        return pipeline.record(pipeline.unread(Content(""), origin, why), self.client)

    def stream(self, url: str | None = None, content_type: str | None = None) -> MessageStream:
        return MessageStream(self._engine, self.client, self._origin(url, content_type))

    def response(self, url: str, content_type: str | None = None) -> ResponseCheck:
        return ResponseCheck(self._engine, self.client, self._origin(url, content_type))

    def preview(
        self, content: str, view: str | None = None, url: str | None = None
    ) -> Verdict[str]:
        """The verdict that `check` would give. Nothing is logged or remembered."""
        given, origin = _content(content, view, None), self._origin(url, None)
        return self._engine.pipeline.assess(given, origin, self.channel, self._second_opinion)[0]

    def dry_run(
        self, content: bytes, view: str | None, url: str | None, content_type: str | None
    ) -> AuditRecord:
        """The record that `check` would write, with its excerpts. Nothing is logged."""
        pipeline, origin = self._engine.pipeline, self._origin(url, content_type)
        given = _content(content, view, content_type)
        outcome = pipeline.assess(
            given, origin, self.channel, self._second_opinion, is_explained=True
        )
        shown = withholding_secrets(*outcome, pipeline.outbound)
        return audit_record(*shown, pipeline.rules, always_quotes=True)

    # What the agent sends.

    @property
    def watches_requests(self) -> bool:
        """While this is false, no request would be objected to."""
        remembers = not (self.client.flagged.is_empty() and self.client.marked.is_empty())
        return self.policy.outbound.has_limits or remembers

    def check_request(self, outgoing: Outgoing) -> Verdict[Any] | None:
        """None if the policy has nothing against it. Do not send it if the action is `block`."""
        held = self.hold_request(outgoing)
        return None if held is None else held.settle()

    def hold_request(self, outgoing: Outgoing) -> HeldRequest | None:
        """`check_request` in two steps, so that a person can be asked in between."""
        return requests.hold_request(self._engine.pipeline, self.client, self._sent(outgoing))

    def needs_body(self, outgoing: Outgoing) -> bool:
        """Whether a secret or a mark may not go there, so that the whole body must be checked."""
        return requests.needs_body(self._engine.pipeline, self.client, self._sent(outgoing))

    def secret_in(self, outgoing: Outgoing) -> str | None:
        """The name of a secret that it holds and that may not go there."""
        pipeline = self._engine.pipeline
        secret = pipeline.outbound.secret_in(*requests.opened(pipeline, self._sent(outgoing)))
        return None if secret is None else secret.name

    def mask(self, text: str, mark: str = MASK) -> str:
        """For an adapter's own logs: `mark` in place of the whole of a text that shows a secret."""
        return mark if self._engine.pipeline.outbound.has_secret(text) else text

    def _check(self, content: Content, url: str | None) -> Verdict[Any]:
        pipeline, origin = self._engine.pipeline, self._origin(url, content.content_type)
        outcome = pipeline.assess(content, origin, self.channel, self._second_opinion)
        verdict = outcome.verdict
        if self.channel.records_clean or not verdict.is_clean or verdict.second_opinion:
            pipeline.record(outcome, self.client)
        return verdict

    def _origin(self, url: str | None, content_type: str | None) -> Origin:
        return Origin(url, self.client.name, content_type, self.tool, self.task, self._went_through)

    def _sent(self, outgoing: Outgoing) -> Outgoing:
        return outgoing._replace(tool=self.tool)


def _content(data: object, view: str | None, content_type: str | None) -> Content:
    """Misuse raises here. Later errors make the content unscanned."""
    if not isinstance(data, str | bytes):
        raise TypeError(
            f"content must be str or bytes, or a dict or a list, not {type(data).__name__}"
        )
    view = None if view is None else choose_view(view, None)
    if view == SCREENSHOT and isinstance(data, str):
        raise TypeError("a screenshot must be the bytes of an image, not a str")
    return Content(data, view, content_type)
