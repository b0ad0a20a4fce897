"""All the text inside a file, for the search for secrets in what the agent sends."""

from collections.abc import Iterator
from contextlib import suppress

from browsesafe_guard.documents.charsets import decode, starts_as_binary
from browsesafe_guard.documents.signatures import Kind, kind_of, kinds_within
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.policy.schema import Limits

_LONGEST_BOUNDARY = 200


def contents_of(data: bytes, content_type: str | None, limits: Limits) -> Iterator[bytes]:
    """What the bytes hold but do not show. Pictures are not read.

    Raises Unreadable past a limit, or at the end if a part is encrypted or damaged.
    """
    boundary, is_line, _ = data[2:_LONGEST_BOUNDARY].partition(b"\n")
    if data.startswith(b"--") and is_line:  # a form with files, whatever its label says
        data = b'Content-Type: multipart/form-data; boundary="%b"\n\n%b' % (boundary.strip(), data)
        kind: Kind | None = Kind.MAIL
    else:
        kind = kind_of(data, content_type)
    if kind is None:
        yield from _recoded(data, content_type)
    if not (kinds := [kind] if kind else list(kinds_within(data))):
        return
    from browsesafe_guard.documents.parts import Budget, Form, Part
    from browsesafe_guard.documents.unpack import unpack

    budget, unread = Budget(len(data), limits), []
    for each in kinds:
        for part in unpack(Part((), data), each, budget, is_sure=each is kind):
            if part.unread:
                unread.append(part.explain(part.unread).why)
            elif part.data:
                yield part.data
                if part.form is Form.FILE:
                    yield from _recoded(part.data, part.content_type)
    if unread:
        raise Unreadable(unread[0])


def _recoded(data: bytes, content_type: str | None) -> Iterator[bytes]:
    """Text in another encoding, as UTF-8."""
    if not data.isascii() and not starts_as_binary(data):
        with suppress(Unreadable):
            encoding, text = decode(data, content_type)
            if encoding != "utf-8":
                yield text.encode(errors="replace")
