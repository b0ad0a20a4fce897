"""Serve the page on loopback, to whoever has the token."""

import json
import secrets
from contextlib import suppress
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from pydantic import ValidationError

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.handler import QuietHandler
from browsesafe_guard.tuning.review.review import Review
from browsesafe_guard.tuning.review.selection import Selection

_FILES = {file.name: file for file in Path(__file__).with_name("page").iterdir()}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_EXPORTS = {"decisions.csv": "text/csv", "decisions.jsonl": "application/jsonl"}
_LARGEST_REQUEST = 1 << 20
# Trusted types make a string that is assigned as markup an error, should a later edit try it.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self';"
    " connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none';"
    " frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer(ThreadingHTTPServer):
    request_queue_size = 32  # the page asks for all of its scripts at once

    def __init__(self, review: Review, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        self.review, self.token = review, secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"


class _Handler(QuietHandler):
    server: ReviewServer
    fixed_headers = _HEADERS

    def do_GET(self) -> None:
        if (name := self._allowed_name()) in _EXPORTS:
            self._export(name)
        elif name is not None and (file := _FILES.get(name or "index.html")):
            self.answer(200, file.read_text("utf-8"), _TYPES[file.suffix])
        elif name is not None:
            self.answer(404, "Not found.")

    def do_POST(self) -> None:
        if (name := self._allowed_name()) is None:
            return
        length = self.headers.get("Content-Length", "")[:9]
        if not length.isdecimal() or int(length) > _LARGEST_REQUEST:
            self.answer(413, "The request is too large.")
            return
        try:
            answer = self.server.review.answer(name, self.rfile.read(int(length)))
        except ValidationError as error:
            self.answer(400, _problem(error))
        except InputError as error:
            self.answer(400, str(error))
        else:
            self.answer(200, json.dumps(answer), "application/json")

    def _export(self, name: str) -> None:
        written = parse_qs(urlsplit(self.path).query).get("selection", ["{}"])[0]
        try:
            selection = Selection.model_validate_json(written)
        except ValidationError as error:
            self.answer(400, _problem(error))
            return
        headers = {"Content-Disposition": f"attachment; filename={name}"}
        with suppress(ConnectionError):
            self.start_answer(200, _EXPORTS[name], headers)
            for piece in self.server.review.export_decisions(selection, as_table="csv" in name):
                self.wfile.write(piece)

    def _allowed_name(self) -> str | None:
        """No cookie is used, so neither another site nor another port of this host gets in."""
        token, slash, name = self.path.partition("?")[0][1:].partition("/")
        if slash and secrets.compare_digest(token.encode(), self.server.token.encode()):
            return name
        self.answer(403, "Open the address that `browsesafe-guard review` printed.")
        return None


def _problem(error: ValidationError) -> str:
    first = error.errors()[0]
    return ": ".join((*map(str, first["loc"][-1:]), first["msg"].removeprefix("Value error, ")))
