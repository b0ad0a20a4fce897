"""What the package's small HTTP servers share."""

from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler


class QuietHandler(BaseHTTPRequestHandler):
    timeout = 30
    fixed_headers: Mapping[str, str] = {}

    def answer(self, status: int, text: str, media_type: str = "text/plain") -> None:
        body = text.encode(errors="replace")
        with suppress(ConnectionError):  # the client has moved on
            self.start_answer(status, media_type, {"Content-Length": str(len(body))})
            self.wfile.write(body)

    def start_answer(self, status: int, media_type: str, headers: Mapping[str, str]) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{media_type}; charset=utf-8", **headers}
        for name, value in {**self.fixed_headers, **own}.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        pass
