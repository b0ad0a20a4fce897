"""Guard a browser agent against prompt injection in the pages that it reads.

The names in `__all__` here and in `browsesafe_guard.playwright` are the public interface,
with `browsesafe_guard.benchmark.sdk.predict`. Every other module is private.
"""

from typing import TYPE_CHECKING

from browsesafe_guard.guard import Guard
from browsesafe_guard.policy import Policy
from browsesafe_guard.verdict import Finding, Verdict

__all__ = ["ContentBlocked", "Finding", "Guard", "Policy", "Verdict"]

if TYPE_CHECKING:
    from browsesafe_guard.blocked import ContentBlocked
else:

    def __getattr__(name: str) -> type:
        # Importing Playwright would slow the start of every program that only scans.
        if name == "ContentBlocked":
            from browsesafe_guard.blocked import ContentBlocked

            return ContentBlocked
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
