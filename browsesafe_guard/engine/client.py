"""Who content is for, and the way by which it gets there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from browsesafe_guard.audit.evidence import Evidence
from browsesafe_guard.policy.outbound.flagged import FlaggedDestinations
from browsesafe_guard.policy.outbound.marks import MarkedSources
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.verdict import Verdict

OnVerdict = Callable[[Verdict[Any]], object]


class Channel(NamedTuple):
    """A way by which content reaches the agent. The default is text that the agent reads."""

    carries: Literal["warning", "redaction", "neither"] = "warning"
    """The mildest edit that it can carry. A warning then goes beside it, and with "neither",
    as for code, the content passes whole or is refused whole."""
    shows_media: bool = True
    """If false, a label such as image/png is not believed: the content is read as text."""
    records_clean: bool = True
    """If false, clean verdicts are not logged, where they would drown all others."""
    asks: bool = True
    """If false, no second opinion is asked, where it would cost too much time."""


@dataclass(eq=False)
class Client:
    """What is remembered of one browser context, proxy client or agent. It outlasts a reload."""

    name: str | None = None
    on_verdict: OnVerdict | None = None
    flagged: FlaggedDestinations = field(default_factory=FlaggedDestinations)
    marked: MarkedSources = field(default_factory=MarkedSources)
    typed: tuple[str, bytes] = field(default=("", b""), repr=False)
    """The URL of the page that was last typed into, and the end of what was typed."""

    def remember(self, verdict: Verdict[Any], evidence: Evidence, policy: Policy) -> None:
        """What the agent has been given decides what it may send later."""
        if verdict.action == "block" or evidence.outbound:
            return
        origin = evidence.origin
        if evidence.has_mark:
            self.marked.note(origin.url, origin.tool)
        if policy.outbound.refuse_flagged:
            self.flagged.note_site(origin.url)
            self.flagged.note_names(evidence.destinations)
