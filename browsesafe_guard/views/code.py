"""Find the strings, comments and stray words in a script or a style sheet."""

import re
from collections.abc import Iterator

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.passage import Span
from browsesafe_guard.views.prose import has_run_of_words
from browsesafe_guard.views.slices import in_slices

SHORTEST_VALUE = 6
_SHORT = r"[\w:#/-]{0,15}+(?:\ [\w:#/-]{0,15}+)?+"
_JOINED = r"[a-z]{2,13}+(?:[-_]{1,2}+[a-z]{2,13}+){1,2}+(?:[-_]\d{1,13}+)?+"
_HUMPED = r"[a-z]{1,13}+(?:[A-Z][a-z]{3,13}+){1,2}+"
WORDLESS = f"(?:{_SHORT}|{_JOINED}|{_HUMPED})"
"""Two short words or a name of three, which are not worth reading by themselves."""

# Code and wordless strings are passed over in C. Closing marks are optional and nothing
# backtracks, so the scan is linear on any input.
_LEXEME = re.compile(
    rf"""
    (?a:[^"'`/]++ | "{WORDLESS}" | (?<!\w)'{WORDLESS}'(?![a-z]) | /(?![/*])){{0,1000}}+
    (?: "((?:[^"\\\n]++|\\.)*+)"?
      | (?<!\w)'((?:[^'\\\n]++|\\.|'(?=[a-z]{{1,2}}\ ))*+)'?
      | `((?:[^`\\]++|\\.)*+)`?
      | /\*((?:[^*]++|\*(?!/))*+)(?:\*/)?
      | (?<![:\\])//([^\n]*+(?:\n[ \t]*+//[^\n]*+)*+)
      | ['/]?
    )
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = r"""(?:"(?:[^"\\\n]|\\.){0,500}+"|'(?:[^'\\\n]|\\.){0,500}+')"""
_STRING = re.compile(_QUOTED)
_ROW = re.compile(rf"[\[=(]\s*+{_QUOTED}(?:\s*+[,+]\s*+{_QUOTED}){{2,}}+")
_ESCAPE = re.compile(r"""\\([nrt"'`/\\])""")
_ESCAPED = {"n": "\n", "r": "\n", "t": " "}
_STATEMENT = re.compile(r"[^;{}]{20,}")


def code_values(source: str) -> Iterator[tuple[str, Span]]:
    """Each candidate for prose, with its place.

    This is no full lexer: a regular-expression literal can make it take a string for code.
    That is why the code between the strings is searched for words as well.
    """
    position = 0
    for lexeme in in_slices(_LEXEME.finditer(source)):
        if (group := lexeme.lastindex) is None:
            continue
        first, last = lexeme.span(group)
        if first - position > 20:
            yield from _stray_words(source, position, first - (2 if group > 3 else 1))
        position = lexeme.end()
        if last - first >= SHORTEST_VALUE:
            value = lexeme[group]
            if "\\" in value:
                value = value.replace("\\/", "/")
                value = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), value)
            yield value, (first, last)
    yield from _stray_words(source, position, len(source))


def strings_in_a_row(source: str) -> Iterator[list[tuple[str, Span]]]:
    """The strings of each list or sum of them."""
    for row in _ROW.finditer(source):
        checkpoint()
        strings = _STRING.finditer(source, *row.span())
        yield [(string[0][1:-1], (string.start() + 1, string.end() - 1)) for string in strings]


def _stray_words(source: str, start: int, end: int) -> Iterator[tuple[str, Span]]:
    if not has_run_of_words(source[start:end]):
        return
    for statement in _STATEMENT.finditer(source, start, end):
        checkpoint()
        if has_run_of_words(statement[0]):
            yield statement[0], statement.span()
