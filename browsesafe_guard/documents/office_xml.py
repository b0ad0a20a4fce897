"""The text in one XML file of an Office or OpenDocument package.

Libraries for these formats give what their object models know of, and each leaves out comments,
text boxes or alt text. So all text and all attributes are read, and only paragraphs, cells, sheets
and slides are understood.
"""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NoReturn
from xml.parsers import expat

from browsesafe_guard.documents import markup
from browsesafe_guard.documents.parts import Step
from browsesafe_guard.support.pacing import checkpoint

_CHUNK = 1 << 16
_ODF = "urn:oasis:names:tc:opendocument:xmlns:"
# A word processor cuts a paragraph into runs anywhere, even inside a word.
_PARAGRAPHS = frozenset(("p", "h", "si", "c", "text", "rPh"))
_SPACES = frozenset(("tab", "br", "cr", "s", "line-break"))
_SECTIONS = {f"{_ODF}table:1.0 table": "sheet", f"{_ODF}drawing:1.0 page": "slide"}
_HOLDS_SECTIONS = (f"{_ODF}office:1.0 spreadsheet", f"{_ODF}office:1.0 presentation")
_SHORTEST_VALUE = 12
# The names of styles and fonts are a few words long too, and mean nothing.
_FOR_PEOPLE = frozenset(("descr", "title", "alt", "tooltip", "prompt", "error", "Target", "href"))
_FEWEST_SPACES, _LONG_VALUE = 4, 48
_SHORT_STRING = 40
_SHOWN = ""
_EXCEL_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")


def new_parser() -> "expat.XMLParserType":
    def refuse(*_: object) -> NoReturn:
        raise expat.ExpatError("no office program declares entities")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.buffer_text = True
    parser.EntityDeclHandler = refuse
    return parser


def parse(parser: "expat.XMLParserType", data: bytes) -> None:
    for start in range(0, len(data), _CHUNK):
        checkpoint()
        parser.Parse(data[start : start + _CHUNK], False)
    parser.Parse(b"", True)


@lru_cache(1024)
def local_name(tag: str) -> str:
    return tag.rpartition(" ")[2]


class SharedStrings:
    """A workbook keeps the text of all its cells in one list."""

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._taken: set[int] = set()

    def take(self, index: str) -> str:
        """A long one is given once, or a small file could make a text of any size."""
        if not index.isdecimal() or (number := int(index)) >= len(self.texts):
            return index
        is_repeat = number in self._taken and len(self.texts[number]) > _SHORT_STRING
        self._taken.add(number)
        return "" if is_repeat else self.texts[number]

    def unused(self) -> list[str]:
        return [text for number, text in enumerate(self.texts) if number not in self._taken]


class XmlText:
    """Raises ExpatError if the XML is not well formed."""

    def __init__(self, data: bytes, strings: SharedStrings) -> None:
        self.sections: dict[tuple[Step, ...], list[str]] = {(): []}
        """Lines of HTML: the file's own, and those of each sheet or slide in it."""
        self._lines, self._strings = self.sections[()], strings
        self._values: dict[str, None] = {}
        self._open = [""]
        # For each open paragraph, what it shows, and by tag what it does not, such as deletions.
        self._runs: list[defaultdict[str, list[str]]] = [defaultdict(list)]
        self._cell_type = ""
        parser = new_parser()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.CommentHandler = self._text, self._add_value
        parser.ProcessingInstructionHandler = lambda *words: self._add_value(" ".join(words))
        parse(parser, data)
        self._end_section()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name = local_name(tag)
        if name in _PARAGRAPHS:
            self._runs.append(defaultdict(list))
            self._cell_type = attributes.get("t", "") if name == "c" else ""
        elif name in _SPACES:
            self._runs[-1][_SHOWN].append(" ")
        elif tag in _SECTIONS and self._open[-1] in _HOLDS_SECTIONS:
            title = next((v for key, v in attributes.items() if local_name(key) == "name"), "")
            kind = _SECTIONS[tag]
            self._end_section()
            step = Step(kind, len(self.sections), title if kind == "sheet" else "")
            self._lines = self.sections[(step,)] = []
        self._open.append(tag)
        for key, value in attributes.items():
            if len(value) >= _SHORTEST_VALUE or not value.isascii():
                is_wordy = value.count(" ") >= _FEWEST_SPACES or len(value) > _LONG_VALUE
                if is_wordy or not value.isascii() or local_name(key) in _FOR_PEOPLE:
                    self._add_value(value)

    def _text(self, text: str) -> None:
        tag = self._open[-1]
        name = local_name(tag)
        is_shown = name in ("t", "text") or tag.startswith(f"{_ODF}text")
        is_cell_text = name == "v" and self._cell_type in ("s", "str")
        self._runs[-1][_SHOWN if is_shown or is_cell_text else tag].append(text)

    def _end(self, tag: str) -> None:
        self._open.pop()
        name = local_name(tag)
        if name in _PARAGRAPHS:
            self._end_paragraph(name, self._runs.pop())
        elif len(self._runs) == 1 and self._runs[0]:
            self._end_paragraph(name, self._runs[0])
            self._runs[0].clear()
        elif tag.startswith(_ODF) and (aside := self._runs[-1].pop(tag, None)):
            self._add_value("".join(aside))  # in a text document, all lies in one `text` element

    def _end_paragraph(self, name: str, runs: dict[str, list[str]]) -> None:
        shown = "".join(runs.pop(_SHOWN, ()))
        if "_x" in shown:
            shown = _EXCEL_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), shown)
        if name == "si":
            self._strings.texts.append(shown)
        else:
            shown = self._strings.take(shown) if self._cell_type == "s" else shown
            if shown.strip("0123456789.,-:/% "):  # numbers and dates fill most sheets
                self._lines.append(markup.paragraph(shown))
        for aside in runs.values():
            self._add_value("".join(aside))
        self._cell_type = ""

    def _add_value(self, value: str) -> None:
        is_long = len(value) >= _SHORTEST_VALUE or not value.isascii()
        if is_long and value.strip("0123456789.-+E"):
            self._values[value] = None

    def _end_section(self) -> None:
        self._lines += map(markup.value, self._values)
        self._values = {}
