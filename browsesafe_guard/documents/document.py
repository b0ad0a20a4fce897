"""What goes into `load`, and what comes out."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from browsesafe_guard.verdict import Finding
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.vision.layout import PageText


class Content(NamedTuple):
    """Something on its way to the agent, with what the adapter knows of it."""

    data: str | bytes
    view: str | None = None
    content_type: str | None = None
    frames: Sequence[Span] = ()
    """Where the frames lie, in a page that was joined with them."""
    page_text: PageText | None = None
    """The text that a live page says its screenshot shows."""
    is_for_installer: bool = False
    """The client that asked for it is pip, npm or the like. The origin has no say in this."""


class Unread(NamedTuple):
    """Something in the content that was not read."""

    why: str
    """The agent may read it, so it gives a part's number and never its name."""
    kind: Literal["unscanned", "binary", "embedded"] = "unscanned"
    """`binary` is a file in a format that is not read, such as a git pack. `embedded` is a
    picture, a sound or other opaque data inside a file that was otherwise read."""


@dataclasses.dataclass
class Document:
    """One reading of some content or of a part. This kind cannot be edited; subclasses may be."""

    text: str = ""
    view: str = "text"
    """What the policy, the calibration and the log call it."""
    syntax: str = "text"
    """The view that parses `text`."""
    is_excerpt: bool = False
    """It was cut out of the first reading, so a redaction there removes its text too."""
    has_illegible_text: bool = False
    can_warn: bool = False
    can_redact: bool = False
    part: str = ""
    """Where it lies in a container, such as `attachment a.xlsx > sheet Costs`. It is page text."""
    unread: tuple[Unread, ...] = ()
    place: Span | None = None
    """The stretch of the first reading that holds this part, if that can be removed."""

    def locate(self, finding: Finding, passage: Passage) -> Finding:
        """The finding, with its place in the content if it has one."""
        return finding

    def warned(self) -> str | bytes | None:
        """The content with a warning, or None if that would damage it."""
        return None

    def without(self, passages: Iterable[Passage]) -> "Document":
        return self

    def rebuilt(self) -> str | bytes | None:
        """The content as `without` has left it, or None if that would damage it."""
        return None

    def without_parts(self, parts: Iterable["Document"]) -> str | bytes | None:
        """The content with a mark in the `place` of each part, or None if that cannot be done."""
        return None
