"""Word, Excel and PowerPoint files and their OpenDocument twins, which are zip files of XML."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from xml.parsers.expat import ExpatError

from browsesafe_guard.documents import markup
from browsesafe_guard.documents.archives import zip_members
from browsesafe_guard.documents.binary import NOT_READ
from browsesafe_guard.documents.office_xml import (
    SharedStrings,
    XmlText,
    local_name,
    new_parser,
    parse,
)
from browsesafe_guard.documents.parts import ENCRYPTED, Budget, Form, Part, Step, text_part

_XML = (".xml", ".rels", ".vml", ".rdf")
_STRINGS = "xl/sharedstrings.xml"
_INDEXES = {"xl/workbook.xml": ("sheet", "sheet"), "ppt/presentation.xml": ("sldId", "slide")}
_NOT_OWNED = ("/slideLayout", "/slide", "/image")


def zip_parts(data: bytes, budget: Budget) -> Iterator[Part]:
    """Those of an office file, or else the members as they are."""
    members = zip_members(data, budget)
    if b"[Content_Types].xml" not in data and b"META-INF/manifest.xml" not in data:
        return members
    return _package_parts(list(members))


def _package_parts(members: list[Part]) -> Iterator[Part]:
    files = {_name(member): member.data for member in members}
    if "[content_types].xml" not in files and "meta-inf/manifest.xml" not in files:
        yield from members
        return
    if b":encryption-data" in files.get("meta-inf/manifest.xml", b""):
        yield Part(unread=ENCRYPTED)
    if "xl/workbook.bin" in files:  # .xlsb, whose cells are not XML
        yield Part(unread=NOT_READ)
    owners, strings = _owners(files), SharedStrings()
    for member in sorted(members, key=lambda member: _name(member) != _STRINGS):
        name = _name(member)
        own_path = tuple(step._replace(kind="part") for step in member.path)
        path = (owners[name],) if name in owners else own_path
        text = None
        if name.endswith(_XML):
            with suppress(ExpatError, ValueError, LookupError):  # then it is read as any file is
                text = XmlText(member.data, strings)
        if text is None:
            yield member._replace(path=own_path)
            continue
        yield Part(own_path, member.data, Form.SOURCE)
        for section, lines in text.sections.items():
            yield text_part(section or path, "".join(lines), Form.MARKUP)
    yield text_part((), "".join(map(markup.paragraph, strings.unused())), Form.MARKUP)


def _name(member: Part) -> str:
    return member.path[0].name.lower() if member.path else ""


def _owners(files: dict[str, bytes]) -> dict[str, Step]:
    """The sheet or slide that each file belongs to, as its comments, notes and drawings do."""
    owners: dict[str, Step] = {}
    numbers: Counter[str] = Counter()
    for index, (tag, kind) in _INDEXES.items():
        targets = _relations(files, index)
        for entry in _elements(files.get(index, b""), tag):
            numbers[kind] += 1
            relation = next((v for key, v in entry.items() if key.endswith(" id")), "")
            if (target := targets.get(relation, ("", ""))[1]) and target not in owners:
                owners[target] = step = Step(kind, numbers[kind], entry.get("name", ""))
                for its_type, name in _relations(files, target).values():
                    if not its_type.endswith(_NOT_OWNED):
                        owners.setdefault(name, step)
    return owners


def _relations(files: dict[str, bytes], name: str) -> dict[str, tuple[str, str]]:
    """By id, the type and the name of each file that this one refers to."""
    folder, base = posixpath.split(name)
    relations = {}
    for entry in _elements(files.get(f"{folder}/_rels/{base}.rels", b""), "Relationship"):
        target = posixpath.normpath(posixpath.join(folder, entry.get("Target", "")))
        relations[entry.get("Id", "")] = entry.get("Type", ""), target.lstrip("/").lower()
    return relations


def _elements(data: bytes, name: str) -> list[dict[str, str]]:
    """The attributes of each. They only name parts, so damage costs no text."""
    found: list[dict[str, str]] = []
    parser = new_parser()
    parser.StartElementHandler = lambda tag, attributes: found.extend(
        [attributes] if local_name(tag) == name else []
    )
    with suppress(ExpatError, ValueError, LookupError):
        parse(parser, data)
    return found
