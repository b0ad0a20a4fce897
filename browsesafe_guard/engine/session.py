"""All that an adapter talks to. docs/adapters.md shows how to write one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, AnyStr

from browsesafe_guard.audit.log import audit_record, withholding_secrets
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.documents.document import Content
from browsesafe_guard.documents.formats import choose_view
from browsesafe_guard.engine.client import Channel, Client
from browsesafe_guard.engine.engine import Engine
from browsesafe_guard.engine.requests import HeldRequest, hold_request
from browsesafe_guard.engine.responses import ResponseCheck
from browsesafe_guard.engine.streams import MessageStream
from browsesafe_guard.policy.outbound.rules import Outgoing
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.verdict import Verdict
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

    @property
    def policy(self) -> Policy:
        return self._engine.pipeline.policy

    def through(self, channel: Channel) -> "Session":
        """The same session, for content that reaches the agent by another way."""
        return replace(self, channel=channel)

    # What the agent receives.

    def check(
        self,
        content: AnyStr,
        view: str | None = None,
        url: str | None = None,
        *,
        content_type: str | None = None,
        frames: Sequence[tuple[int, int]] = (),
    ) -> Verdict[AnyStr]:
        """Decide what the agent may read of `content`. Without a view, its format is detected.

        `frames` are the start and end of each frame, in order, in a page that was joined with them.
        """
        return self._check(_content(content, view, content_type)._replace(frames=frames), url)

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

    def dry_run(
        self, content: bytes, view: str | None, url: str | None, content_type: str | None
    ) -> AuditRecord:
        """The record that `check` would write, with its excerpts. Nothing is logged."""
        pipeline, origin = self._engine.pipeline, self._origin(url, content_type)
        outcome = pipeline.assess(_content(content, view, content_type), origin, self.channel)
        shown = withholding_secrets(*outcome, pipeline.outbound)
        return audit_record(*shown, pipeline.rules, always_quotes=True)

    # What the agent sends.

    @property
    def watches_requests(self) -> bool:
        """While this is false, no request would be objected to."""
        return self.policy.outbound.has_limits or not self.client.flagged.is_empty()

    def check_request(self, outgoing: Outgoing) -> Verdict[Any] | None:
        """None if the policy has nothing against it. Do not send it if the action is `block`."""
        held = self.hold_request(outgoing)
        return None if held is None else held.settle()

    def hold_request(self, outgoing: Outgoing) -> HeldRequest | None:
        """`check_request` in two steps, so that a person can be asked in between."""
        return hold_request(self._engine.pipeline, self.client, outgoing)

    def needs_body(self, outgoing: Outgoing) -> bool:
        """Whether some secret may not go there, so that the whole body must be checked."""
        return self._engine.pipeline.outbound.needs_body(outgoing)

    def secret_in(self, outgoing: Outgoing) -> str | None:
        """The name of a secret that it holds and that may not go there."""
        secret = self._engine.pipeline.outbound.secret_in(outgoing)
        return None if secret is None else secret.name

    def mask(self, text: str, mark: str = "[secret]") -> str:
        """For an adapter's own logs: `mark` in place of the whole of a text that shows a secret."""
        return mark if self._engine.pipeline.outbound.has_secret(text) else text

    def _check(self, content: Content, url: str | None) -> Verdict[Any]:
        return self._engine.pipeline.check(content, url, self.client, self.channel)

    def _origin(self, url: str | None, content_type: str | None) -> Origin:
        return Origin(url, self.client.name, content_type)


def _content(data: str | bytes, view: str | None, content_type: str | None) -> Content:
    """Misuse raises here. Later errors make the content unscanned."""
    if not isinstance(data, str | bytes):
        raise TypeError(f"content must be str or bytes, not {type(data).__name__}")
    view = None if view is None else choose_view(view, None)
    if view == SCREENSHOT and isinstance(data, str):
        raise TypeError("a screenshot must be the bytes of an image, not a str")
    return Content(data, view, content_type)
