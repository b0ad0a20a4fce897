"""Keep a page's withheld records out of whatever else is read of that page.

A record is found by the page's structure, which one paragraph, one link or the page as plain text
no longer has. So such a read is compared with the text of the records that the page would lose.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import urljoin

import turbohtml

from browsesafe_guard.engine.client import Channel
from browsesafe_guard.engine.session import Session
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.verdict import REMOVED, Verdict

Span = tuple[int, int]

_REMOVING = ("redact", "block")
_RUN = 10
"""So many letters in a row tell a record from the rest of its page, if only the record has them."""
_LINE = re.compile(r"\S(?:[^\n\t]*\S)?")
_LETTER = re.compile(r"\S")
_MARKS = re.compile(rf"{re.escape(REMOVED)}(?:\s*+{re.escape(REMOVED)})+")
_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_STRING = re.compile(_QUOTED)
# In a line of an accessibility tree, a node's name is in quotes and its value follows a colon.
_NODE = re.compile(rf"^( *- '?[\w/-]+ ?)({_QUOTED})?((?: ?\[[^\]\n]*+\])*+'?(?:: |:$)?)(.*)", re.M)


class WithheldRecords:
    """The records of one HTML page that the agent may not read. `withheld_records` makes it."""

    def __init__(self, verdict: Verdict[str], spans: list[Span], page: str, url: str | None):
        self.verdict, self._spans, self._page, self._url = verdict, spans, page, url

    def cut(self, text: str) -> str:
        """Text, markup or JSON that was read from the page, with a mark for what is withheld."""
        if "<" in text:
            if any(text in record for record in self._records) and text not in self._rest:
                return REMOVED
            for record in self._records:
                text = text.replace(record, REMOVED)
        if _is_json(text):
            return _STRING.sub(lambda string: self._cut_string(string[0]), text)
        cut = _LINE.sub(lambda line: self._cut_line(line[0]), text)
        return text if cut == text else _MARKS.sub(REMOVED, cut)

    def cut_tree(self, tree: str) -> str:
        """The same for an accessibility tree. Its nodes and their refs stay."""

        def cut_node(node: re.Match[str]) -> str:
            role, name, states, value = node.groups("")
            return f"{role}{self._cut_string(name)}{states}{self._cut_string(value)}"

        return _NODE.sub(cut_node, tree)

    def _cut_string(self, string: str) -> str:
        if _STRING.fullmatch(string):
            with suppress(ValueError):
                cut = self.cut(text := json.loads(string))
                return string if cut == text else json.dumps(cut, ensure_ascii=False)
        return self._cut_line(string)

    def _cut_line(self, line: str) -> str:
        letters = _letters(line)
        if len(letters) < _RUN:
            return REMOVED if letters in self._short_pieces else line
        spans = self._spans_in(letters)
        if not spans:
            return line
        places = [letter.start() for letter in _LETTER.finditer(line)]
        kept, position = [], 0
        for start, end in spans:
            kept += [line[position : places[start]], REMOVED]
            position = places[end - 1] + 1
        return "".join([*kept, line[position:]])

    def _spans_in(self, letters: str) -> list[Span]:
        """Each run that only a record has, grown for as long as it agrees with that record."""
        spans: list[Span] = []
        withheld, runs, position, done = self._withheld, self._runs, 0, 0
        while position + _RUN <= len(letters):
            there = runs.get(letters[position : position + _RUN])
            if there is None:
                position += 1
                continue
            shift, start, end = there - position, position, position + _RUN
            while start > done and letters[start - 1] == withheld[start - 1 + shift]:
                start -= 1
            while end < len(letters) and letters[end] == withheld[end + shift]:
                end += 1
            spans.append((spans.pop()[0] if spans and start <= done else start, end))
            position, done = end - _RUN + 1, end
        return spans

    @cached_property
    def _records(self) -> list[str]:
        return [self._page[start:end] for start, end in self._spans]

    @cached_property
    def _rest(self) -> str:
        kept, position = [], 0
        for start, end in self._spans:
            kept.append(self._page[position:start])
            position = max(position, end)
        return "".join([*kept, self._page[position:]])

    @cached_property
    def _withheld(self) -> str:
        """Spaces part the records and their attributes, and no line's letters agree with one."""
        parts = [""]
        for texts, values in map(self._pieces, self._records):
            parts += ["".join(texts), *values]
        return " ".join([*parts, ""])

    @cached_property
    def _kept(self) -> str:
        """With its markup, or a comment that quotes a tag would cut that tag from every read."""
        texts, values = self._pieces(self._rest)
        return " ".join(["".join(texts), *values, _letters(self._rest), _letters(self._url or "")])

    @cached_property
    def _runs(self) -> dict[str, int]:
        withheld = self._withheld
        runs = {withheld[n : n + _RUN]: n for n in reversed(range(len(withheld) - _RUN))}
        return {run: runs[run] for run in _unshared(runs, self._kept)}

    @cached_property
    def _short_pieces(self) -> set[str]:
        """Only whole ones count: so few letters could stand inside a record by chance."""
        pieces = {p for record in self._records for part in self._pieces(record) for p in part}
        kept = {piece for part in self._pieces(self._rest) for piece in part}
        return {piece for piece in pieces - kept if 0 < len(piece) < _RUN}

    def _pieces(self, markup: str) -> tuple[list[str], list[str]]:
        """The letters of each line of text, and of each attribute. A link counts resolved too."""
        texts: list[str] = []
        values: dict[str, None] = {}
        for token in turbohtml.tokenize(markup):
            if token.type is turbohtml.TokenType.TEXT:
                texts += (token.data or "").splitlines()
            elif token.type is turbohtml.TokenType.START_TAG:
                values |= dict.fromkeys(self._values(token.attrs or ()))
        return [*map(_letters, texts)], [*map(_letters, values)]

    def _values(self, attributes: Iterable[tuple[str, str | None]]) -> Iterator[str]:
        for name, value in attributes:
            if value and name not in ("class", "style"):
                yield value
                if name in ("href", "src"):
                    with suppress(ValueError):
                        yield urljoin(self._url or "", value)


