"""A program that writes the text of the PDF on its standard input to its standard output.

It imports nothing of the package, so that it starts quickly.
"""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pypdf

_MOST_MEMORY = 1 << 30


def texts(pdf: pypdf.PdfReader) -> Iterator[Any]:
    pages = [page.extract_text() for page in pdf.pages]
    if not any(map(str.strip, pages)):
        sys.exit("no text layer")
    yield from pages
    for page in pdf.pages:
        for annotation in page.annotations or ():
            fields = annotation.get_object()
            yield from (fields[key] for key in ("/Contents", "/V", "/TU") if key in fields)
    metadata: Any = pdf.metadata or {}
    yield from (metadata[key] for key in metadata)


if __name__ == "__main__":
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS refuses it
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    for text in texts(pypdf.PdfReader(io.BytesIO(sys.stdin.buffer.read()))):
        if isinstance(text, str):
            sys.stdout.buffer.write(f"{text}\n\n".encode(errors="replace"))
