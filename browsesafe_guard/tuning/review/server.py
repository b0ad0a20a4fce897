"""Serve the page on loopback, to whoever has the token."""

import json
import secrets
from collections.abc import Callable
from http.server import ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from pydantic import ValidationError

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.handler import QuietHandler
from browsesafe_guard.tuning.review.review import LabelRequest, ListRequest, PolicyDraft, Review

_FILES = {"/": "page.html", "/page.css": "page.css", "/page.js": "page.js"}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_LARGEST_REQUEST = 10_000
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
    def __init__(self, review: Review, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"cannot listen on port {port}: {error.strerror}") from None
        self.token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"
        self.calls: dict[str, Callable[[bytes], dict[str, Any]]] = {
            "/overview": lambda _: review.overview(),
            "/passages": lambda body: review.passages(ListRequest.model_validate_json(body)),
            "/mark": lambda body: review.mark(LabelRequest.model_validate_json(body)),
            "/preview": lambda body: review.preview(PolicyDraft.model_validate_json(body)),
            "/export": lambda body: review.export(PolicyDraft.model_validate_json(body)),
        }


class _Handler(QuietHandler):
    server: ReviewServer
    fixed_headers = _HEADERS

    def do_GET(self) -> None:
        if (path := self._allowed_path(_FILES)) is not None:
            file = Path(__file__).with_name(_FILES[path])
            text = file.read_text("utf-8").replace("{{token}}", self.server.token)
            self.answer(200, text, _TYPES[file.suffix])

    def do_POST(self) -> None:
        if (path := self._allowed_path(self.server.calls)) is None:
            return
        length = self.headers.get("Content-Length", "")[:9]
        if not length.isdecimal() or int(length) > _LARGEST_REQUEST:
            self.answer(413, "The request is too large.")
            return
        try:
            answer = self.server.calls[path](self.rfile.read(int(length)))
        except ValidationError as error:
            self.answer(400, error.errors()[0]["msg"].removeprefix("Value error, "))
        except InputError as error:
            self.answer(400, str(error))
        except OSError as error:
            self.answer(500, f"The label was not saved: {error.strerror}")
        else:
            self.answer(200, json.dumps(answer), "application/json")

    def _allowed_path(self, routes: dict[str, Any]) -> str | None:
        """No cookie is used, so neither another site nor another port of this host gets in."""
        url = urlsplit(self.path)
        token = parse_qs(url.query).get("token", [""])[0]
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            self.answer(403, "Open the address that `browsesafe-guard review` printed.")
        elif url.path not in routes:
            self.answer(404, "Not found.")
        else:
            return url.path
        return None
