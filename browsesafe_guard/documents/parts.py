"""What a container is opened into, and the limits on opening it."""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from browsesafe_guard.documents.document import Unread
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.passage import Span

MOST_PARTS = 50_000
DEEPEST_NESTING = 16
# Past `max_bytes`, a file may grow to this many times its own size, and times that limit.
_RATIO, _GROWTH = 100, 8
_MOST_PIXELS = 16_000_000

ENCRYPTED = Unread("it is encrypted")


class Form(Enum):
    """What a part's data is."""

    FILE = auto()
    """Bytes in any format, which may be a container in turn."""
    TEXT = auto()
    MARKUP = auto()
    """Text as a reader here wrote it out in HTML, which keeps values and links apart from prose."""
    SCAN = auto()
    """A picture that is all there is of a page. It is empty if nothing here can render it."""
    PICTURE = auto()
    """One that stands beside text. It too can be empty."""
    SOURCE = auto()
    """Bytes whose text is in other parts. They are searched for secrets, and not scored."""


_MOST_RENDERED = {Form.SCAN: 200, Form.PICTURE: 10}


class Step(NamedTuple):
    """One level of the way to a part, such as the second sheet, named Costs."""

    kind: str
    number: int
    name: str = ""


class Part(NamedTuple):
    """A piece of a container. With no path, it is the container's own text."""

    path: tuple[Step, ...] = ()
    data: bytes = b""
    """Text and markup are in UTF-8."""
    form: Form = Form.FILE
    content_type: str | None = None
    unread: Unread | None = None
    place: Span | None = None

    @property
    def named(self) -> str:
        """For people. It is page text."""
        return " > ".join(f"{step.kind} {step.name or step.number}" for step in self.path)

    def explain(self, unread: Unread) -> Unread:
        """For the agent, so by numbers alone."""
        where = " > ".join(f"{step.kind} {step.number}" for step in self.path)
        return unread._replace(why=f"{where}: {unread.why}") if where else unread


def text_part(path: tuple[Step, ...], text: str, form: Form = Form.TEXT) -> Part:
    return Part(path, text.encode(errors="replace"), form)


class Budget:
    """What is left for all the containers in one piece of content. Each method can refuse."""

    def __init__(self, size: int, limits: Limits, *, sees_pictures: bool = False) -> None:
        self.pixels_left = _MOST_PIXELS if sees_pictures else 0
        """For OCR of pictures that stand beside text. Those that it does not cover are listed."""
        self.renders_left = Counter(_MOST_RENDERED if sees_pictures else {})
        """How many more pages of PDFs may be turned into pictures of each form."""
        self._most_bytes = min(max(limits.max_bytes, size * _RATIO), limits.max_bytes * _GROWTH)
        self.bytes_left = self._most_bytes
        self._parts = 0

    def expand(self, size: int) -> None:
        checkpoint()
        self.bytes_left -= size
        if self.bytes_left < 0:
            raise Unreadable(f"it expands to over {self._most_bytes} bytes (limits.max_bytes)")

    def expect(self, parts: int) -> None:
        """Refuse before the work of parsing them."""
        if self._parts + parts > MOST_PARTS:
            raise Unreadable(f"it has more than {MOST_PARTS} parts")

    def count_part(self) -> None:
        checkpoint()
        self.expect(1)
        self._parts += 1


def too_deep() -> Unreadable:
    return Unreadable(f"it has parts nested more than {DEEPEST_NESTING} deep")
