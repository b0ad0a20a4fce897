"""Where one piece of content holds a page and its frames, a blocked frame costs only itself."""

import dataclasses
import re
from collections.abc import Iterable, Iterator

from browsesafe_guard.engine.outcome import Decided
from browsesafe_guard.guard import Guard
from browsesafe_guard.policy.rules import Origin
from browsesafe_guard.views.passage import Span

# The lines under an iframe's node, which are indented more than it is.
_FRAME_IN_TREE = re.compile(r"^( *+)- iframe\b[^\n]*+\n((?:\1 [^\n]*+(?:\n|\Z))++)", re.MULTILINE)


def frames_in_tree(tree: str) -> Iterator[Span]:
    yield from (frame.span(2) for frame in _FRAME_IN_TREE.finditer(tree))


def decide_sparing_page(
    guard: Guard, content: str, view: str, url: str | None, frames: Iterable[Span]
) -> Decided:
    origin = Origin(url)
    whole = guard._decide(content, view, origin)
    verdict = whole.verdict
    if verdict.would != "block" or verdict.unscanned:
        return whole
    kept, position = [], 0
    for start, end in frames:
        frame = content[start:end]
        alone = guard._decide(frame, view, origin).verdict
        if alone.would == "block":
            kept += [content[position:start], _in_place_of(frame, view, verdict.id)]
            position = end
    if not kept:
        return whole
    # A page can forge the marks of a frame, so what is left is checked like any content.
    rest = guard._decide("".join([*kept, content[position:]]), view, origin).verdict
    if rest.would == "block":
        return whole
    spared = dataclasses.replace(verdict, would="redact")
    if verdict.action == "block":
        spared = dataclasses.replace(spared, action="redact", content=rest.content)
    return whole._replace(verdict=spared)


def _in_place_of(frame: str, view: str, reference: str) -> str:
    notice = f"(frame removed by browsesafe-guard, reference {reference})"
    if view != "accessibility":
        return notice
    return f"{' ' * (len(frame) - len(frame.lstrip(' ')))}- text: {notice}\n"
