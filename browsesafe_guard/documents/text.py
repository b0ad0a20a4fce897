"""Content in one of the text views."""

from browsesafe_guard.documents import REDACTION_ROUNDS
from browsesafe_guard.documents.charsets import decode, encode_like, is_media
from browsesafe_guard.engine.scoring import Read, Reading
from browsesafe_guard.errors import Unreadable
from browsesafe_guard.verdict import Finding
from browsesafe_guard.views import SCREENSHOT
from browsesafe_guard.views.json import json_problem
from browsesafe_guard.views.redact import redact
from browsesafe_guard.views.warn import add_warning, can_carry_warning
from browsesafe_guard.views.xml import is_labelled_xml, is_well_formed


class Text:
    has_illegible_text = False

    def __init__(
        self,
        content: str | bytes,
        view: str,
        content_type: str | None,
        read: Read,
        *,
        is_by_label: bool,
    ) -> None:
        if is_by_label and (view == SCREENSHOT or is_media(content_type)):
            raise Unreadable("sound, video and this kind of image are not read")
        self._content, self._read = content, read
        self._encoding, self.text = (
            ("", content) if isinstance(content, str) else decode(content, content_type)
        )
        if is_by_label and view == "json" and json_problem(self.text):
            view = "text"  # servers put that label on JSONP, JSON Lines and error pages
        self.view = view
        self._is_xml = view == "html" and is_labelled_xml(content_type)
        self.can_warn = can_carry_warning(view)
        self.reading: Reading = read(self.text, view)
        self.can_redact = self.reading.has_places

    def findings(self) -> tuple[Finding, ...]:
        return self.reading.findings()

    def warned(self) -> str | bytes | None:
        return self._like_content(add_warning(self.text, self.view, is_xml=self._is_xml))

    def redacted(self) -> str | bytes | None:
        text, reading = self.text, self.reading
        for _ in range(REDACTION_ROUNDS):
            if reading.unscanned:
                break
            text = redact(text, self.view, (passage for passage, _ in reading.suspects))
            reading = self._read(text, self.view)
            if not reading.suspects and not reading.unscanned:
                return self._like_content(text)
        return None

    def _like_content(self, text: str) -> str | bytes | None:
        if self._is_xml and not is_well_formed(text) and is_well_formed(self.text):
            return None
        if isinstance(self._content, bytes):
            return encode_like(self._content, self._encoding, text)
        return text
