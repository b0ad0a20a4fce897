"""Records of an accessibility tree."""

import re
from bisect import bisect_left, bisect_right
from itertools import islice, takewhile

from browsesafe_guard.verdict import REMOVED
from browsesafe_guard.views.accessibility import NODE, is_node
from browsesafe_guard.views.lines import LINE
from browsesafe_guard.views.passage import Passage, Record, Span
from browsesafe_guard.views.records.cut import DEEPEST, Cut, Edit, Evidence, prefer
from browsesafe_guard.views.records.erase import erased
from browsesafe_guard.views.records.runs import Runs, Unit
from browsesafe_guard.views.records.tree import ARTICLE, BOX, HEADING, LINK, Node, Tree
from browsesafe_guard.views.slices import in_slices

_ROLES = {"comment": ARTICLE, "div": BOX, "group": BOX, "none": BOX, "layouttablerow": "row"}
_REF = re.compile(r" \[ref=\w{1,12}\]")
_LONG_NAME = 40


class OutlineFinder:
    def __init__(self, source: str) -> None:
        self._source = source
        self._labels: dict[Node, str] = {}
        self._tree = Tree(self._parse(), self._replace)
        self._runs: dict[Node, Runs] = {}

    def cut(self, span: Span) -> Cut | None:
        node = self._tree.root.holder(span)
        best = self._tree.cut(node)
        if best and best.evidence == Evidence.POST:
            return best
        # A tree leaves out plain boxes, so the parts of many posts can lie side by side.
        first = self._tree.root.holder((span[0], span[0]))
        for inner in islice(first.lineage(), DEEPEST):
            if (run := self._run(inner)) and run.record.end >= span[1]:
                is_inside = (
                    best
                    and best.record.start <= run.record.start <= run.record.end <= best.record.end
                )
                return prefer(run, best) if is_inside else prefer(best, run)
        return best

    def erase(self, passage: Passage) -> list[Edit]:
        return erased(self._source, "accessibility", passage)

    def _run(self, node: Node) -> Cut | None:
        assert node.parent is not None
        nodes = node.parent.children
        if node.parent not in self._runs:
            self._runs[node.parent] = Runs([Unit(self._labels.get(n, "")) for n in nodes])
        index = bisect_left(nodes, node.start, key=lambda other: other.start)
        if (run := self._runs[node.parent].around(index)) is None:
            return None
        first, span = nodes[run.first], (nodes[run.first].start, nodes[run.last - 1].end)
        number, series = max(bisect_right(run.firsts, index), 1), nodes[run.firsts[0]].start
        record = Record(*span, "post", number, len(run.firsts), series)
        return Cut(record, run.evidence, lambda: [(span, self._marked(first, "text"))])

    def _marked(self, node: Node, role: str = "", *, has_children: bool = False) -> str:
        """One line in the node's place and dialect."""
        line = NODE.match(self._source, node.start, node.content_start)
        if line is None or not is_node(line):
            return self._margin(node) + REMOVED
        head = f"{line['indent']}{line['dash'] or ''}{line['id'] or ''}{role or line['role']}"
        if line["name"] and not line["dash"]:
            return f'{head} "{REMOVED}"'
        ref = "" if role else "".join(_REF.findall(line["states"])[:1])
        return f'{head} "{REMOVED}"{ref}:' if has_children else f"{head}{ref}: {REMOVED}"

    def _replace(self, node: Node, replies: list[Node]) -> list[Edit]:
        """Replies stay where they are, under empty boxes in place of the nodes that held them."""
        if not replies:
            return [((node.start, node.end), self._marked(node))]
        edits, position, lines = [], node.start, [self._marked(node, has_children=True)]
        written = {node}
        for reply in replies:
            boxes = list(
                takewhile(lambda box: box not in written, islice(reply.lineage(), 1, None))
            )
            written.update(boxes)
            lines += [f"{self._margin(box)}- generic:" for box in reversed(boxes)]
            edits.append(((position, reply.start), "".join(f"{line}\n" for line in lines)))
            position, lines = reply.end, [""]
        return [*edits, ((position, node.end), "")] if position < node.end else edits

    def _margin(self, node: Node) -> str:
        line = self._source[node.start : node.content_start]
        return line[: _indent(line)]

    def _parse(self) -> Node:
        root = Node("", "", 0, 0)
        stack, last_end = [(-1, root)], 0
        for line in in_slices(LINE.finditer(self._source)):
            if not line[1].strip():
                continue
            indent = _indent(line[1])
            while stack[-1][0] >= indent:
                stack.pop()[1].close(last_end, last_end)
            stack.append((indent, self._node(line.span(1), stack[-1][1])))
            last_end = line.end(1)
        while stack:
            stack.pop()[1].close(last_end, last_end)
        return root

    def _node(self, span: Span, parent: Node) -> Node:
        line = NODE.match(self._source, *span)
        if line is None or not is_node(line):
            role, text, states = "text", self._source[slice(*span)].strip(), ""
        else:
            role, states = line["role"].lower(), line["states"]
            text = " ".join(part.strip("\"'") for part in (line["name"], line["value"]) if part)
        role = _ROLES.get(role, role)
        node = Node(role, role, *span, parent)
        if role != "/url":
            node.add_text(len(text))
            self._labels[node] = text
        is_named = role == BOX and line is not None and bool(line["name"])
        node.is_styled = is_named or (role == LINK and len(text) > _LONG_NAME)
        node.has_time, node.has_title = role == "time", role == HEADING and "[level=1]" in states
        return node


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
