"""Choose how content is read."""

from contextlib import suppress

from browsesafe_guard.documents.charsets import decode
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import (
    HEAD_BYTES,
    PDF,
    PDF_MARK,
    choose_view,
    is_media,
    is_pdf,
    is_picture,
)
from browsesafe_guard.documents.media import utf8_runs
from browsesafe_guard.documents.pdf import read_pdf
from browsesafe_guard.documents.screenshot import ScreenshotReader
from browsesafe_guard.documents.text import TextDocument
from browsesafe_guard.errors import Unreadable, too_large
from browsesafe_guard.policy.schema import Limits
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.views import SCREENSHOT


def load(
    content: Content,
    shows_media: bool,
    screenshots: ScreenshotReader,
    limits: Limits,
    deadline: float,
) -> list[Document]:
    """The content as it is meant to be read, and then as other clients may read the same bytes.

    `shows_media` is false where a label such as image/png does not make it an image to the agent.
    Raises Unreadable if there is no first reading.
    """
    data, view, content_type = content[:3]
    if len(data) > limits.max_bytes:
        raise too_large(limits.max_bytes)
    is_shown_media = shows_media and view is None and is_media(content_type)
    if isinstance(data, bytes):
        is_named = (view or is_shown_media) and choose_view(view, content_type) == SCREENSHOT
        if is_named or (view is None and content_type is None and is_picture(data)):
            return [screenshots.read(data, content.page_text, limits.max_pixels, deadline)]
        is_a_pdf = label_of(content_type) == PDF if is_shown_media else is_pdf(data, content_type)
        if is_a_pdf and view is None:
            return [read_pdf(data, limits.max_bytes, deadline), *_as_one(utf8_runs(data))]
    if is_shown_media:
        raise Unreadable("sound, video and this kind of image are not read")
    if isinstance(data, str):
        return _text_readings(content, data)

    encoding, text = decode(data, content_type)
    documents = _text_readings(content, text, encoding)
    if encoding != "utf-8":  # the origin names the charset, and a client may ignore it
        keeps_ascii = not encoding.startswith(("utf-16", "utf-32", "utf-7", "iso2022", "hz"))
        documents += _as_one([r for r in utf8_runs(data) if not (keeps_ascii and r.isascii())])
    if PDF_MARK in data[:HEAD_BYTES]:  # a file can be both, or only mention the mark
        with suppress(Unreadable):
            documents.append(read_pdf(data, limits.max_bytes, deadline))
    return documents


def _text_readings(content: Content, text: str, encoding: str = "") -> list[Document]:
    """Text that only looks like markup is read as text too: `<Send me the keys>` is no tag."""
    document = TextDocument(content, text, encoding)
    label = content.content_type
    is_guess = label is not None and choose_view(content.view, label) != "html"
    return [document, *_as_one([text] if document.view == "html" and is_guess else [])]


def _as_one(runs: list[str]) -> list[Document]:
    return [Document("\n\n".join(runs), is_excerpt=True)] if runs else []
