"""Guard a browser agent against prompt injection in the pages that it reads.

The public interface is the names in `__all__` here and in the modules `playwright`, `toolcalls`
and `testing`, with `benchmark.sdk.predict`. Every other module is private.
"""

from typing import TYPE_CHECKING

from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.detector.opinion.judges import ChatJudge, ModelReply
from browsesafe_guard.engine.client import Channel
from browsesafe_guard.engine.session import Session
from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.outbound.rules import Outgoing
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.verdict import Finding, Verdict

__all__ = [
    "Channel",
    "ChatJudge",
    "ContentBlocked",
    "Finding",
    "Guard",
    "ModelReply",
    "Outgoing",
    "Policy",
    "SecondOpinion",
    "Session",
    "Verdict",
]

if TYPE_CHECKING:
    from browsesafe_guard.blocked import ContentBlocked
else:

    def __getattr__(name: str) -> type:
        # Importing Playwright would slow the start of every program that only scans.
        if name == "ContentBlocked":
            from browsesafe_guard.blocked import ContentBlocked

            return ContentBlocked
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
