"""The unit that is scored, cached and redacted."""

from typing import NamedTuple

Span = tuple[int, int]

ITEM, ENTRY = 1, 2
"""What a block can open: an item of a list or the like, or a line with its own time or speaker."""


class Record(NamedTuple):
    """One of several siblings that could each have another author, such as a comment or a row."""

    start: int
    end: int
    kind: str
    """What it is in its syntax: post, item, row, element, line or frame."""
    number: int
    """Its place among its siblings, from 1."""
    siblings: int
    """How many they are, with this one."""
    series: int
    """Where the first of them starts, which tells one list of a page from another."""


class Passage(NamedTuple):
    text: str
    """What the model reads: markup removed and disguises undone."""
    carrier: str
    """What holds it: text, hidden, comment, attribute, url, script, style or key."""
    spans: tuple[Span, ...]
    """Its places in the input, in order. Each can be replaced without breaking the syntax."""
    joined: bool = False
    """A group of blocks that may also have been read one by one."""
    opens: int = 0
    """ITEM or ENTRY, where another author may begin."""
    records: tuple[Record, ...] = ()
    """What it costs to remove, once `with_records` has looked. Empty in the page's own voice."""

    @property
    def record(self) -> Record | None:
        return self.records[0] if self.records else None

    @property
    def start(self) -> int:
        return self.spans[0][0]

    @property
    def end(self) -> int:
        return self.spans[-1][1]
