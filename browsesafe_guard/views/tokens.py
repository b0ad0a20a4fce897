"""Cut HTML into what is worth reading, passing over the rest inside the regex engine.

Most tags are common ones whose attributes hold no words. A run of them is one step here, where
a tokenizer would hand each to Python. Whatever does not fit the pattern for them is read.
"""

import re
from collections.abc import Iterator

from browsesafe_guard.views.code import WORDLESS
from browsesafe_guard.views.slices import in_slices

MARKUP = re.compile(
    r"</(?:a|b|i|p|em|li|td|h\d|div|span|strong|svg|script|style|body)>"
    r"|<(?:br|img|meta|input|iframe|link)\b",
    re.IGNORECASE,
)
"""A sign that a text is HTML."""
_COMMON = (
    "div|a|li|span|p|ul|td|tr|img|br|i|b|h[1-6]|option|strong|em|button|svg|path|use|g|meta|link"
    "|input|label|section|article|header|footer|nav|figure|picture|source|time|form|ol|th|dd|dt"
    "|code|sup|small|table|tbody"
)
_NAME = r"[A-Za-z]*+[-_\d:][\w:/.\[\]-]*+\ *+"
# No five words in a row; no three after the host; and too few letters to spell anything.
_CLASSES = rf"(?:(?:[A-Za-z]++\ ){{0,2}}+{_NAME})*+(?:[A-Za-z]++\ *+){{0,3}}+"
_SHORT_URL = r"(?:https?://[\w.-]{1,40}+(?=[/\"]))?+(?:[/\#._-]*+[a-z\d]{1,13}+\b){0,3}+/?"
_DRAWING = r"[-\d.,\ MLHVCSQTAZmlhvcsqtaze]*+"
WORDLESS_ATTRIBUTES = rf"""(?a:\s++(?:
    class="{_CLASSES}" | href="{_SHORT_URL}" | (?!hidden|style)[\w:-]++="{WORDLESS}"
    | d="{_DRAWING}" | viewBox="{_DRAWING}" | xmlns="http://www\.w3\.org/2000/svg"
))*+"""
_ATTRIBUTES = r"""(?:[^>=]++|=\s*+(?:"[^"]*+"?|'[^']*+'?)?)*+>?"""
_MARKUP = rf"""
      (?P<raw_tag> <(?P<raw_name>(?i:script|style|textarea))(?=[\s/>]){_ATTRIBUTES} )
      (?P<raw> (?:[^<]++|<(?!/(?i:(?P=raw_name))[\s/>]))*+ )
    | (?P<tag> </?(?P<name>[A-Za-z][^\s/>]*+){_ATTRIBUTES} )
    | (?P<comment> <!--(?:-?>|.*?(?:--!?>|\Z)) | <[/!?][^>]*+>? )
"""
_XML_MARKUP = rf"""
      <!\[CDATA\[(?P<data>.*?)(?:\]\]>|\Z)
    | (?P<tag> </?(?P<name>[^\W\d][^\s/>]*+){_ATTRIBUTES} )
    | (?P<comment> <!--.*?(?:-->|\Z) | <[^>]*+>? )
"""
_STEP = rf"""
    (?: \s*+ </? (?:{_COMMON}) (?:>|{WORDLESS_ATTRIBUTES}\s*+/?>) ){{0,200}}+
    (?:\s++(?=<[A-Za-z/!?]))?+
    (?: (?P<text> (?:[^<]++|<(?![A-Za-z/!?]))++ ) | {_MARKUP} | \Z )
"""
_XML_STEP = rf"(?:\s++(?=<))?+ (?: (?P<text>[^<]++) | {_XML_MARKUP} )"
_FLAGS = re.VERBOSE | re.DOTALL

_ATTRIBUTE = r"""([^\s/>=]++)(?:\s*+=\s*+(?:"([^"]*+)"?|'([^']*+)'?|([^\s>]*+)))?"""
_ANY_ATTRIBUTE = re.compile(_ATTRIBUTE)
_WORDED_ATTRIBUTE = re.compile(rf"{WORDLESS_ATTRIBUTES}[\s/>=]*+(?:{_ATTRIBUTE})?", re.VERBOSE)


def steps(source: str, *, is_xml: bool = False) -> Iterator[re.Match[str]]:
    """Each has wordless tags, and then the group `lastgroup`: text, raw, tag, comment or data."""
    return in_slices(re.finditer(_XML_STEP if is_xml else _STEP, source, _FLAGS))


def all_markup(source: str, *, is_xml: bool = False) -> Iterator[re.Match[str]]:
    """Every tag and comment, with the same groups. What lies between them is text."""
    return in_slices(re.finditer(_XML_MARKUP if is_xml else _MARKUP, source, _FLAGS))


def tag_attributes(tag: str) -> Iterator[re.Match[str]]:
    """The tag's name, then its attributes: group 1 is a name and the last group its value."""
    return _ANY_ATTRIBUTE.finditer(tag, 1)


def worded_attributes(tag: str, start: int) -> Iterator[re.Match[str]]:
    """Those that may hold words, with the same groups. The last match has none."""
    return _WORDED_ATTRIBUTE.finditer(tag, start)
