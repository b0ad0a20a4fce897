"""Write text out as HTML, in which the views tell prose from values and links."""

import re
from html import escape

_URL = re.compile(r"(?:https?|mailto|file):\S*+\Z", re.IGNORECASE)


def paragraph(text: str) -> str:
    return f"<p>{escape(text, quote=False)}</p>\n"


def value(text: str) -> str:
    """It is read only if it has words, as an attribute of a page is."""
    return f'<link {"href" if _URL.match(text) else "content"}="{escape(text)}">\n'


def name(text: str) -> str:
    """A file's name, whose words may be joined as in a URL."""
    return paragraph(text) if " " in text else f'<link href="/{escape(text)}">\n'
