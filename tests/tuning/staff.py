"""The review page as a member of staff uses it."""

import json
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from samples import FAKE

from browsesafe_guard.tuning.marks import Marks, labels_files
from browsesafe_guard.tuning.replay import Replayer
from browsesafe_guard.tuning.review.review import reviewing
from browsesafe_guard.tuning.review.server import ReviewServer
from browsesafe_guard.tuning.writing import PolicyFile


def opened(*logs, policy="balanced"):
    base, paths = PolicyFile(str(policy)), list(map(Path, logs))
    return reviewing(paths, Marks(labels_files(paths)), base, Replayer(base.policy, FAKE.manifest))


def ask(review, name, **body):
    """As the page would get it."""
    return json.loads(json.dumps(review.answer(name, json.dumps(body).encode())))


@contextmanager
def served(*logs, policy="balanced", port=0):
    with opened(*logs, policy=policy) as review, ReviewServer(review, port) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


class Staff:
    def __init__(self, tab):
        self.tab, self.errors = tab, []
        self.rows = tab.locator("#rows > li")
        tab.on("pageerror", lambda error: self.errors.append(error))

    def settle(self):
        self.tab.wait_for_selector("body[aria-busy=false]", state="attached")
        assert not self.errors

    def visit(self, url, **view):
        self.tab.goto(f"{url}#{urlencode(view)}")
        self.settle()

    def press(self, keys):
        self.tab.keyboard.type(keys)
        self.settle()

    def click(self, selector):
        self.tab.click(selector)
        self.settle()

    def text(self, selector):
        return " ".join(self.tab.inner_text(selector).split())

    def marks(self):
        """Of each row: attack, harmless or None."""
        pressed = "row => row.querySelector('[aria-pressed=true]')?.dataset.mark ?? null"
        return self.rows.evaluate_all(f"rows => rows.map({pressed})")

    def changes(self):
        """From each pair of outcomes in the preview to its count in the whole log."""
        lines = self.tab.locator("#preview tr").all_inner_texts()[1:]
        return {(was, now): int(n) for was, now, n, _ in (line.split("\t") for line in lines)}

    def download(self, selector):
        with self.tab.expect_download() as downloading:
            self.tab.click(selector)
        return Path(downloading.value.path()).read_bytes()
