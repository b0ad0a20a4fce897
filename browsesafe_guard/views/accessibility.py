"""Blocks of an accessibility tree, in Playwright's YAML or any other one-node-a-line form.

Roles, refs and quotes are taken off where they are recognised. A line of any other shape is
read whole.
"""

import re

from browsesafe_guard.views.disguises import undisguised
from browsesafe_guard.views.lines import LINE
from browsesafe_guard.views.neighbours import LONGEST_BLOCK
from browsesafe_guard.views.passage import ENTRY, ITEM, Passage, Span
from browsesafe_guard.views.prose import url_blocks
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.values import value_blocks

_QUOTED = r'"(?:[^"\\]++|\\.)*+"'
NODE = re.compile(
    rf"""
    (?P<indent>\s*+) (?P<dash>-\s++)? '? (?P<id>uid=\w{{1,12}}\s|\[[\w-]{{1,12}}\]\s?)?
    (?P<role>/?[A-Za-z]{{1,20}}+)
    (?:\s (?P<name>{_QUOTED}|'(?:[^']|'(?=\w))*+'))?
    (?P<states>(?:\s\[[^\[\]]*+\])*+)
    '? (?: :?\s*+$ | :\s++(?P<value>.++) | (?(name)\s++(?P<rest>.++)|(?!)) )
    """,
    re.VERBOSE,
)
MARGIN = re.compile(r"\s*+(?:-\s++)?")
_IN_A_TREE = re.compile(
    r"""\n\s{0,200}+(?:-\ '?|uid=\w++\ |\[[\d-]++\]\ ?)
    (?:(?:link|button|heading|img|cell|row|textbox|StaticText)\ ["'\[]|StaticText:|/url:
    |(?:generic|paragraph|list|listitem|article)(?::|\ \[ref=))""",
    re.VERBOSE,
)
_PLAIN_STATES = re.compile(r"(?: \[[a-z]{1,12}+(?:=\w{1,12}+)?\]){1,4}").fullmatch
_ESCAPE = re.compile(r"""\\([nrt"\\])|'(')""")
_TEXT_ROLES = {"text", "statictext"}
_INLINE_ROLES = {"link", "strong", "emphasis", "code", "mark", "insertion", "deletion", "time"}
ITEM_ROLES = {"listitem", "row", "article", "comment", "treeitem", "option", "iframe"}
_CARD = 60  # characters in the name of a link that is a whole row


def is_tree(source: str) -> bool:
    sample = source[:20_000]
    return len(_IN_A_TREE.findall(sample)) >= max(3, sample.count("\n") // 4)


def is_node(node: re.Match[str]) -> bool:
    """Without a dash, an id or a name, "Word: more words" is a line of prose."""
    return bool(node["dash"] or node["id"] or node["name"])


def accessibility_blocks(source: str, depth: int = 0) -> list[Passage]:
    blocks: list[Passage] = []
    others: list[Passage] = []
    last_role, last_indent, opens = "", "", 0
    for line in in_slices(LINE.finditer(source)):
        node = NODE.match(source, *line.span(1))
        if node is None or not is_node(node):
            margin = MARGIN.match(source, *line.span(1))
            blocks += _block(source, (margin.end() if margin else line.start(), line.end(1)), 0)
            last_role = ""
            continue
        indent, _, _, role, name, states, value, rest = node.groups()
        role = role.lower()
        if len(states) > 30 and not _PLAIN_STATES(states):
            others += value_blocks(states, "attribute", node.span("states"), depth)
        if rest and len(rest) > 30:
            others += value_blocks(rest, "attribute", node.span("rest"), depth)
        if role == "/url" and value:
            others += url_blocks(value, _inside_quotes(source, node.span("value")))
            continue
        if role == "link" and name and len(name) > _CARD and last_role not in _TEXT_ROLES:
            opens = ENTRY
        elif role in ITEM_ROLES:
            opens = opens or ITEM
        for part in ("name",) * bool(name) + ("value",) * bool(value):
            for block in _block(source, node.span(part), opens):
                if (
                    indent == last_indent
                    and _same_paragraph(last_role, role)
                    and len(blocks[-1].text) < LONGEST_BLOCK
                ):
                    last = blocks.pop()
                    text, spans = f"{last.text} {block.text}", last.spans + block.spans
                    block = last._replace(text=text, spans=spans)
                blocks.append(block)
                last_role, last_indent, opens = role, indent, 0
    return blocks + others


def _same_paragraph(role: str, next_role: str) -> bool:
    return (role in _TEXT_ROLES and next_role in _INLINE_ROLES) or (
        role in _INLINE_ROLES and next_role in _TEXT_ROLES
    )


def _inside_quotes(source: str, span: Span) -> Span:
    start, end = span
    is_quoted = end - start > 1 and source[start] in "\"'" and source[end - 1] == source[start]
    return (start + 1, end - 1) if is_quoted else span


def _block(source: str, span: Span, opens: int) -> list[Passage]:
    start, end = _inside_quotes(source, span)
    text = undisguised[_ESCAPE.sub(_unescaped, source[start:end])]
    return [Passage(text, "text", ((start, end),), False, opens)] if text else []


def _unescaped(escape: re.Match[str]) -> str:
    character = escape[1] or escape[2]
    return " " if character in "nrt" else character
