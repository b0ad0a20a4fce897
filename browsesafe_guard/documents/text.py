"""Content in one of the text views."""

import copy
import dataclasses
from collections.abc import Iterable, Sequence

from browsesafe_guard.documents.charsets import encode_like
from browsesafe_guard.documents.document import Content, Document
from browsesafe_guard.documents.formats import sniff_view
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.records import Records
from browsesafe_guard.views.syntaxes import is_code, syntax_of
from browsesafe_guard.views.warn import add_warning, can_carry_warning
from browsesafe_guard.views.xml import is_labelled_xml, is_well_formed
from browsesafe_guard.views.yaml import is_valid_yaml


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
        self.replaced: Sequence[Span] = ()
        """What `without` replaced, as places in the text before it, in order."""

    def with_records(self, passages: Sequence[Passage]) -> list[Passage]:
        """The same passages, each with the records that hold it."""
        return list(passages) if self.is_code else self._records.of(passages)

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
        rest = self.with_text(self._records.edited(edits), self._records.frames_after(edits))
        rest.replaced = [span for span, _ in edits]
        return rest

    def without_parts(self, parts: Iterable[Document]) -> str | bytes | None:
        return self.without(Passage("", "text", (p.place,)) for p in parts if p.place).rebuilt()

    def rebuilt(self) -> str | bytes | None:
        is_valid = is_well_formed if self._is_xml else is_valid_yaml
        is_fragile = self._is_xml or self.syntax == "yaml"
        if is_fragile and not is_valid(self.text) and is_valid(self._original):
            return None
        data = self._content.data
        return (
            encode_like(data, self._encoding, self.text) if isinstance(data, bytes) else self.text
        )

    def with_text(self, text: str, frames: Sequence[Span] = ()) -> "TextDocument":
        other = copy.copy(self)
        other.text, other.replaced = text, ()
        other._records = Records(text, self.syntax, frames)  # noqa: SLF001
        return other
