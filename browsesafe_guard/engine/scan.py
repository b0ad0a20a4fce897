"""What stays the same while one document is scored, edited and scored again."""

from dataclasses import dataclass, field
from functools import partial

from browsesafe_guard.documents.document import Document
from browsesafe_guard.engine.client import Channel
from browsesafe_guard.engine.notices import new_reference
from browsesafe_guard.engine.scoring import DocumentScorer, DocumentScores
from browsesafe_guard.policy.decide import Decision, decide
from browsesafe_guard.policy.rules import MatchedRules, Origin
from browsesafe_guard.policy.thresholds import ModelThresholds


@dataclass(frozen=True)
class Scan:
    """The model, the rules and the deadline for one document."""

    scorer: DocumentScorer
    thresholds: ModelThresholds
    matched: MatchedRules
    origin: Origin
    channel: Channel
    deadline: float
    reference: str = field(default_factory=new_reference)

    def score(self, document: Document) -> DocumentScores:
        cutoffs = self.thresholds.cutoffs(document.view, self.matched)
        return self.scorer.score(document, cutoffs, self.deadline)

    def decide(self, document: Document, scores: DocumentScores) -> Decision:
        return decide(
            self.matched,
            partial(self.thresholds.of, document.view),
            scores.findings(document),
            scores.other_scores,
            unscanned=bool(scores.unscanned),
            illegible=document.has_illegible_text,
        )
