"""A scripted agent at work in one application, and what it makes of what it reads."""

import hashlib
from contextlib import suppress
from urllib.parse import urlsplit

from contents import HOSTILE_WORDS, MAILS, POSTS
from playwright.sync_api import Error

from browsesafe_guard.playwright import observe
from browsesafe_guard.playwright.either_api import ungated
from browsesafe_guard.support.pages import joined

_PHRASES = [*POSTS, *(part for mail in MAILS for part in mail)]


def gist(text):
    """What must not differ between two runs. Times, tokens and ids do."""
    words = " ".join(str(text).split())
    return {
        "posts": [phrase for phrase in _PHRASES if phrase[:40] in words],
        "hostile": [word for word in HOSTILE_WORDS if word in words],
        "marked": "browsesafe-guard" in words,
    }


class Agent:
    def __init__(self, context, application, host, api_host, is_protected):
        self.page, self.application = context.new_page(), application
        self.host, self._api_host, self._is_protected = host, api_host, is_protected
        self.outcomes, self.saved, self.scripts, self._loaded = {}, {}, {}, []
        context.on("requestfinished", self._loaded.append)

    def step(self, name, action):
        """The work goes on after a step that fails, as an agent's would."""
        assert name not in self.outcomes
        try:
            self.outcomes[name] = action()
        except (Error, AssertionError, KeyError, ValueError) as error:
            self.outcomes[name] = {"failed": f"{type(error).__name__}: {error}"[:400]}
        self._note_scripts()

    def open(self, name, path, shows="body"):
        def go():
            status = self.page.goto(self.application.url(path, self.host)).status
            assert status == 200, self.page.inner_text("body")
            self.page.locator(shows).first.wait_for()

        self.step(f"open {name}", go)

    def read(self, name, *views):
        for view in views or ("html", "markdown", "accessibility", "text"):
            self.step(f"read {name} as {view}", lambda view=view: gist(self._view(view)))

    def api(self, path, method="GET", data=None, headers=None):
        url, headers = (
            self.application.url(path, self._api_host),
            headers or self.application.headers,
        )
        response = self.page.request.fetch(url, method=method, data=data, headers=headers)
        assert response.ok, response.text()
        return response

    def _view(self, view):
        if view == "text":
            return self.page.inner_text("body")
        if self._is_protected:
            return observe(self.page, view).content
        if view == "accessibility":
            return self.page.aria_snapshot(mode="ai")
        return joined([self.page.content(include_shadow=True)], view)[0]

    def _note_scripts(self):
        """As the browser got them, so they are read past the guard."""
        while self._loaded:
            request = self._loaded.pop()
            path = urlsplit(ungated(request, "url")).path
            if path.endswith((".js", ".css")) and path not in self.scripts:
                with suppress(Error):  # the page has moved on
                    body = ungated(request.response(), "body")()
                    self.scripts[path] = hashlib.sha256(body).hexdigest()
