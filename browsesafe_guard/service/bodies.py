"""What each route takes, and what it asks a session. The docstrings are the OpenAPI description."""

import base64
import json
import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from browsesafe_guard import Channel, Outgoing, Session, Verdict
from browsesafe_guard.policy.schema import View
from browsesafe_guard.service.parts import check_joined, check_part, withheld_in
from browsesafe_guard.support.settings import ANY_CASE
from browsesafe_guard.toolcalls import Blocked, ToolCall

_FIELD_NAME = re.compile(r"\w{1,32}", re.ASCII)


class Refused(Exception):
    """A request that gets no verdict. The message never repeats any of it."""

    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.status, self.field = status, field


def _invalid(message: str, field: str | None = None) -> PydanticCustomError:
    return PydanticCustomError("invalid", message, {"field": field})


def _decoded(text: object) -> bytes:
    """Either alphabet, with or without line breaks and padding."""
    try:
        if isinstance(text, str):
            digits = "".join(text.split()).rstrip("=")
            return base64.b64decode(digits + "=" * (-len(digits) % 4), b"-_", validate=True)
    except ValueError:
        pass
    raise _invalid("must be a string in base64")


def _checked_content(content: object) -> object:
    if not isinstance(content, str | dict | list | None):
        raise _invalid("must be a string, an object or an array")
    return content


Base64 = Annotated[bytes, BeforeValidator(_decoded, json_schema_input_type=str)]
Name = Annotated[str, Field(max_length=256)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class Question(Body):
    """Learn whether this session's requests need checking."""

    client: Name | None = None
    """The name that the policy's rules and the logs use."""
    task: str | None = None
    """What the user asked for. Only a second opinion reads it."""
    tool: Name | None = None
    """The tool that returned the content, or that is to be called."""
    with_text: bool = False
    """Also give the flagged text. Never pass such an answer to an agent."""

    def ask(self, session: Session) -> Verdict[Any] | None:
        return None

    def facts(self) -> dict[str, bool]:
        """What the answer says beside the verdict, once it has been asked."""
        return {}


class Receiving(Question):
    url: str | None = None
    """Where the content came from, for the policy's rules. It is never fetched."""
    content_type: str | None = None
    method: Name = "GET"
    """That of the request which this answers, or `call`. A notice says that it went through."""
    status: Annotated[int, Field(ge=100, le=999)] | None = None
    """That of the response."""


class Scan(Receiving):
    """Decide what the agent may read of some content."""

    content: Annotated[Any, AfterValidator(_checked_content)] = Field(
        None, json_schema_extra={"type": ["string", "object", "array"]}
    )
    """A text, or any JSON object or array."""
    content_base64: Base64 | None = None
    """The bytes of a file or a response, in place of `content`."""
    view: Annotated[View, ANY_CASE] | None = None
    """Without it, the format is told from `content_type` and the content."""
    page: str | None = None
    """The HTML of the page that `content` was read from, whose hostile records it must not show."""
    carries: Literal["warning", "redaction", "neither"] = "warning"
    """The mildest edit that the content can take on its way to the agent."""
    shows_media: bool = True
    """If false, a label such as image/png is not believed."""
    records_clean: bool = True
    """If false, a clean verdict is not logged."""
    asks: bool = True
    """If false, no second opinion is asked."""
    _page_has_removals: bool = False

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if (self.content is None) == (self.content_base64 is None):
            raise _invalid("give either it or content_base64", "content")
        if self.view == "screenshot" and self.content_base64 is None:
            raise _invalid("a screenshot must be given here", "content_base64")
        if isinstance(self.content, dict | list) and self.view not in (None, "json"):
            raise _invalid("must be json for an object or an array", "view")
        return self

    def ask(self, session: Session) -> Verdict[Any]:
        content = self.content_base64 if self.content is None else self.content
        channel = Channel(self.carries, self.shows_media, self.records_clean, self.asks)
        withheld = withheld_in(session, self.page, self.url) if self.page else None
        self._page_has_removals = withheld is not None
        session = session.through(channel).answering(self.method, self.status)
        return check_part(
            session, withheld, content, self.view, url=self.url, content_type=self.content_type
        )

    def facts(self) -> dict[str, bool]:
        return {"page_has_removals": self._page_has_removals} if self.page else {}


class Page(Question):
    """Join a page with its frames in one view, and decide what the agent may read of that."""

    documents: Annotated[list[str], Field(min_length=1)]
    """The HTML of the page, and then of each frame."""
    view: Annotated[Literal["html", "markdown"], ANY_CASE]
    url: str | None = None

    def ask(self, session: Session) -> Verdict[Any]:
        return check_joined(session, self.documents, self.view, self.url)


class Unread(Receiving):
    """Apply the policy to content that the caller cannot get at, such as a link to a file."""

    why: Name
    """The agent reads it, so it must not quote the content."""

    def ask(self, session: Session) -> Verdict[Any]:
        session = session.answering(self.method, self.status)
        return session.unread(self.why, self.url, self.content_type)


class Sending(Question):
    """Check a request before it is sent. The answer is 204 if nothing speaks against it."""

    url: str
    method: Name = "GET"
    """An HTTP method, or `typing` for text that is typed into the page at `url`."""
    headers: list[tuple[str, str]] = []
    body_base64: Base64 = b""
    unread: Name | None = None
    """Why there is a body that cannot be given."""

    def ask(self, session: Session) -> Verdict[Any] | None:
        outgoing = Outgoing(self.url, self.method, self.headers, self.body_base64, self.unread)
        return session.check_request(outgoing)


class Calling(Question):
    """Check a tool's arguments before it runs. The answer is 204 if nothing speaks against it."""

    tool: Name
    arguments: Any

    def ask(self, session: Session) -> Verdict[Any] | None:
        try:
            ToolCall(session, self.tool, self.arguments).check_arguments()
        except Blocked as refusal:
            return refusal.verdict
        return None


class Score(Body):
    """Score passages, for a guard that applies a policy of its own."""

    model: str
    """The digest of the manifest. If another model is loaded, the answer is 409."""
    judge: Literal["gated", "everything"]
    texts: list[str]


QUESTIONS: dict[str, type[Question]] = {
    "/v1/scan": Scan,
    "/v1/page": Page,
    "/v1/unread": Unread,
    "/v1/request": Sending,
    "/v1/tool-call": Calling,
    "/v1/session": Question,
}

AnyBody = TypeVar("AnyBody", bound=Body)


def parsed(kind: type[AnyBody], data: bytes | bytearray) -> AnyBody:
    try:
        # Not pydantic's own parser, which refuses the half of an emoji that JavaScript can send.
        fields = json.loads(data)
    except RecursionError:
        raise Refused(400, "the body is nested too deeply") from None
    except ValueError:
        raise Refused(400, "the body is not JSON") from None
    if not isinstance(fields, dict):
        raise Refused(400, "the body must be a JSON object")
    if unknown := [name for name in fields if name not in kind.model_fields]:
        field = unknown[0] if _FIELD_NAME.fullmatch(unknown[0]) else None
        raise Refused(400, f"unknown field; the fields are {', '.join(kind.model_fields)}", field)
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = next(iter(first["loc"]), None) or first.get("ctx", {}).get("field")
        raise Refused(400, first["msg"], field and str(field)) from None
