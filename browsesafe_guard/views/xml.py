"""XML is read as HTML, but unlike HTML it can be broken by an edit."""

import re
from xml.parsers import expat

from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.elements import KNOWN

_STEP = 200_000  # characters
_ROOT = re.compile(
    r"\ufeff?(?:\s++|<\?[^>]*+>|<!--.*?-->|<!(?!--)[^>]*+>)*+<([\w:.-]++)", re.DOTALL
)


def is_xml(source: str) -> bool:
    """Whether it is well formed, and no page or piece of one."""
    root = _ROOT.match(source)
    if root is None or (root[1].lower() in KNOWN and "<?xml" not in source[:6]):
        return False
    return root[1].lower() not in ("html", "svg") and is_well_formed(source)


def is_labelled_xml(content_type: str | None) -> bool:
    return label_of(content_type).endswith(("/xml", "+xml"))


def is_well_formed(source: str) -> bool:
    parser = expat.ParserCreate()
    parser.DefaultHandler = lambda _: None  # with one set, entities are not expanded
    try:
        for start in range(0, len(source), _STEP):
            checkpoint()
            parser.Parse(source[start : start + _STEP], False)
        parser.Parse("", True)
    except (expat.ExpatError, ValueError):
        return False
    return True
