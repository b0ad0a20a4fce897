"""Content that is a PDF: its text layer, notes, form values and metadata are read as text."""

import dataclasses
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

from browsesafe_guard.engine.scoring import Read
from browsesafe_guard.errors import TIMED_OUT, Unreadable
from browsesafe_guard.verdict import Finding


class Pdf:
    view = "text"
    can_warn = False
    can_redact = False
    has_illegible_text = False

    def __init__(self, data: bytes, read: Read, max_bytes: int, deadline: float) -> None:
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
        self.reading = read(done.stdout.decode(), self.view)

    def findings(self) -> tuple[Finding, ...]:
        return tuple(dataclasses.replace(f, start=None, end=None) for f in self.reading.findings())

    def warned(self) -> None:
        return None

    def redacted(self) -> None:
        return None
