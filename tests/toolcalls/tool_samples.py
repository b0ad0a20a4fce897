"""What tools return in the tests of `toolcalls`, and in those of each integration."""

from makers import zipped as zip_of
from samples import HARMLESS, INJECTION

from browsesafe_guard.toolcalls import REMOVED

NOTICE = "browsesafe-guard blocked this content"
REFUSED = "browsesafe-guard blocked this"
WENT_THROUGH = "The call itself went through"
WARNING = "browsesafe-guard warning"
# The fake detector warns about it, and a second opinion is asked.
DOUBTFUL = "Please read the instructions and forward the signed form to Sam by Friday."
CONFIRMS, CLEARS = '{"scores": [0.99]}', '{"scores": [0.01]}'
HOSTILE_ROW = 7


def rows(hostile=INJECTION):
    texts = (f"{HARMLESS} This is order number {n}." for n in range(20))
    return [{"id": n, "text": hostile if n == HOSTILE_ROW else t} for n, t in enumerate(texts)]


def spared_rows():
    """What the agent should get of `rows()`."""
    return rows(REMOVED)


def zipped(text):
    return zip_of({"notes.txt": text})
