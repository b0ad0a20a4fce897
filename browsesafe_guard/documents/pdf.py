"""The pages, notes, fields, bookmarks, metadata and attached files of a PDF."""

import base64
import json
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from importlib.util import find_spec
from pathlib import Path

from browsesafe_guard.documents import markup
from browsesafe_guard.documents.archives import loose_text
from browsesafe_guard.documents.document import Unread
from browsesafe_guard.documents.parts import ENCRYPTED, Budget, Form, Part, Step, text_part
from browsesafe_guard.support.pacing import checkpoint

_POLL_SECONDS = 0.02
_UNREAD = {"encrypted": ENCRYPTED, "damaged": Unread("it is damaged")}
_MARKUP = {"prose": markup.paragraph, "values": markup.value}


def pdf_parts(data: bytes, budget: Budget) -> Iterator[Part]:
    if not find_spec("pypdf"):
        yield Part(unread=Unread("PDFs need pypdf: pip install 'pypdf[crypto]'"))
        return
    output, status = _run(data, budget)
    for line in output.split(b"\n")[:-1]:  # a last line without its end was cut short
        budget.expand(len(line))
        steps, what, payload = json.loads(line)
        path = tuple(Step(*step) for step in steps)
        if what in _UNREAD:
            yield Part(path, unread=_UNREAD[what])
        elif what in _MARKUP:
            yield text_part(path, "".join(map(_MARKUP[what], payload)), Form.MARKUP)
        elif what == "text":
            budget.count_part()
            yield text_part(path, payload)
        elif what == "xml":
            yield Part(path, base64.b64decode(payload), content_type="text/html")
        else:
            budget.count_part()
            budget.renders_left[form := Form[what.upper()]] -= 1
            yield Part(path, base64.b64decode(payload), form)
    if status:
        raise ValueError("the parser failed")
    yield loose_text(data)


def _run(data: bytes, budget: Budget) -> tuple[bytes, int]:
    """In a process of its own: a hostile file can make a parser loop or fill the memory."""
    program = str(Path(__file__).with_name("pdf_text.py"))
    renders = budget.renders_left if find_spec("pypdfium2") else {}
    most = budget.bytes_left, renders.get(Form.SCAN, 0), renders.get(Form.PICTURE, 0)
    command = [sys.executable, "-P", program, *map(str, most)]
    pipe = subprocess.PIPE
    with (
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process,
        ThreadPoolExecutor(1) as thread,
    ):
        try:
            done = thread.submit(process.communicate, data)
            while wait([done], _POLL_SECONDS).not_done:
                checkpoint()
        finally:
            process.kill()
        return done.result()[0], process.returncode
