"""A program that reads a PDF from its standard input, and writes what it holds as lines of JSON.

Its arguments are the most bytes to write, and the most pages to render as scans and for their
pictures. It imports nothing of the package, so that it starts quickly.
"""

import base64
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property  # noqa: TID251  (a process of its own, with one thread)
from itertools import count
from typing import Any

import pypdf
from pypdf.generic import IndirectObject, NameObject, StreamObject

_MOST_MEMORY = 1 << 30
_RENDERED_SIDE = 1800  # pixels, which is about 150 to the inch on A4
# A page with no letters is taken for a scan if pictures cover this much of it, or if it has this
# many curves, which could be letters.
_SCAN_SHARE, _SCAN_CURVES = 0.4, 200
_FEWEST_PIXELS = 1500  # no sentence fits into fewer

_FOR_PEOPLE = {"/Contents", "/V", "/TU", "/Opt", "/Title", "/Subject", "/Alt", "/ActualText"}
_RICH_TEXT = {"/RC", "/RV", "/Metadata", "/XFA"}
_TEXT_STREAMS = {"/V", "/DV", "/JS", "/Contents"}
_DRAWN = {"/Resources", "/DR", "/PieceInfo"}
_NO_LETTER = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_WORDS = re.compile(r" \w{1,20} \w{1,20} \w{1,20} ")

Path = list[tuple[str, int, str]]
Line = tuple[Path, str, Any]


