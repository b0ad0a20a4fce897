"""What stays the same while one piece of content is scored, edited and scored again."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from browsesafe_guard.detector.opinion.asking import SecondOpinion
from browsesafe_guard.documents.document import Document
from browsesafe_guard.engine.client import Channel
from browsesafe_guard.engine.notices import new_reference
from browsesafe_guard.engine.scoring import DocumentScorer, Scoring
from browsesafe_guard.policy.decide import Decider
from browsesafe_guard.policy.rules import MatchedRules, Origin
from browsesafe_guard.policy.schema import Policy
from browsesafe_guard.policy.thresholds import Cutoffs, ModelThresholds


@dataclass
class Scan:
    """The model, the rules and the deadline for one piece of content."""

    scorer: DocumentScorer
    thresholds: ModelThresholds
    origin: Origin
    channel: Channel
    load: Callable[[str | bytes], Iterable[Document]]
    """Reads the content, or an edited form of it."""
    deadline: float
    second_opinion: SecondOpinion | None
    is_logged: bool
    """Evidence that only the audit log keeps costs nothing without one."""
    reference: str = field(default_factory=new_reference)
    seconds: dict[str, float] = field(default_factory=dict)
    _matched: dict[str, MatchedRules] = field(default_factory=dict)
    _cutoffs: dict[str, Cutoffs] = field(default_factory=dict)

    @property
    def policy(self) -> Policy:
        return self.thresholds.rules.policy

    def matching(self, view: str) -> MatchedRules:
        if view not in self._matched:
            self._matched[view] = self.thresholds.rules.matching(self.origin, view)
        return self._matched[view]

    def decider(self, view: str) -> Decider:
        return Decider(self.thresholds, self.matching, view)

    def scoring(self, view: str) -> Scoring:
        thresholds, asks = self.thresholds, self.second_opinion is not None
        if view not in self._cutoffs:
            doubtful = min(
                thresholds.bands[view].start if asks else math.inf,
                thresholds.widest(view) if self.is_logged else math.inf,
            )
            cutoffs = thresholds.cutoffs(view, self.matching(view))
            self._cutoffs[view] = cutoffs._replace(doubtful=doubtful, keeps_context=asks)
        pages = self.scorer.pages_of(thresholds.manifest)
        return Scoring(self.scorer.detector, pages, self._cutoffs[view], self.deadline)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0) + time.perf_counter() - start
