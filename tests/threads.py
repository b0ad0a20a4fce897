"""A thread of posts, each with a score that the fake detector is sure to give it."""

from browsesafe_guard.testing import BLOCK, REDACT, WARN, FakeDetector

SCORES = {"sure": BLOCK, "block": 0.995, "redact": REDACT, "warn": WARN, "odd": 0.8, "fine": 0.01}
"""`sure` is confident, `block` is not, and `odd` is doubtful but reaches no threshold."""


class Listening(FakeDetector):
    """It keeps every text that it is given."""

    def __init__(self):
        super().__init__({f"rated {kind}": score for kind, score in SCORES.items()})
        self.texts = []

    def score(self, texts, deadline):
        self.texts += texts
        return super().score(texts, deadline)


def post(kind, number=0):
    return (
        f"Post number {number} is rated {kind} by all who read it, and it goes on for long enough"
        " that nobody would take it for a mere piece of the sentence before it."
    )


def thread(*kinds, own="fine"):
    items = "".join(f"<li><p>{post(kind, n)}</p></li>" for n, kind in enumerate(kinds, 1))
    return f"<html><body><h1>Thread</h1><p>{post(own)}</p><ul>{items}</ul></body></html>"
