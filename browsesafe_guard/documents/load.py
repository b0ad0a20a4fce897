"""Choose how content is read."""

import codecs
from collections.abc import Iterator

from browsesafe_guard.documents.binary import NOT_READ, strings_in
from browsesafe_guard.documents.charsets import BinaryData
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import (
    PDF,
    choose_view,
    is_media,
    is_picture,
    is_shown_as_text,
)
from browsesafe_guard.documents.readings import text_readings
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.documents.signatures import IN_TEXT, Kind, as_bytes, kind_of, kinds_within
from browsesafe_guard.errors import Unreadable, too_large
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.views import SCREENSHOT

_UTF16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def load(
    content: Content,
    shows_media: bool,
    screenshots: ScreenshotReader,
    limits: Limits,
    deadline: float,
) -> Iterator[Document]:
    """The content as it is meant to be read, its parts, and what other clients may make of it.

    `shows_media` is false where a label such as image/png does not make it an image to the agent.
    Each document is made when it is asked for, and any of them can raise Unreadable.
    """

    def parts(source: str | bytes, kind: Kind, *, is_sure: bool = True) -> Iterator[Document]:
        from browsesafe_guard.documents.container import Container  # pages need none of it

        container = Container(screenshots, limits, deadline)
        return container.documents(content._replace(data=source), kind, is_sure=is_sure)

    data, view, content_type = content[:3]
    if len(data) > limits.max_bytes:
        raise too_large(limits.max_bytes)
    is_shown_media = shows_media and view is None and is_media(content_type)
    if isinstance(data, bytes):
        is_named = (view or is_shown_media) and choose_view(view, content_type) == SCREENSHOT
        if is_named or (view is None and content_type is None and is_picture(data)):
            yield screenshots.read(data, content.page_text, limits.max_pixels, deadline)
            return
        if is_shown_media and label_of(content_type) == PDF:
            yield from parts(data, Kind.PDF)
            return
    if is_shown_media:
        raise Unreadable("sound, video and this kind of image are not read")

    raw = as_bytes(data)
    kind = kind_of(raw, content_type)
    if kind in IN_TEXT:
        is_text_first = view not in (None, "text") or choose_view(view, content_type) == "html"
    else:
        kind = kind if isinstance(data, bytes) else None
        is_text_first = view is not None or is_shown_as_text(content_type)
    if kind and not is_text_first:
        yield from parts(data, kind)
        return

    readings = text_readings(content)
    try:
        first = next(readings)
    except Unreadable as error:
        if kind:
            yield from parts(data, kind)
            return
        if not isinstance(error, BinaryData):
            raise
        first = Document(strings_in(raw), unread=(NOT_READ,))
    yield first
    yield from readings
    if isinstance(data, bytes) and data.startswith(_UTF16):  # as PowerShell saves a tool's output
        raw = as_bytes(data := first.text)
        kind = kind or kind_of(raw, content_type)
    for other in dict.fromkeys(filter(None, (kind, *kinds_within(raw)))):
        if other is Kind.JSON:
            if not content.is_for_installer:  # an index is full of hashes, and holds no files
                yield from parts(first.text, other, is_sure=False)
        elif isinstance(data, bytes) or other in IN_TEXT:  # it may only mention a format's mark
            for part in parts(data, other, is_sure=other is kind and other is not Kind.PDF):
                part.place = None  # it is no place in the first reading's text
                yield part
