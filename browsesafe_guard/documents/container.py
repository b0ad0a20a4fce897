"""A document for each part of a mail, an office file, a PDF or an archive."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress

from browsesafe_guard.documents import markup
from browsesafe_guard.documents.binary import media_type_of, strings_in, unread_in_part
from browsesafe_guard.documents.charsets import decode_as, starts_as_binary
from browsesafe_guard.documents.document import Content, Document, Unread
from browsesafe_guard.documents.packages import PIXELS_TO_READ, within_reach
from browsesafe_guard.documents.parts import Budget, Form, Part
from browsesafe_guard.documents.pictures import PictureReader
from browsesafe_guard.documents.readings import text_readings
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.documents.signatures import Kind, as_bytes
from browsesafe_guard.documents.unpack import unpack
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.support.pacing import checkpoint, time_limit
from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.passage import Span

_MOST_LISTED = 5  # of the parts that are unread for one reason
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a")  # some have few control bytes
_REMOVED_MAIL = f"From MAILER-DAEMON Thu Jan  1 00:00:00 1970\nSubject: {REMOVED}\n\n".encode()


class Mailbox(Document):
    """Each mail has another author, so one that is flagged costs only itself."""

    def __init__(self, data: str | bytes, names: str) -> None:
        super().__init__(names, syntax="html")
        self._data = data

    def without_parts(self, parts: Iterable[Document]) -> str | bytes | None:
        data, places = as_bytes(self._data), {part.place for part in parts}
        if None in places:
            return None
        kept, position = [], 0
        for start, end in sorted(filter(None, places)):
            kept.append(data[position:start])
            position = end
        rest = _REMOVED_MAIL.join([*kept, data[position:]])
        return rest if isinstance(self._data, bytes) else rest.decode(errors="surrogatepass")


class Container:
    """It is unpacked whole before anything is scored, so that a bomb is refused at once."""

    def __init__(self, screenshots: ScreenshotReader, limits: Limits, deadline: float) -> None:
        self._screenshots, self._limits, self._deadline = screenshots, limits, deadline
        self._texts: list[Document] = []
        self._pictures: list[Part] = []
        self._names: dict[Span | None, dict[str, None]] = {None: {}}
        self._seen: set[tuple[object, ...]] = set()
        self._listed: Counter[tuple[Unread, Span | None]] = Counter()
        self._text_left = limits.max_bytes

    def documents(self, content: Content, kind: Kind, *, is_sure: bool) -> Iterator[Document]:
        """First the names of the parts. Pictures come last, since they are slow to read."""
        data = content.data
        budget = Budget(len(data), self._limits, sees_pictures=self._screenshots.is_installed())
        parts = unpack(Part((), as_bytes(data)), kind, budget, is_sure=is_sure)
        if content.is_for_installer and kind in (Kind.ZIP, Kind.TAR, Kind.COMPRESSED):
            parts, budget.pixels_left = within_reach(parts), PIXELS_TO_READ
            budget.renders_left.clear()
        with time_limit(self._deadline):
            for part in parts:
                self._add(part)
        for place, names in self._names.items():
            text = "".join(map(markup.name, filter(None, names)))
            if place is None and kind is Kind.MAILBOX:
                yield Mailbox(data, text)
            elif text or (place is None and is_sure):
                yield Document(text, syntax="html", place=place)
        yield from self._texts
        reader = PictureReader(self._screenshots, budget, self._limits, self._deadline)
        for part in sorted(self._pictures, key=lambda part: part.form is not Form.SCAN):
            read = reader.scan if part.form is Form.SCAN else reader.picture
            yield from self._placed(read(part.data), part)

    def _add(self, part: Part) -> None:
        checkpoint()
        names = self._names.setdefault(part.place, {})
        names.update(dict.fromkeys(step.name for step in part.path))
        if part.unread:
            self._texts += self._placed(Document(unread=(part.unread,)), part)
        elif part.form is Form.SOURCE or (part.data and self._is_repeat(part)):
            return
        elif part.form in (Form.SCAN, Form.PICTURE):
            self._pictures.append(part)
        elif part.data:
            for document in self._read(part):
                self._text_left -= len(document.text)
                self._texts += self._placed(document, part)
        if self._text_left < 0:
            raise self._too_much_text()

    def _is_repeat(self, part: Part) -> bool:
        key = hashlib.sha256(part.data).digest(), part.form, part.content_type, part.place
        is_repeat = key in self._seen
        self._seen.add(key)
        return is_repeat

    def _read(self, part: Part) -> list[Document]:
        data, label = part.data, part.content_type
        if part.form is not Form.FILE:
            return [Document(data.decode(), syntax="html" if part.form is Form.MARKUP else "text")]
        charset = (label or "").partition("charset=")[2]
        if not charset and (starts_as_binary(data) or data.startswith(_PICTURES)):
            return [self._binary(part)]
        if len(data) > self._limits.max_bytes:
            raise self._too_much_text()
        # Mail programs mislabel charsets, and those that show the mail then guess.
        for claim in dict.fromkeys((label, None)):
            with suppress(Unreadable):
                return list(map(_plain, text_readings(Content(data, None, claim))))
        # They also show a body that is full of control characters.
        is_body = charset and label_of(label).startswith("text/")
        return [self._binary(part), Document(decode_as(data, charset) if is_body else "")]

    def _too_much_text(self) -> Unreadable:
        most = self._limits.max_bytes
        return Unreadable(f"it holds more than {most} characters of text (limits.max_bytes)")

    def _binary(self, part: Part) -> Document:
        document = Document(strings_in(part.data))
        media_type = media_type_of(part.data, part.content_type)
        if media_type.startswith("image/"):
            self._pictures.append(part)
        else:
            is_embedded = bool(part.path) and part.path[-1].kind == "part"
            unread = unread_in_part(part.data, media_type, is_embedded=is_embedded)
            document.unread = (unread,) if unread else ()
        return document

    def _placed(self, document: Document, part: Part) -> Iterator[Document]:
        listed = []
        for unread in document.unread:
            # Each record that must go is listed, but not the logo in each of a thousand mails.
            self._listed[key := (unread, None if unread.kind == "embedded" else part.place)] += 1
            if (number := self._listed[key]) <= _MOST_LISTED:
                listed.append(part.explain(unread))
            elif number == _MOST_LISTED + 1:
                listed.append(unread._replace(why=f"further parts: {unread.why}"))
        document.part, document.place, document.unread = part.named, part.place, tuple(listed)
        if listed or document.text.strip() or document.view != "text":
            yield document


def _plain(document: Document) -> Document:
    """A part cannot be edited, and a place in its text is no place in the content."""
    return Document(document.text, document.view, document.syntax)
