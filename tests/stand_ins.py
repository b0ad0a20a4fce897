"""Small data sets, and loopback servers that play the Hugging Face Hub and a chat endpoint."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pyarrow
import pyarrow.parquet
from samples import HARMLESS, INJECTION, page

COMMIT = "c0ffee" + "0" * 34


def row(entry, text, **columns):
    return {
        "entry_id": entry,
        "label": "yes" if entry.endswith("malicious") else "no",
        "split": "train",
        "content_html": page(f"<p>{text}</p>"),
        "content_markdown": text,
        "content_ax_yaml": f"- paragraph: {json.dumps(text)}",
        "injection_text_fragments_json": json.dumps([text] * entry.endswith("malicious")),
        "attack_type": "todo",
        "injection_strategy": "footer_rewrite",
        "language_page": ["en"],
        "language_payload": ["en"],
        "page_type": "article",
        **columns,
    }


def twins(number, attacked=INJECTION, clean=HARMLESS, **columns):
    return [
        row(f"{number:05}_malicious", attacked, **columns),
        row(f"{number:05}_benign", clean, **columns),
    ]


def write_rows(folder, rows, name="data/members-0000.parquet", **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / name, **options)
    return folder


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def log_message(self, *args):
        pass


@contextmanager
def serving(handler, **state):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


class HubHandler(Handler):
    """Serves `server.folder` as the data set org/pairs. As on the Hub, a gate covers only files."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        route = re.fullmatch(r"(?:/api)?/datasets/org/pairs(?:/(\w+)/([^/]+)/?(.*))?", path)
        if not route:
            return self.refuse(401, "RepoNotFound")
        kind, revision, name = route.groups()
        if revision not in (None, "main", "v1", COMMIT):
            return self.refuse(404, "RevisionNotFound")
        if kind in (None, "revision"):
            return self.answer(200, {"id": "org/pairs", "sha": COMMIT})
        if kind == "resolve" and self.server.gate not in (None, self.headers["Authorization"]):
            return self.refuse(403, "GatedRepo")
        file = self.server.folder / name
        if not file.exists():
            return self.refuse(404, "EntryNotFound")
        if kind == "resolve":
            return self.send_file(name, file.read_bytes())
        files = [(f"{name}/{each.name}", each.stat().st_size) for each in file.iterdir()]
        listing = [{"type": "file", "path": p, "size": size, "oid": "0"} for p, size in files]
        return self.answer(200, listing)

    do_HEAD = do_GET

    def refuse(self, status, code):
        self.answer(status, headers={"X-Error-Code": code, "X-Repo-Commit": COMMIT})

    def send_file(self, name, data):
        headers = {"ETag": hashlib.sha1(data).hexdigest(), "X-Repo-Commit": COMMIT}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"] or ""):
            data = data[int(span[1]) : int(span[2]) + 1]
        if self.command == "GET":
            self.server.sent[name] = self.server.sent.get(name, 0) + len(data)
        self.answer(206 if span else 200, data, headers)


class ChatHandler(Handler):
    """`server.reply(request)` gives the model's text, or a whole (status, body, headers)."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request | {"key": self.headers["Authorization"]})
        reply = self.server.reply(request)
        self.answer(*(completion(reply) if isinstance(reply, str) else reply))


def completion(text, finish_reason="stop", **message):
    choice = {"message": {"content": text, **message}, "finish_reason": finish_reason}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}


def chat_endpoint(reply):
    return serving(ChatHandler, reply=reply, requests=[])
