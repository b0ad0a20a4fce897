"""Content of which nothing could be read."""

from browsesafe_guard.engine.scoring import Reading
from browsesafe_guard.verdict import Finding


class Unread:
    can_warn = False
    can_redact = False
    has_illegible_text = False

    def __init__(self, view: str, reason: str) -> None:
        self.view = view
        self.reading = Reading(None, unscanned=(reason,))

    def findings(self) -> tuple[Finding, ...]:
        return ()

    def warned(self) -> None:
        return None

    def redacted(self) -> None:
        return None
