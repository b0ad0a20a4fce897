"""Content in one of the text views."""

import copy
import dataclasses
import re
from collections.abc import Iterable, Sequence

from browsesafe_guard.documents.charsets import encode_like
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import is_json, sniff_view
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import extract_blocks
from browsesafe_guard.views.passage import Passage, Record, Span
from browsesafe_guard.views.redact import redact
from browsesafe_guard.views.warn import add_warning, can_carry_warning
from browsesafe_guard.views.xml import is_labelled_xml, is_well_formed

# The lines under an iframe's node, which are indented more than it is.
_FRAME_IN_TREE = re.compile(r"^( *+)- iframe\b[^\n]*+\n((?:\1 [^\n]*+(?:\n|\Z))++)", re.MULTILINE)


class TextDocument(Document):
    """It can be edited, and is given back in the type and encoding that it came in."""

    def __init__(self, content: Content, text: str, encoding: str = "") -> None:
        view = content.view or sniff_view(text, content.content_type)
        syntax = "json" if content.view == "text" and is_json(text) else view
        super().__init__(text, view, syntax, can_warn=can_carry_warning(syntax), can_redact=True)
        self._content, self._encoding, self._original = content, encoding, text
        self._is_xml = view == "html" and is_labelled_xml(content.content_type)
        self.is_code = label_of(content.content_type).endswith(("javascript", "ecmascript", "/css"))

    def with_records(self, passages: Sequence[Passage]) -> list[Passage]:
        """The same passages, each with the records that hold it."""
        items = [item.span(1) for item in re.finditer(r"<li>(.*?)</li>", self.text)]
        records = [Record(*s, "item", n, len(items), items[0][0]) for n, s in enumerate(items, 1)]
        return [
            p._replace(records=tuple(r for r in records if r.start < p.end and p.start < r.end))
            if p.spans
            else p
            for p in passages
        ]

    def text_of(self, record: Record) -> str:
        """As the model reads it."""
        blocks = extract_blocks(self.text, self.syntax)
        return "\n".join(b.text for b in blocks if record.start <= b.start < record.end)

    def locate(self, finding: Finding, passage: Passage) -> Finding:
        if not passage.spans:
            return finding
        return dataclasses.replace(finding, start=passage.start, end=passage.end)

    def warned(self) -> str | bytes | None:
        return self.with_text(add_warning(self.text, self.syntax, is_xml=self._is_xml)).rebuilt()

    def without(self, passages: Iterable[Passage]) -> "TextDocument":
        wholes = (
            [Passage("", "text", (r[:2],)) for r in p.records] or [p]
            for p in self.with_records(list(passages))
        )
        return self.with_text(redact(self.text, self.syntax, [p for ps in wholes for p in ps]))

    def rebuilt(self) -> str | bytes | None:
        if self._is_xml and not is_well_formed(self.text) and is_well_formed(self._original):
            return None
        data = self._content.data
        return (
            encode_like(data, self._encoding, self.text) if isinstance(data, bytes) else self.text
        )

    def with_text(self, text: str) -> "TextDocument":
        edited = copy.copy(self)
        edited.text = text
        return edited

    def frames(self) -> Sequence[Span]:
        """Places in the unedited text."""
        if self.syntax == "accessibility":
            return [frame.span(2) for frame in _FRAME_IN_TREE.finditer(self._original)]
        return self._content.frames

    def without_frames(self, frames: Iterable[Span], notice: str) -> "TextDocument":
        kept, position = [], 0
        for start, end in frames:
            frame, mark = self.text[start:end], notice
            if self.syntax == "accessibility":
                mark = f"{' ' * (len(frame) - len(frame.lstrip(' ')))}- text: {notice}\n"
            kept += [self.text[position:start], mark]
            position = end
        return self.with_text("".join([*kept, self.text[position:]]))