def withheld_records(
    session: Session, page: str, url: str | None, *, is_suspected: bool = False
) -> WithheldRecords | None:
    """The agent is not given this page, so its scan is logged only if a record is in doubt.

    `is_suspected` is for a page in which a second opinion may find what the detector does not.
    """
    if not is_suspected:
        preview = session.through(Channel("neither", asks=False)).preview(page, "html", url)
        if not any(finding.record for finding in preview.findings):
            return None
    verdict = session.check(page, "html", url)
    findings = verdict.findings if verdict.action in _REMOVING else ()
    records = (f.record for f in findings if f.record and f.action in _REMOVING)
    spans = sorted({(r.start or 0, r.end) for r in records if r.end is not None})
    return WithheldRecords(verdict, spans, page, url) if spans else None


def for_part(page: Verdict[Any], part: Verdict[Any]) -> Verdict[Any]:
    """One verdict for a read that lost records to its page's verdict, and was checked after."""
    if part.action == "block":
        return part
    if page.action == "block":
        return page
    return replace(page, content=part.content, unscanned=part.unscanned, warning=part.warning)


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        return text.startswith(("[", "{")) and bool(json.loads(text))
    return False


def _letters(text: str) -> str:
    """Layout changes spaces, and styles change case. Only İ would grow longer in lower case."""
    return "".join(text.split()).replace("İ", "i").lower().replace("ς", "σ")


def _unshared(runs: Iterable[str], kept: str) -> set[str]:
    own = {run for run in runs if " " not in run}
    own.difference_update(kept[n : n + _RUN] for n in range(len(kept)))
    return own
