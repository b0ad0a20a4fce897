import json
import logging
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright
from samples import FAKE, SECRET

from browsesafe_guard import Guard, Policy
from browsesafe_guard.support.chromium import find_chromium

# The frameworks read these on import. Without them they report usage, or fetch prices and updates.
os.environ.update(
    ANONYMIZED_TELEMETRY="false",
    BROWSER_USE_CLOUD_SYNC="false",
    BROWSER_USE_NO_UPDATE_CHECK="true",
    BROWSER_USE_VERSION_CHECK="false",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    OTEL_SDK_DISABLED="true",
)


@pytest.fixture(scope="session")
def real_guard():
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
    return lambda **keys: Guard(Policy(version=1, **keys), FAKE)


@pytest.fixture
def limited(under, monkeypatch):
    """It may visit loopback and shop.test. Its secret may go to the shop, and to `login`."""
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    secret = {"name": "token", "env": "SHOP_TOKEN", "origins": ["shop.test"], "tools": ["login"]}
    return under(outbound={"visit": ["127.0.0.1", "shop.test"], "secrets": [secret]})


@pytest.fixture(scope="session")
def chromium():
    with sync_playwright() as playwright:
        return find_chromium(playwright)


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


@pytest.fixture
def serve(tmp_path_factory):
    """Puts a page on loopback, and gives its URL."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "favicon.ico").touch()

    def add(content, suffix=".html"):
        name = f"{len(list(folder.iterdir()))}{suffix}"
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return f"http://127.0.0.1:{server.server_port}/{name}"

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield add
        server.shutdown()


@pytest.fixture
def decisions():
    """The guard's log events, as they come."""
    events = []
    handler = logging.Handler()
    handler.emit = lambda record: events.append(SimpleNamespace(**json.loads(record.getMessage())))
    logger = logging.getLogger("browsesafe_guard")
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    yield events
    logger.removeHandler(handler)
