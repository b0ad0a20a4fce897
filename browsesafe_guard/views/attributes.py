"""What the attributes of one tag hold."""

import re
from functools import cache, partial

from browsesafe_guard.views import elements
from browsesafe_guard.views.code import SHORTEST_VALUE
from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.memo import Memo
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.prose import has_run_of_words, is_prose
from browsesafe_guard.views.reassembly import may_end_sentence
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.tokens import worded_attributes
from browsesafe_guard.views.values import Texts, value_texts

_LABEL_NAMES = ("alt", "title", "aria-label", "data-")
_HIDING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*hidden|(?:opacity|font-size)\s*:\s*0(?![.\d])"
    r"|(?:left|top|text-indent)\s*:\s*-\d{3}"
)
_NAME = re.compile(r"</?([^\s/>]*+)")

Found = tuple[str, str, int, int]
"""A text, its carrier, and its start and end within the tag."""
Attributes = tuple[list[Found], bool, bool]
"""What there is to read, whether they hide the element, and whether one may end a sentence."""


@cache
def attributes_of(depth: int) -> Memo[Attributes]:
    """By the whole tag."""
    return Memo(partial(_attributes, value_texts("url", depth), value_texts("attribute", depth)))


def _attributes(urls: Memo[Texts], values: Memo[Texts], tag: str) -> Attributes:
    found: list[Found] = []
    bare: list[re.Match[str]] = []
    hides = ends = False
    element = _NAME.match(tag)
    assert element is not None  # it is a tag
    attributes = worded_attributes(tag, element.end())
    for attribute in in_slices(attributes) if len(tag) > LONGEST_BLOCK else attributes:
        if (group := attribute.lastindex) is None:
            break
        if (name := attribute[1].lower()) == "hidden":
            hides = True
        if group == 1:
            bare.append(attribute)
            continue
        value = attribute[group]
        if name in elements.MACHINE_ATTRIBUTES:
            if name == "style" and _HIDING_STYLE.search(value.lower()):
                hides = True
            if not has_run_of_words(value):
                continue
        elif not ends and name.startswith(_LABEL_NAMES):
            ends = may_end_sentence(value)
        if len(value) >= SHORTEST_VALUE:
            carrier, texts = (urls if name in elements.URL_ATTRIBUTES else values)[value]
            for text in texts:
                found.append((text, carrier, attribute.start(group), attribute.end(group)))
    if len(bare) > 1:
        found += _bare_words(element, bare)
    return found, hides, ends


def _bare_words(element: re.Match[str], bare: list[re.Match[str]]) -> list[Found]:
    """In <div do as I say>, the words are the names of attributes with no value."""
    words, start = [word[1] for word in bare], bare[0].start(1)
    # In <Do as I say>, the tag's name is one of them.
    if elements.may_start_sentence(element[1]):
        words, start = [element[1], *words], element.start(1)
    elif len(words) < 4:
        return []
    text = undisguise(" ".join(words))
    return [(text, "attribute", start, bare[-1].end())] if is_prose(text) else []
