"""A page and its frames as one text, in HTML or in Markdown."""

import html

import turbohtml


def joined(documents: list[str], view: str) -> tuple[str, list[tuple[int, int]]]:
    """The page, then each frame that has content; and where those frames lie."""
    if view == "markdown":
        page, *frames = map(_markdown, documents)
        opening, closing, tail = "\n\n---\n\nFrame {}:\n\n", "", ""
    else:
        page, *frames = documents[0], *map(_body, documents[1:])
        end = page.rfind("</body>")
        page, tail = (page[:end], page[end:]) if end >= 0 else (page, "")
        opening, closing = '<section data-frame="{}">', "</section>"
    parts, spans, length = [page], [], len(page)
    for number, frame in enumerate(filter(str.strip, frames), 1):
        parts += [opening.format(number), frame, closing]
        start = length + len(parts[-3])
        spans.append((start, start + len(frame)))
        length = start + len(frame) + len(closing)
    return "".join([*parts, tail]), spans


def _body(document: str) -> str:
    tree = turbohtml.parse(document, allow_declarative_shadow_roots=False)
    body = tree.select_one("body")
    return html.escape(tree.text) if body is None else body.inner_html


def _markdown(document: str) -> str:
    tree = turbohtml.parse(document)
    # The converter does not look into shadow roots, so each takes the place of its host's content.
    waiting = list(tree.select("*"))
    while waiting:
        host = waiting.pop()
        if (root := host.shadow_root) is None:
            continue
        waiting += root.select("*")
        slotted = [(slot, slot.assigned_nodes()) for slot in root.select("slot")]
        host.clear()
        for slot, nodes in slotted:
            if nodes:
                slot.clear()
                slot.extend(nodes)
        host.extend(list(root.children))
    for area in tree.select("textarea"):
        area.tag = "pre"  # or its lines would run together
    return tree.to_markdown()
