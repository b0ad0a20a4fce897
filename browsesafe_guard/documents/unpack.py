"""Open a container and all those inside it, down to the parts that hold no others."""

from collections.abc import Callable, Iterator

from browsesafe_guard.documents.archives import decompressed, loose_text, tar_members
from browsesafe_guard.documents.document import Unread
from browsesafe_guard.documents.formats import label_for
from browsesafe_guard.documents.json_files import files_in_json
from browsesafe_guard.documents.mail import mail_parts, mailbox_messages
from browsesafe_guard.documents.office import zip_parts
from browsesafe_guard.documents.parts import DEEPEST_NESTING, Budget, Form, Part, too_deep
from browsesafe_guard.documents.pdf import pdf_parts
from browsesafe_guard.documents.rtf import rtf_text
from browsesafe_guard.documents.signatures import Kind, kind_of, kinds_within
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.content_types import label_of

_OPENERS: dict[Kind, Callable[[bytes, Budget], Iterator[Part]]] = {
    Kind.ZIP: zip_parts,
    Kind.TAR: tar_members,
    Kind.COMPRESSED: decompressed,
    Kind.PDF: pdf_parts,
    Kind.MAIL: mail_parts,
    Kind.MAILBOX: mailbox_messages,
    Kind.RTF: rtf_text,
    Kind.JSON: files_in_json,
}


def unpack(
    whole: Part, kind: Kind, budget: Budget, *, is_sure: bool = True, depth: int = 0
) -> Iterator[Part]:
    """Raises Unreadable past a limit. Damage is a part that is unread, if the kind `is_sure`."""
    if depth >= DEEPEST_NESTING:
        raise too_deep()
    try:
        for part in _OPENERS[kind](whole.data, budget):
            place = whole.place if depth else part.place
            part = part._replace(path=whole.path + part.path, place=place)
            if part.form is Form.FILE and part.data:
                yield from _file(part, budget, depth + 1)
            else:
                yield part
    except Unreadable:
        raise
    except Exception:  # each parser has errors of its own, and lets others through
        if is_sure:
            yield whole._replace(data=b"", unread=Unread(f"it is a damaged {kind.value}"))
            yield loose_text(whole.data)._replace(path=whole.path, place=whole.place)


def _file(part: Part, budget: Budget, depth: int) -> Iterator[Part]:
    if part.path and label_of(part.content_type) in ("", "application/octet-stream"):
        part = part._replace(content_type=label_for(part.path[-1].name))
    if kind := kind_of(part.data, part.content_type):
        yield part._replace(form=Form.SOURCE)
        yield from unpack(part, kind, budget, depth=depth)
    else:
        yield part
        for kind in kinds_within(part.data):
            yield from unpack(part, kind, budget, is_sure=False, depth=depth)
