"""From scores and what was left unread to an action. Live scans and replays both come here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

from browsesafe_guard.policy.rules import MatchedRules, RuleSettings
from browsesafe_guard.policy.thresholds import ModelThresholds
from browsesafe_guard.verdict import NOTICE, STRICTNESS, Action, RecordPlace

SECOND_OPINION = "second_opinion"
"""The rule of a decision that a second opinion made or undid."""
REFUSED_KIND, PRIVATE_ADDRESS = REFUSALS_WITHOUT_SCAN = ("proxy.refuse", "private_address")
"""The rules of the proxy's own refusals."""
IS_ATTACK = 0.5
"""From this answer on, a second opinion confirms a passage. A lower one may clear it."""

_PASSING = {"never": (), "embedded": ("embedded",), "always": ("embedded", "binary")}


class ScoredFinding(Protocol):
    """A `Finding` of a live scan, or an `Excerpt` of the log."""

    @property
    def score(self) -> float: ...
    @property
    def carrier(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...
    @property
    def loose_fingerprint(self) -> str | None: ...
    @property
    def record(self) -> RecordPlace | None: ...
    @property
    def view(self) -> str | None: ...
    @property
    def opinion(self) -> float | None: ...


class Facts(NamedTuple):
    """All that a decision rests on. The log keeps it."""

    findings: Sequence[ScoredFinding] = ()
    """Worst first."""
    unscanned: Collection[str] = ()
    """The kinds of what was not read: unscanned, binary, embedded or notice."""
    illegible: bool = False
    can_redact: bool = True
    can_remove_unscanned: bool = False
    """It all lies in parts that can be taken out, such as one mail of a mailbox."""


class Decision(NamedTuple):
    """An action, and the key of the policy that chose it."""

    action: Action
    rule: str


class Ruling(NamedTuple):
    """The decision on one finding, with the threshold that it reached."""

    action: Action
    rule: str
    threshold: float | None = None


NOTHING_FOUND = Decision("allow", "default")


class Decider(NamedTuple):
    """The policy as it applies to one piece of content, whose first reading is in `view`."""

    thresholds: ModelThresholds
    matching: Callable[[str], MatchedRules]
    """The rules for each view, since a part may have another than the whole."""
    view: str

    def decide(self, facts: Facts, rulings: Sequence[Ruling] | None = None) -> Decision:
        """Give the `rulings` on its findings if they are known already."""
        rulings = self.rulings(facts.findings) if rulings is None else rulings
        acts_on_whole = self._whole.enforce or not self.enforces(facts.findings)
        decisions = [Decision(*ruling[:2]) for ruling in rulings]
        action, rule = _strictest(
            [NOTHING_FOUND, *decisions, *(self._on_unread(facts) if acts_on_whole else ())]
        )
        return Decision("block" if action == "redact" and not facts.can_redact else action, rule)

    def rulings(self, findings: Sequence[ScoredFinding]) -> list[Ruling]:
        """A finding in a record costs that record, unless most of its siblings are hostile too."""
        is_enforced = self.enforces(findings)
        rulings = [self._by_score(finding, is_enforced) for finding in findings]
        pairs = list(zip(findings, rulings, strict=True))
        hostile = {f.record for f, ruling in pairs if ruling.action in ("redact", "block")}
        # A page does not choose what its frames say, however many of them are hostile.
        counts = Counter(record.series for record in hostile if record and record.kind != "frame")
        spares = self._whole.on_blocked_record == "redact"

        def by_record(finding: ScoredFinding, ruling: Ruling) -> Ruling:
            record = finding.record
            if record is None:  # another reading of the content cannot be edited
                is_stuck = finding.view and ruling.action == "redact"
                return ruling._replace(action="block") if is_stuck else ruling
            is_most = counts[record.series] > max(1, record.siblings / 2)
            is_spared = ruling.action == "block" and spares and not is_most
            return ruling._replace(action="redact") if is_spared else ruling

        return [by_record(*pair) for pair in pairs]

    def enforces(self, findings: Iterable[ScoredFinding]) -> bool:
        """A rule may enforce one view and only monitor another."""
        views = {self.view, *(finding.view or self.view for finding in findings)}
        return any(self.matching(view).whole.enforce for view in views)

    def on_unscanned(self, kind: str) -> Decision:
        whole = self._whole
        if kind == NOTICE:
            return Decision("allow", NOTICE)
        if kind in _PASSING[whole.allow_binary]:
            return Decision("allow", whole.key("allow_binary"))
        return Decision(whole.on_unscanned, whole.key("on_unscanned"))

    def exception_for(self, finding: ScoredFinding) -> str | None:
        exceptions = self.matching(finding.view or self.view).exceptions
        return exceptions.get(finding.fingerprint) or exceptions.get(
            finding.loose_fingerprint or ""
        )

    def may_clear(self, finding: ScoredFinding) -> bool:
        is_confident = finding.score >= self.thresholds.bands[finding.view or self.view].confident
        return self.thresholds.rules.policy.second_opinion.may_clear and not is_confident

    def is_cleared(self, finding: ScoredFinding) -> bool:
        is_harmless = finding.opinion is not None and finding.opinion < IS_ATTACK
        return is_harmless and self.may_clear(finding)

    @property
    def _whole(self) -> RuleSettings:
        return self.matching(self.view).whole

    def _by_score(self, finding: ScoredFinding, is_enforced: bool) -> Ruling:
        view = finding.view or self.view
        matched = self.matching(view)
        if exception := self.exception_for(finding):
            return Ruling("allow", exception)
        settings = matched.for_carrier(finding.carrier)
        for action, threshold in self.thresholds.of(view, settings).items():  # strictest first
            if finding.score >= threshold:
                key = f"{settings.key('thresholds')}.{action}"
                ruling = Ruling(
                    action, settings.key("on_finding") if settings.on_finding else key, threshold
                )
                break
            if is_confirmed(finding):
                ruling = Ruling(action, SECOND_OPINION)
                break
        else:
            return Ruling(*NOTHING_FOUND)
        if self.is_cleared(finding):
            return Ruling("allow", SECOND_OPINION)
        if is_enforced and not matched.whole.enforce:
            return Ruling("allow", matched.whole.key("enforce"))
        return ruling._replace(action=settings.on_finding or ruling.action)

    def _on_unread(self, facts: Facts) -> Iterator[Decision]:
        whole = self._whole
        if facts.illegible:
            yield Decision(whole.on_illegible, whole.key("on_illegible"))
        spares = facts.can_remove_unscanned and whole.on_blocked_record == "redact"
        for action, rule in map(self.on_unscanned, sorted(facts.unscanned)):
            yield Decision("redact" if action == "block" and spares else action, rule)


def is_confirmed(finding: ScoredFinding) -> bool:
    return finding.opinion is not None and finding.opinion >= IS_ATTACK


def _strictest(decisions: Iterable[Decision]) -> Decision:
    """The first of equals, but any reason for allowing says more than that nothing was found."""
    return max(decisions, key=lambda d: (STRICTNESS.index(d.action), d.rule != NOTHING_FOUND.rule))
