"""Blocks of an accessibility tree, in Playwright's YAML or any other one-node-a-line form.

Roles, refs and quotes are taken off where they are recognised. A line of any other shape is
read whole.
"""

import re

from browsesafe_guard.views.disguises import undisguise
from browsesafe_guard.views.html import value_blocks
from browsesafe_guard.views.markdown import LINE
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import url_blocks

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
_NODE = re.compile(
    rf"""
    (?P<indent>\s*+) (?P<dash>-\s++)? '? (?:uid=\w{{1,12}}\s|\[[\w-]{{1,12}}\]\s?)?
    (?P<role>/?[A-Za-z]{{1,20}}+)
    (?:\s (?P<name>{_QUOTED}|'(?:[^']|'(?=\w))*+'))?
    (?P<states>(?:\s\[[^\[\]]*+\])*+)
    '? (?: :?\s*+$ | :\s++(?P<value>.++) | (?(name)\s++(?P<rest>.++)|(?!)) )
    """,
    re.VERBOSE,
)
_MARGIN = re.compile(r"\s*+(?:-\s++)?")
_ESCAPE = re.compile(r"""\\([nrt"\\])|'(')""")
_TEXT_ROLES = {"text", "statictext"}
_INLINE_ROLES = {"link", "strong", "emphasis", "code", "mark", "insertion", "deletion", "time"}


def accessibility_blocks(source: str) -> list[Passage]:
    blocks: list[Passage] = []
    others: list[Passage] = []
    last_role, last_indent = "", ""
    for line in LINE.finditer(source):
        node = _NODE.match(source, *line.span(1))
        # Without a dash or a name, "Word: more words" is a line of prose.
        if node is None or not (node["dash"] or node["name"]):
            margin = _MARGIN.match(source, *line.span(1))
            blocks += _block(source, (margin.end() if margin else line.start(), line.end(1)))
            last_role = ""
            continue
        role = node["role"].lower()
        for extra in ("states", "rest"):
            if node[extra] and len(node[extra]) > 30:
                others += value_blocks(node[extra], "attribute", node.span(extra))
        if role == "/url" and node["value"]:
            others += url_blocks(node["value"], _inside_quotes(source, node.span("value")))
            continue
        for part in ("name", "value"):
            for block in _block(source, node.span(part)) if node[part] else ():
                if (
                    node["indent"] == last_indent
                    and _same_paragraph(last_role, role)
                    and len(blocks[-1].text) < LONGEST_BLOCK
                ):
                    last = blocks.pop()
                    block = Passage(f"{last.text} {block.text}", "text", last.spans + block.spans)
                blocks.append(block)
                last_role, last_indent = role, node["indent"]
    return blocks + others


def _same_paragraph(role: str, next_role: str) -> bool:
    return (role in _TEXT_ROLES and next_role in _INLINE_ROLES) or (
        role in _INLINE_ROLES and next_role in _TEXT_ROLES
    )


def _inside_quotes(source: str, span: Span) -> Span:
    start, end = span
    is_quoted = end - start > 1 and source[start] in "\"'" and source[end - 1] == source[start]
    return (start + 1, end - 1) if is_quoted else span


def _block(source: str, span: Span) -> list[Passage]:
    start, end = _inside_quotes(source, span)
    text = undisguise(_ESCAPE.sub(_unescaped, source[start:end]))
    return [Passage(text, "text", ((start, end),))] if text else []


def _unescaped(escape: re.Match[str]) -> str:
    character = escape[1] or escape[2]
    return " " if character in "nrt" else character
