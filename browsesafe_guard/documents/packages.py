"""How much is read of a package that goes to pip or npm, and not to the agent."""

import re
from collections.abc import Iterable, Iterator

from browsesafe_guard.documents.document import Unread
from browsesafe_guard.documents.parts import Form, Part

PIXELS_TO_READ = 500_000
_BYTES_TO_READ = 256 * 1024  # the model would take minutes over all the code of a large package
_FOR_READERS = re.compile(
    r"(?:^|/)(?:METADATA|PKG-INFO|package\.json|readme[^/]*|\.[^/]+)$|\.(?:mdc?|rst|txt)$",
    re.IGNORECASE,
)


def within_reach(parts: Iterable[Part]) -> Iterator[Part]:
    """What is written for readers comes first, and small files before large ones."""
    left, passed_over = _BYTES_TO_READ, 0
    for part in sorted(parts, key=_rank):
        if part.unread:  # such as the broken files with which a library tests itself
            yield part._replace(unread=part.unread._replace(kind="embedded"))
        elif part.form is Form.SOURCE:
            continue
        elif len(part.data) <= left and part.form is not Form.SCAN:
            left -= len(part.data)
            yield part
        else:
            passed_over += 1
    if passed_over:
        why = f"{passed_over} files of a large package were passed to its installer unread"
        yield Part(unread=Unread(why, "embedded"))


def _rank(part: Part) -> tuple[bool, int]:
    return not (part.path and _FOR_READERS.search(part.path[-1].name)), len(part.data)
