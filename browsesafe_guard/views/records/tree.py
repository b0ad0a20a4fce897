"""Find records in a tree of elements or of accessibility nodes, by roles and by repetition."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.support.properties import cached_property
from browsesafe_guard.views.passage import Record, Span
from browsesafe_guard.views.records.cut import DEEPEST, MANY, SEVERAL, Cut, Edit, Evidence, prefer
from browsesafe_guard.views.slices import in_slices

ARTICLE, BOX, LINK, HEADING, FRAME = "article", "generic", "link", "heading", "iframe"
_ITEMS = {"listitem": "item", "treeitem": "item", "option": "item", "row": "row"}
_PROSE = {"p", "paragraph", "text", "ul", "ol", "list", "table", "figure"}
_SHAPE_DEPTH, _SHAPE_WIDTH = 3, 12


@dataclass(eq=False)
class Node:
    """An element. Its role is as in ARIA, and its signature is what its like siblings share."""

    role: str
    signature: str
    start: int
    content_start: int
    parent: "Node | None" = None
    content_end: int = 0
    end: int = 0
    children: list["Node"] = field(default_factory=list)
    is_styled: bool = False
    """It has a class or a long name, which the boxes that authors write rarely have."""
    # Of itself and all that it holds:
    size: int = 0
    linked: int = 0
    """How much of the size is the text of links."""
    fields: int = 0
    articles: int = 0
    has_time: bool = False
    has_title: bool = False

    def add_text(self, size: int) -> None:
        if size:
            self.fields += not self.size
            self.size += size

    def close(self, content_end: int, end: int) -> None:
        self.content_end, self.end = content_end, end
        self.articles += self.role == ARTICLE
        self.linked = self.size if self.role == LINK else self.linked
        if parent := self.parent:
            parent.children.append(self)
            parent.size += self.size
            parent.fields += self.fields
            parent.articles += self.articles
            parent.linked += self.linked
            parent.has_time |= self.has_time
            parent.has_title |= self.has_title

    @cached_property
    def alike(self) -> dict[str, list["Node"]]:
        """Its children that have text, by signature."""
        groups: dict[str, list[Node]] = {}
        for child in in_slices(self.children):
            if child.size or child.role != BOX:
                groups.setdefault(
                    child.role if child.role in _ITEMS else child.signature, []
                ).append(child)
        return groups

    @cached_property
    def with_articles(self) -> list["Node"]:
        return [child for child in self.children if child.articles]

    @cached_property
    def shape(self) -> set[tuple[int, str]]:
        level, shape = [self], set()
        for depth in range(_SHAPE_DEPTH):
            level = [
                child for node in level[:_SHAPE_WIDTH] for child in node.children[:_SHAPE_WIDTH]
            ]
            shape |= {(depth, child.signature) for child in level}
        return shape

    @cached_property
    def first_fields(self) -> set[str]:
        """The signatures of the first nodes in it that have text of their own."""
        found: list[str] = []
        waiting = [self]
        for _ in range(DEEPEST):
            if not waiting or len(found) == _SHAPE_WIDTH:
                break
            node = waiting.pop()
            children = [child for child in node.children[: 2 * _SHAPE_WIDTH] if child.size]
            if node.role in _PROSE:
                continue
            if not children or node.size > sum(child.size for child in node.children):
                found.append(node.signature)
            waiting += children[::-1]
        return set(found)

    def peers(self) -> list["Node"]:
        key = self.role if self.role in _ITEMS else self.signature
        return (self.parent and self.parent.alike.get(key)) or [self]

    def lineage(self) -> Iterator["Node"]:
        """Itself and those around it, but not the root."""
        node = self
        while node.parent is not None:
            yield node
            node = node.parent

    def holder(self, span: Span) -> "Node":
        """The innermost node that holds the span."""
        node = self
        while True:
            checkpoint()
            index = bisect_right(node.children, span[0], key=_start) - 1
            if index < 0 or node.children[index].end < max(span[1], span[0] + 1):
                return node
            node = node.children[index]


def _start(node: Node) -> int:
    return node.start


class Tree:
    """`replace` gives the edits that leave a node with a mark and the replies that it holds."""

    def __init__(self, root: Node, replace: Callable[[Node, list[Node]], list[Edit]]) -> None:
        self.root, self._replace = root, replace
        self._cuts: dict[Node, Cut | None] = {}

    def cut(self, node: Node, inner: Cut | None = None) -> Cut | None:
        for outer in islice(node.lineage(), DEEPEST):
            if outer not in self._cuts:
                self._cuts[outer] = self._as_record(outer)
            inner = prefer(inner, cut := self._cuts[outer])
            if cut and inner is cut and cut.evidence == Evidence.POST:
                break
        return inner

    def _as_record(self, node: Node) -> Cut | None:
        peers = node.peers()
        if node.role == FRAME:
            return self._cut(node, peers, "frame", Evidence.CARD)
        if node.role == ARTICLE:
            node, peers = _with_its_wrapping(node, peers)
            evidence = Evidence.POST
        elif (found := _evidence(node, peers)) is None:
            return None
        else:
            evidence = found
        if len(peers) < MANY and self._is_the_page(node, peers):
            return None
        kind = "post" if evidence == Evidence.POST else _ITEMS.get(node.role, "item")
        return self._cut(node, peers, kind, evidence)

    def _is_the_page(self, node: Node, peers: list[Node]) -> bool:
        around = islice(node.lineage(), 1, 4)
        if any(other.role == ARTICLE and len(other.peers()) > 1 for other in around):
            return False
        is_like_others = len(peers) > 1 and (
            node.role == "listitem" or _is_like_its_peers(node, peers)
        )
        if node.role == "row" and len(node.children) == 1:  # a table that lays out the page
            is_like_others = False
        if node.has_title and not (is_like_others and _are_dated(node, peers)):
            return True
        is_most = 2 * (node.size - node.linked) > self.root.size - self.root.linked
        return is_most and not is_like_others

    def _cut(self, node: Node, peers: list[Node], kind: str, evidence: Evidence) -> Cut:
        number = bisect_left(peers, node.start, key=_start) + 1
        record = Record(node.start, node.end, kind, number, len(peers), peers[0].start)
        return Cut(record, evidence, partial(self._edits, node, evidence))

    def _edits(self, node: Node, evidence: Evidence) -> list[Edit]:
        replies, waiting = [], node.children[::-1] if evidence == Evidence.POST else []
        while waiting:
            if _is_reply(child := waiting.pop(), node):
                replies.append(child)
            else:
                waiting += child.children[::-1]
        return self._replace(node, replies)


def _evidence(node: Node, peers: list[Node]) -> Evidence | None:
    is_item = node.role in _ITEMS
    if not (is_item or node.role in (BOX, LINK) or (node.role == "region" and node.has_time)):
        return None
    is_repeated = len(peers) > 1 and _is_like_its_peers(node, peers)
    is_card = is_repeated and node.fields > 1 and _has_their_fields(node, peers)
    if node.fields > 1:
        is_dated = node.has_time and (is_item or (is_card and _are_dated(node, peers)))
        if is_dated or _is_threaded(node):
            return Evidence.POST
    if is_item:
        return Evidence.CARD if is_card and node.is_styled else Evidence.ITEM
    if len(peers) < SEVERAL or (len(peers) < MANY and _is_section(node)):
        return None
    if is_card:
        return Evidence.CARD
    if node.is_styled:
        is_listed = len(peers) >= MANY or (is_repeated and node.role == LINK)
    else:
        is_listed = node.role == BOX and is_repeated and len(peers) >= 2 * MANY
    return Evidence.ITEM if is_listed else None


def _has_their_fields(node: Node, peers: list[Node]) -> bool:
    """Posts have an author or a title beside their prose. The blocks of a layout have not."""
    others = _nearest(node, peers)
    alike = sum(peer.fields > 1 and bool(node.first_fields & peer.first_fields) for peer in others)
    return alike >= max(1, 0.75 * len(others))


def _nearest(node: Node, peers: list[Node]) -> list[Node]:
    index = bisect_left(peers, node.start, key=_start)
    return [peer for peer in peers[max(index - 2, 0) : index + 3] if peer is not node]


def _is_like_its_peers(node: Node, peers: list[Node]) -> bool:
    """An author can add to the shape of a record, but cannot take the application's part away."""
    shapes = (peer.shape for peer in _nearest(node, peers))
    return any(len(node.shape & shape) >= 0.6 * len(shape) for shape in shapes)


