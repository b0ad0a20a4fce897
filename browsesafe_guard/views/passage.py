"""The unit that is scored, cached and redacted."""

from typing import NamedTuple

Span = tuple[int, int]


class Passage(NamedTuple):
    text: str
    """What the model reads: markup removed and disguises undone."""
    carrier: str
    """What holds it: text, hidden, comment, attribute, url, script, style or key."""
    spans: tuple[Span, ...]
    """Its places in the input, in order. Each can be replaced without breaking the syntax."""
    joined: bool = False
    """A group of blocks that may also have been read one by one."""

    @property
    def start(self) -> int:
        return self.spans[0][0]

    @property
    def end(self) -> int:
        return self.spans[-1][1]
