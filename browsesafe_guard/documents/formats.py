"""Tell what content is, from its label and its first bytes."""

import re
from os.path import splitext

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.content_types import label_of
from browsesafe_guard.support.folders import HTML_SUFFIXES
from browsesafe_guard.views import SCREENSHOT, VIEWS
from browsesafe_guard.views.json import json_problem

HEAD_BYTES = 2048
PDF, PDF_MARK = "application/pdf", b"%PDF-"
MAIL, MAILBOX = "message/rfc822", "application/mbox"

_LABELS = {
    **dict.fromkeys((*HTML_SUFFIXES, ".xml", ".svg"), "text/html"),
    **dict.fromkeys((".md", ".markdown"), "text/markdown"),
    **{f".{kind}": f"image/{kind}" for kind in ("png", "jpg", "jpeg", "gif", "webp", "emf", "wmf")},
    **dict.fromkeys((".eml", ".mht", ".mhtml"), MAIL),
    ".mbox": MAILBOX,
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"), "text/javascript"),
    **dict.fromkeys((".json", ".ipynb"), "application/json"),
    ".css": "text/css",
    ".pdf": PDF,
}
_HTML_START = re.compile(r"\ufeff?\s*+<(?:!doctype\s++html|html)\b", re.IGNORECASE)
_MARKUP_START = re.compile(r"\ufeff?\s*+<")
_JSON_START = re.compile(r"\ufeff?\s*+[\[{]")


def label_for(name: str) -> str | None:
    """The content type that a file's ending stands for."""
    return _LABELS.get(splitext(name)[1].lower())


def choose_view(view: str | None, content_type: str | None) -> str:
    """The view that was asked for, else the one that the label names."""
    if view is not None:
        if view.lower() not in (*VIEWS, SCREENSHOT):
            raise InputError(f"unknown view {view!r}: use one of {', '.join(VIEWS)}, {SCREENSHOT}")
        return view.lower()
    subtype = label_of(content_type).replace("+", "/").rpartition("/")[2]
    if subtype in ("html", "xml"):
        return "html"
    if subtype in ("png", "jpeg", "jpg", "webp"):
        return SCREENSHOT
    if subtype == "json":
        return "json"
    return "markdown" if subtype in ("markdown", "x-markdown") else "text"


def sniff_view(text: str, content_type: str | None) -> str:
    """Labels are often missing or wrong, and an edit must keep the syntax that the text has."""
    labelled = choose_view(None, content_type)
    if labelled in ("html", "markdown"):
        return labelled
    if is_json(text) or (labelled == "json" and not json_problem(text)):
        return "json"
    start = _HTML_START if content_type is None else _MARKUP_START
    return "html" if start.match(text) and not is_shown_as_text(content_type) else "text"


def is_json(text: str) -> bool:
    """An object or an array. Any number or quoted sentence would be JSON too."""
    return bool(_JSON_START.match(text)) and not json_problem(text)


def is_shown_as_text(content_type: str | None) -> bool:
    """Whether a browser shows it as a page, whatever its first bytes."""
    is_page = choose_view(None, content_type) in ("html", "markdown")
    return is_page or label_of(content_type) == "text/plain"


def is_media(content_type: str | None) -> bool:
    """Whether the label names pixels, sound or a PDF, whose words no text view can read."""
    label = label_of(content_type)
    kinds = ("image/", "audio/", "video/", "font/", PDF)
    return label.startswith(kinds) and not label.endswith("+xml")


def is_picture(data: bytes) -> bool:
    return data.startswith((b"\x89PNG", b"\xff\xd8\xff", b"RIFF"))


def is_pdf(data: bytes, content_type: str | None) -> bool:
    if label_of(content_type) == PDF:  # readers put up with other bytes before the mark
        return PDF_MARK in data[:HEAD_BYTES]
    return data.startswith(PDF_MARK) and not is_shown_as_text(content_type)
