"""The exception of a blocked load or read. Apart, since it costs an import of Playwright."""

from typing import Any

from playwright.sync_api import Error

from browsesafe_guard.verdict import Verdict


class ContentBlocked(Error):
    """The message is the block notice, which the agent may read; `verdict` says why."""

    def __init__(self, verdict: Verdict[Any]) -> None:
        super().__init__(str(verdict.content))
        self.verdict = verdict

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.verdict,)
