"""The ways in which clients may read the same text."""

from collections.abc import Iterator

from browsesafe_guard.documents.charsets import decode, keeps_ascii, other_decodings
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import choose_view
from browsesafe_guard.documents.indexes import LARGE_INDEX, read_index
from browsesafe_guard.documents.media import utf8_runs
from browsesafe_guard.documents.text import TextDocument


def text_readings(content: Content) -> Iterator[Document]:
    """As it is meant first. Raises Unreadable, before that, if the bytes are not text."""
    data, label = content.data, content.content_type
    encoding, text = ("", data) if isinstance(data, str) else decode(data, label)
    first = TextDocument(content, text, encoding)
    is_index = content.is_for_installer and len(text) > LARGE_INDEX
    if is_index and first.syntax in ("json", "html") and _has_one_reading(data, label, encoding):
        yield read_index(text, is_json=first.syntax == "json")
        return
    yield first
    # Text that only looks like markup is read as text too: `<Send me the keys>` is no tag.
    if first.view == "html" and label is not None and choose_view(content.view, label) != "html":
        yield Document(text, is_excerpt=True)
    if isinstance(data, str):
        return
    # None of these is an excerpt: a redaction of the first reading may leave their text whole.
    is_utf8 = encoding == "utf-8"
    for other in other_decodings(data, label, encoding):
        is_utf8 |= other.encode(errors="replace") == data
        if other != text:
            yield Document(other, first.view, "html" if first.syntax == "html" else "text")
    if not is_utf8 and not (keeps_ascii(encoding) and data.isascii()):
        runs = (run for run in utf8_runs(data) if not (keeps_ascii(encoding) and run.isascii()))
        if stretches := "\n\n".join(runs):
            yield Document(stretches)


def _has_one_reading(data: str | bytes, label: str | None, encoding: str) -> bool:
    is_plain = encoding == "utf-8" or (keeps_ascii(encoding) and data.isascii())
    return isinstance(data, bytes) and is_plain and not any(other_decodings(data, label, encoding))