def _are_dated(node: Node, peers: list[Node]) -> bool:
    return any(peer.has_time for peer in _nearest(node, peers))


def _is_section(node: Node) -> bool:
    """A heading that leads nowhere, and the text under it."""
    first: Node | None = node
    while first is not None and first.role != HEADING:
        first = next((child for child in first.children if child.size), None)
    return node.has_title or (first is not None and not first.linked)


def _is_threaded(node: Node) -> bool:
    """Whether it is a reply, or has one."""
    around = islice(node.lineage(), 1, 4)
    inside = (reply for child in node.children[-2:] for reply in (child, *child.children[:1]))
    return node.is_styled and any(_start_alike(node, other) for other in (*around, *inside))


def _start_alike(node: Node, other: Node) -> bool:
    """Whether both begin with the same fields, such as an author and a text, and not as boxes."""
    if node.signature != other.signature:
        return False
    first, second = _head(node), _head(other)
    signatures = [field.signature for field in first]
    is_alike = len(set(signatures)) > 1 and signatures == [field.signature for field in second]
    return is_alike and first[0] is not second[0] and node.signature not in signatures


def _head(node: Node) -> list[Node]:
    for _ in range(_SHAPE_DEPTH):
        if not node.children or node.children[0].fields < 2:
            break
        node = node.children[0]
    return node.children[:2]


def _is_reply(node: Node, post: Node) -> bool:
    if node.signature == post.signature and 0 < node.articles < post.articles:
        return True
    return (node.has_time or node.is_styled) and _start_alike(node, post)


def _with_its_wrapping(article: Node, peers: list[Node]) -> tuple[Node, list[Node]]:
    """An article is often only the body of a post, whose header and files lie beside it."""
    if len(peers) == 1:
        for node in islice(article.lineage(), 5):
            assert node.parent is not None
            if node.parent.articles > article.articles:
                others = node.parent.with_articles
                if node.peers() != [node] and _is_like_its_peers(node, others):
                    return node, others
                break
    return article, peers
