"""What the package's small HTTP servers share."""

from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler


class QuietHandler(BaseHTTPRequestHandler):
    timeout = 30
    fixed_headers: Mapping[str, str] = {}

    def answer(self, status: int, text: str, media_type: str = "text/plain") -> None:
        body = text.encode(errors="replace")
        self.send_response(status)
        own = {"Content-Type": f"{media_type}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in {**self.fixed_headers, **own}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the client has moved on
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass
