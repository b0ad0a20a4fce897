"""Records of HTML."""

import re
from collections import Counter

from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views import elements
from browsesafe_guard.views.embedded import ENTITIES
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.prose import has_run_of_words
from browsesafe_guard.views.records.cut import DEEPEST, Cut, Edit
from browsesafe_guard.views.records.erase import erased
from browsesafe_guard.views.records.nested import Nested
from browsesafe_guard.views.records.tree import ARTICLE, BOX, HEADING, LINK, Node, Tree
from browsesafe_guard.views.tokens import all_markup, tag_attributes

_ROLES = {
    **dict.fromkeys(("div", "blockquote", "details", "label"), BOX),
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), HEADING),
    "a": LINK,
    "li": "listitem",
    "tr": "row",
    "section": "region",
}
_RECORD_ROLES = {"article", "comment", "listitem", "row", "option", "treeitem"}
# A start tag ends these, if they are open just above it.
_ENDS = {
    "li": {"li", "p"},
    "tr": {"tr", "td", "th", "p"},
    **{name: {"td", "th", "p"} for name in ("td", "th")},
    **{name: {"dd", "dt", "p"} for name in ("dd", "dt")},
    **{name: {"p"} for name in ("p", "div", "ul", "ol", "table", "article")},
    "option": {"option"},
}
_CLASS = re.compile(r"""\sclass=["']?\s*+([^\s"'>]++)""", re.IGNORECASE)
_ROLE = re.compile(r"""\srole=["']?(\w++)""", re.IGNORECASE)
_NAME = re.compile(r"<([^\s/>]++)")
_NUMBERS = re.compile(r"\d++")
_IS_ID = re.compile(r"[\w:.-]{0,15}|[A-Za-z_-]{0,15}\d[\da-fA-F-]{0,40}", re.ASCII).fullmatch


class HtmlFinder:
    def __init__(self, source: str, nested: Nested) -> None:
        self._source, self._nested = source, nested
        self._tree = Tree(_parse(source), self._replace)

    def cut(self, span: Span) -> Cut | None:
        node = self._tree.root.holder(span)
        is_document = node.role in ("textarea", "pre") and not node.children
        inner = None
        if is_document and span[0] >= node.content_start:
            inner = self._nested.cut((node.content_start, node.content_end), ENTITIES, span)
        return self._tree.cut(node, inner)

    def erase(self, passage: Passage) -> list[Edit]:
        return erased(self._source, "html", passage)

    def _replace(self, node: Node, replies: list[Node]) -> list[Edit]:
        name = self._name(node)
        content = f"<td>{REMOVED}</td>" if name == "tr" else REMOVED
        # Replies stay where they are, since they may have edits of their own.
        edits, position, text = [], node.start, f"<{name}{self._kept_attributes(node)}>{content}"
        is_list = bool(replies) and name == "li"
        text += "<ul>" * is_list
        for reply in replies:
            edits.append(((position, reply.start), text))
            position, text = reply.end, ""
        return [*edits, ((position, node.end), f"{text}{'</ul>' * is_list}</{name}>")]

    def _name(self, node: Node) -> str:
        name = _NAME.match(self._source, node.start)
        return name[1].lower() if name else "div"

    def _kept_attributes(self, node: Node) -> str:
        """Its id and role, and the classes that a sibling has too, so that it is still found."""
        peer = next((peer for peer in node.peers()[:2] if peer is not node), None)
        shared = self._attributes(peer).get("class", "").split() if peer else []
        kept = {}
        for name, value in self._attributes(node).items():
            if name == "class":
                names = [] if has_run_of_words(value) else value.split()
                kept[name] = " ".join(n for n in names if n in shared or (not peer and _IS_ID(n)))
            elif (
                (name in ("id", "role") or name.endswith("-id")) and _IS_ID(value) and _IS_ID(name)
            ):
                kept[name] = value
        return "".join(f' {name}="{value}"' for name, value in kept.items() if '"' not in value)

    def _attributes(self, node: Node) -> dict[str, str]:
        found = tag_attributes(self._source[node.start : node.content_start])
        return {a[1].lower(): a[a.lastindex] for a in found if a.lastindex and a.lastindex > 1}


def _parse(source: str) -> Node:
    """As the source is written, so that each element is one stretch of it."""
    root = Node("", "", 0, 0)
    stack, position = [("", root)], 0
    open_names: Counter[str] = Counter()
    too_deep: Counter[str] = Counter()  # these stay part of the element around them

    def close(content_end: int, end: int) -> None:
        name, node = stack.pop()
        open_names[name] -= 1
        node.close(content_end, end)

    for markup in all_markup(source):
        start, end = markup.span()
        stack[-1][1].add_text(len(source[position:start].strip()))
        position = end
        if not (name := (markup["name"] or markup["raw_name"] or "").lower()):
            continue
        if source[start + 1] == "/":
            if too_deep[name]:
                too_deep[name] -= 1
            elif open_names[name]:
                too_deep.clear()
                while stack[-1][0] != name:
                    close(start, start)
                close(start, end)
            continue
        while stack[-1][0] in _ENDS.get(name, ()):
            close(start, start)
        if len(stack) > DEEPEST:
            too_deep[name] += 1
            continue
        tag = markup["raw_tag"] or markup[0]
        stack.append((name, _node(name, tag, start, stack[-1][1])))
        open_names[name] += 1
        if name in elements.VOID or (tag.endswith("/>") and name not in _ROLES):
            close(end, end)
    root.add_text(len(source[position:].strip()))
    while stack:
        close(len(source), len(source))
    return root


def _node(name: str, tag: str, start: int, parent: Node) -> Node:
    role = BOX if "-" in name else _ROLES.get(name, name)
    if name == "option":
        role = "choice"  # the page's own, unlike the options of a listbox
    if (given := _ROLE.search(tag)) and given[1].lower() in _RECORD_ROLES:
        role = ARTICLE if given[1].lower() == "comment" else given[1].lower()
    first_class = _CLASS.search(tag)
    signature = f"{name}.{_NUMBERS.sub('', first_class[1])}" if first_class else name
    node = Node(role, ARTICLE if role == ARTICLE else signature, start, start + len(tag), parent)
    node.is_styled = bool(first_class) or "-" in name
    node.has_time, node.has_title = name == "time" or " datetime=" in tag, name == "h1"
    return node
