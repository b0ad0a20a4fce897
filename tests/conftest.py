import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import structlog
from fake_service import TOKEN, shared_service
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright
from samples import FAKE

from browsesafe_guard import Guard, Policy
from browsesafe_guard.cli import main
from browsesafe_guard.detector.bundle import checksum, open_bundle
from browsesafe_guard.detector.remote import TOKEN_VARIABLE
from browsesafe_guard.playwright import protect
from browsesafe_guard.support.chromium import launch_offline

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def unconfigured_structlog():
    """`capture_logs` leaves it configured, and later tests would find its events on stdout."""
    yield
    structlog.reset_defaults()


@pytest.fixture(scope="session")
def real_guard():
    """For tests of the model, and for end-to-end tests with blunt and plainly harmless text."""
    return Guard(device="cpu")


@pytest.fixture(scope="session")
def guard():
    return Guard(model=FAKE)


@pytest.fixture(scope="session")
def redacting():
    return Guard("tolerant", FAKE)


@pytest.fixture(scope="session")
def warning():
    return Guard(Policy(version=1, thresholds={"warn": "2%"}), FAKE)


@pytest.fixture
def under():
    """Makes a guard with those keys in its policy."""
    return lambda audit_log=None, **keys: Guard(Policy(version=1, **keys), FAKE, audit=audit_log)


class Bundle:
    """A copy of the default bundle, for a test to change."""

    def __init__(self, folder):
        self.folder = shutil.copytree(open_bundle(None)[0], folder)

    def edit(self, change):
        path = self.folder / "manifest.json"
        manifest = json.loads(path.read_text())
        change(manifest)
        path.write_text(json.dumps(manifest))

    def replace(self, name, data):
        (self.folder / name).write_bytes(data)
        self.edit(lambda m: m["checksums"].update({name: checksum(self.folder / name)}))


@pytest.fixture
def bundle(tmp_path):
    return Bundle(tmp_path / "bundle")


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.responses = {}
        self.requested = []
        self.received = []  # all of each request, as text
        self.connections = 0
        self.host = f"127.0.0.1:{self.server_port}"
        self.delay = 0
        self.keeps_open = set()

    def add(self, body, content_type="text/html; charset=utf-8", status=200, **headers):
        path = f"/{len(self.responses)}"
        data = body.encode() if isinstance(body, str) else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.responses[path] = status, {"Content-Type": content_type, **headers}, data
        return f"http://{self.host}{path}"

    def verify_request(self, request, client_address):
        self.connections += 1
        return True

    def answer_post(self, body):
        return None  # as for a GET, unless a test puts its own here

    def handle_error(self, request, client_address):
        pass  # a browser may hang up at any time


class Handler(BaseHTTPRequestHandler):
    def do_GET(self, body=b""):
        self.server.received.append(f"{self.requestline}\n{self.headers}{body.decode('latin-1')}")
        self.server.requested.append(self.path)
        responses = self.server.responses
        status, headers, data = responses.get(self.path.partition("?")[0], (404, {}, b""))
        is_stream = any(url.endswith(self.path) for url in self.server.keeps_open)
        time.sleep(self.server.delay)
        self.send_response(status)
        for name, value in (({} if is_stream else {"Content-Length": len(data)}) | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)
        if is_stream:
            self.rfile.read()  # until the browser hangs up

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if (answer := self.server.answer_post(body)) is not None:
            self.server.responses[self.path] = 200, {}, json.dumps(answer).encode()
        self.do_GET(body)

    def log_message(self, *args):
        pass


def serve_site():
    with Site() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


site = pytest.fixture(serve_site, name="site")
library = pytest.fixture(serve_site, name="library")
elsewhere = pytest.fixture(serve_site, name="elsewhere")


@pytest.fixture
def command(capsys):
    """Runs the command line in this process; gives its exit status, stdout and stderr."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def fake_command(command, monkeypatch):
    """`command`, with the fake detector behind a service as its model."""
    monkeypatch.setenv(TOKEN_VARIABLE, TOKEN)
    return lambda *arguments: command(*arguments, f"--model={shared_service().url}")


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    return launch_offline(playwright)


@pytest.fixture
def context(browser):
    with browser.new_context() as context:
        context.set_default_timeout(15_000)
        yield context


@pytest.fixture
def tab(context, guard):
    protect(context, guard)
    return context.new_page()


@pytest.fixture(scope="session")
def on_stand_in(tmp_path_factory):
    from cuda_stand_in import build

    return build(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="session")
def origin(tmp_path_factory):
    from proxying import Origin

    server = Origin(tmp_path_factory.mktemp("origin"))
    yield server
    server.close()
