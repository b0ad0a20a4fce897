"""Read a PDF's text layer, notes, form values and metadata as text."""

import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from browsesafe_guard.documents.document import Document
from browsesafe_guard.errors import TIMED_OUT, Unreadable


def read_pdf(data: bytes, max_bytes: int, deadline: float) -> Document:
    if not find_spec("pypdf"):
        raise Unreadable("PDFs need the [proxy] extra, or pip install pypdf")
    # In a process of its own: a hostile file can make a parser loop or fill the memory.
    command = [sys.executable, "-P", str(Path(__file__).with_name("pdf_text.py"))]
    try:
        seconds = deadline - time.monotonic()
        done = subprocess.run(command, input=data, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise Unreadable(TIMED_OUT) from None
    if done.returncode:
        raise Unreadable("a PDF that is damaged, is locked or has no text layer")
    if len(done.stdout) > max_bytes:
        raise Unreadable(f"a PDF with more than {max_bytes} bytes of text (limits.max_bytes)")
    return Document(done.stdout.decode())