class Reader:
    def __init__(self, data: bytes, scans: int, pictures: int) -> None:
        self._data, self._renders_left = data, {"scan": scans, "picture": pictures}
        self._pdf = pypdf.PdfReader(io.BytesIO(data))
        self._seen: set[int] = set()
        self._pictures: set[int] = set()
        self._files = count(1)

    def lines(self) -> Iterator[Line]:
        if self._pdf.is_encrypted and not self._pdf.decrypt(""):
            yield [], "encrypted", None
            return
        pages = list(self._pdf.pages)
        self._seen |= {page.indirect_reference.idnum for page in pages if page.indirect_reference}
        for number, page in enumerate(pages, 1):
            path = [("page", number, "")]
            try:
                yield from self._page(page, number, path)
                rest = {
                    key: page.raw_get(key) for key in page if key not in ("/Contents", "/Parent")
                }
                yield from self._objects(rest, path, page)
            except Exception:  # pypdf raises errors of every kind
                yield path, "damaged", None
        yield from self._objects(self._pdf.trailer, [], pypdf.PageObject(self._pdf))

    def _page(self, page: pypdf.PageObject, number: int, path: Path) -> Iterator[Line]:
        replacements: list[str] = []
        curves, pixels, is_new, covered = 0, 0, False, 0.0
        drawable, area = _entry(_entry(page, "/Resources"), "/XObject"), _area(page)

        def visit(operator: bytes, operands: Any, matrix: Any, _: Any) -> None:
            nonlocal curves, pixels, is_new, covered
            if operator in (b"c", b"v", b"y"):
                curves += 1
            elif operator in (b"Do", b"INLINE IMAGE"):
                covered += abs(matrix[0] * matrix[3] - matrix[1] * matrix[2])
                if operator != b"Do":
                    pixels, is_new = pixels + _pixels(operands["settings"]), True
                elif "/BBox" in _entry(drawable, operands[0]):  # a form, of any size
                    covered += area
            elif operator == b"BDC" and isinstance(operands[-1], dict):
                # Other readers give this in place of the text that is drawn.
                found = (operands[-1].get(key) for key in ("/ActualText", "/Alt", "/E"))
                replacements.extend(text for text in found if isinstance(text, str))

        text = page.extract_text(visitor_operand_before=visit)
        for key, picture in _pictures(page):
            pixels, is_new = pixels + _pixels(picture), is_new or key not in self._pictures
            self._pictures.add(key)
        # A font need not say which letters its shapes are.
        is_garbled = len(_NO_LETTER.findall(text)) > 20 + len(text) // 3
        yield path, "text", text
        yield path, "prose", replacements
        is_filled = covered >= _SCAN_SHARE * area or len(self._pdf.pages) == 1
        is_drawn = (is_filled and pixels >= _FEWEST_PIXELS) or curves >= _SCAN_CURVES
        if is_garbled or (is_drawn and not any(map(str.isalpha, text))):
            yield path, "scan", self._rendered(number, "scan")
        elif is_new and pixels >= _FEWEST_PIXELS:
            yield path, "picture", self._rendered(number, "picture")

    def _objects(self, root: Any, path: Path, page: pypdf.PageObject) -> Iterator[Line]:
        """Every string that can be reached, so that no kind of note or field is left out."""
        prose: list[str] = []
        values: list[str] = []
        waiting: list[tuple[str, Any]] = [("", root)]
        while waiting:
            key, item = waiting.pop()
            if isinstance(item, IndirectObject):
                if item.idnum in self._seen:
                    continue
                self._seen.add(item.idnum)
                item = item.get_object()
            if isinstance(item, StreamObject):
                if key in _RICH_TEXT:
                    yield path, "xml", _encoded(item.get_data())
                elif key in _TEXT_STREAMS:
                    yield path, "file", _encoded(item.get_data())
                elif "/BBox" in item:  # how a note or a field looks
                    prose.append(page.extract_xform_text(item))  # type: ignore[arg-type]
            elif isinstance(item, dict):
                yield from self._attached(item, path)
                waiting += reversed([entry for entry in item.items() if entry[0] not in _DRAWN])
            elif isinstance(item, list):
                waiting += ((key, element) for element in reversed(item))
            elif text := _text_of(item):
                if key in _RICH_TEXT:
                    yield path, "xml", _encoded(text.encode("utf-8-sig", "replace"))
                else:
                    (prose if key in _FOR_PEOPLE else values).append(text)
        yield path, "prose", prose
        yield path, "values", list(dict.fromkeys(values))

    def _attached(self, entry: Any, path: Path) -> Iterator[Line]:
        if "/EF" in entry and isinstance(files := entry["/EF"], dict):
            name = next((_text_of(entry[key]) for key in ("/UF", "/F") if key in entry), "")
            for data in dict.fromkeys(files[key].get_data() for key in files):
                yield [*path, ("attachment", next(self._files), name)], "file", _encoded(data)

    @cached_property
    def _pdfium(self) -> Any:
        import pypdfium2

        return pypdfium2.PdfDocument(self._data)

    def _rendered(self, number: int, form: str) -> str:
        """For its pictures, a page is drawn without its text, which OCR need not read again."""
        if self._renders_left[form] <= 0:
            return ""
        self._renders_left[form] -= 1
        from pypdfium2 import raw

        page, file = self._pdfium[number - 1], io.BytesIO()
        texts = page.get_objects([raw.FPDF_PAGEOBJ_TEXT], max_depth=16) if form == "picture" else ()
        for text in texts:
            raw.FPDFTextObj_SetTextRenderMode(text.raw, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
        picture = page.render(scale=_RENDERED_SIDE / max(page.get_size())).to_pil()
        picture.save(file, "JPEG", quality=90)
        page.close()
        return _encoded(file.getvalue())


def _pictures(page: Any) -> Iterator[tuple[int, Any]]:
    """Those among the page's resources, and among those of its forms and patterns."""
    seen, waiting = set(), [page]
    while waiting:
        resources = _entry(waiting.pop(), "/Resources")
        for kind in ("/XObject", "/Pattern"):
            for reference in _entry(resources, kind).values():
                if (key := getattr(reference, "idnum", 0)) not in seen:
                    seen.add(key)
                    item = reference.get_object()
                    if isinstance(item, dict) and item.get("/Subtype") == "/Image":
                        yield key, item
                    else:
                        waiting.append(item)


def _entry(item: Any, key: str) -> dict[str, Any]:
    found = item[key] if isinstance(item, dict) and key in item else None
    return found if isinstance(found, dict) else {}


def _area(page: pypdf.PageObject) -> float:
    return abs(page.mediabox.width * page.mediabox.height) if "/MediaBox" in page else 0


def _pixels(picture: Any) -> int:
    keys = ("/Width", "/Height") if "/Width" in picture else ("/W", "/H")
    return int(picture[keys[0]]) * int(picture[keys[1]])


def _text_of(item: Any) -> str:
    """Keys, ids and signatures are strings too, but of bytes that are no letters."""
    if isinstance(item, NameObject):
        return item[1:] if " " in item else ""
    raw = item if isinstance(item, bytes) else b""
    text = item if isinstance(item, str) else raw.decode(errors="replace")
    with suppress(AttributeError, UnicodeError):  # pypdf takes UTF-8 for the older encoding
        text = item.original_bytes.decode("utf-8-sig") if "\0" not in text else text
    return text if len(_NO_LETTER.findall(text)) <= len(text) // 8 or _WORDS.search(text) else ""


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def main(most_bytes: int, scans: int, pictures: int) -> None:
    with suppress(ImportError, ValueError):  # Windows has no such limit, and macOS refuses it
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (_MOST_MEMORY, _MOST_MEMORY))
    for line in Reader(sys.stdin.buffer.read(), scans, pictures).lines():
        most_bytes -= sys.stdout.buffer.write(json.dumps(line).encode() + b"\n")
        if most_bytes < 0:  # the caller counts too, and says why
            break


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
