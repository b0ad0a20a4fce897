"""The fake detector behind the service's protocol, for commands and proxies in other processes."""

import functools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from samples import FAKE

TOKEN = "made-up-token"


class FakeService(ThreadingHTTPServer):
    """While `is_scoring` is cleared, scans wait."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.is_scoring = threading.Event()
        self.is_scoring.set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # a proxy may be stopped at any time


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(FAKE.manifest.model_dump_json())

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["texts"]
        self.server.is_scoring.wait(60)
        scores = FAKE.score(texts).by_text
        self.answer(json.dumps({"scores": [scores[text] for text in texts]}))

    def answer(self, text):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


shared_service = functools.cache(FakeService)
