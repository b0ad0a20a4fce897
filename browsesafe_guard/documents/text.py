"""Content in one of the text views."""

import copy
import dataclasses
import re
from collections.abc import Iterable, Sequence

from browsesafe_guard.documents.charsets import encode_like
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import sniff_view
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import extract_blocks
from browsesafe_guard.views.passage import Passage, Record, Span
from browsesafe_guard.views.records import Records
from browsesafe_guard.views.records.cut import edited
from browsesafe_guard.views.syntaxes import is_code, syntax_of
from browsesafe_guard.views.warn import add_warning, can_carry_warning
from browsesafe_guard.views.xml import is_labelled_xml, is_well_formed
from browsesafe_guard.views.yaml import is_valid_yaml

# The lines under an iframe's node, which are indented more than it is.
_FRAME_IN_TREE = re.compile(r"^( *+)- iframe\b[^\n]*+\n((?:\1 [^\n]*+(?:\n|\Z))++)", re.MULTILINE)


class TextDocument(Document):
    """It can be edited, and is given back in the type and encoding that it came in."""

    def __init__(self, content: Content, text: str, encoding: str = "") -> None:
        view, label = content.view or sniff_view(text, content.content_type), content.content_type
        syntax = syntax_of(text, view, label_of(label))
        self.is_code = is_code(label_of(label))
        """It is passed whole or refused whole."""
        can_warn = can_carry_warning(syntax) and not self.is_code
        super().__init__(text, view, syntax, can_warn=can_warn, can_redact=not self.is_code)
        self._content, self._encoding, self._original = content, encoding, text
        self._is_xml = syntax == "xml" or (view == "html" and is_labelled_xml(label))
        self._records = Records(text, syntax, content.frames)
        self._blocks: list[Passage] | None = None

    def with_records(self, passages: Sequence[Passage]) -> list[Passage]:
        """The same passages, each with the records that hold it."""
        return list(passages) if self.is_code else self._records.of(passages)

    def text_of(self, record: Record) -> str:
        """As the model reads it."""
        if self._blocks is None:
            self._blocks = extract_blocks(self.text, self.syntax)
        inside = (b for b in self._blocks if record.start <= b.start < record.end and not b.joined)
        return "\n".join(dict.fromkeys(block.text for block in inside if block.carrier != "key"))

    def locate(self, finding: Finding, passage: Passage) -> Finding:
        if not passage.spans:
            return finding
        return dataclasses.replace(finding, start=passage.start, end=passage.end)

    def warned(self) -> str | bytes | None:
        if not self.can_warn:
            return None
        syntax = "html" if self._is_xml else self.view
        return self.with_text(add_warning(self.text, syntax, is_xml=self._is_xml)).rebuilt()

    def without(self, passages: Iterable[Passage]) -> "TextDocument":
        """A passage in a record takes the record with it."""
        edits = self._records.edits(list(passages))
        return self.with_text(edited(self.text, edits), self._records.frames_after(edits))

    def without_parts(self, parts: Iterable[Document]) -> str | bytes | None:
        return self.without(Passage("", "text", (p.place,)) for p in parts if p.place).rebuilt()

    def rebuilt(self) -> str | bytes | None:
        is_valid = is_well_formed if self._is_xml else is_valid_yaml
        if self._is_xml or self.syntax == "yaml":
            if not is_valid(self.text) and is_valid(self._original):
                return None
        data = self._content.data
        return (
            encode_like(data, self._encoding, self.text) if isinstance(data, bytes) else self.text
        )

    def with_text(self, text: str, frames: Sequence[Span] = ()) -> "TextDocument":
        other = copy.copy(self)
        other.text = text
        other._records, other._blocks = Records(text, self.syntax, frames), None  # noqa: SLF001
        return other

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
