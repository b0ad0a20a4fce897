"""Parse JSON, YAML, XML and CSV into one kind of tree, in which each value knows its place."""

import re
from dataclasses import dataclass, field
from typing import Literal

import yaml
from turbohtml import unescape

from browsesafe_guard.views import csv
from browsesafe_guard.views.embedded import (
    DOUBLED_QUOTES,
    ENTITIES,
    JSON_STRING,
    VERBATIM,
    Escaping,
)
from browsesafe_guard.views.json import STRING, decoded
from browsesafe_guard.views.slices import in_slices
from browsesafe_guard.views.tokens import all_markup, tag_attributes
from browsesafe_guard.views.yaml import yaml_events

_JSON_TOKEN = re.compile(rf"{STRING}|[\[\]{{}}]", re.DOTALL)
_YAML_PROPERTIES = re.compile(r"(?:[&!]\S*+\s++)*+")
_YAML_COMMENT = re.compile(r"(?<!\S)#([^\r\n]*+)")
_YAML_TYPED = re.compile(r"[-+.\d_:eE TZ]*+|true|false|null|~|<<", re.IGNORECASE).fullmatch
_XML_REMARK = re.compile(r"<!--(.*)-->|<\?[^\s?]*+\s*+(.*)\?>", re.DOTALL)

Kind = Literal["object", "array", "string", "key", "remark"]


@dataclass(eq=False, slots=True)
class Value:
    """Numbers, booleans and nulls are left out: they hold no words, and always stay."""

    kind: Kind
    start: int
    end: int = 0
    key: str = ""
    text: str = ""
    escaping: Escaping | None = None
    """How a string is written between its start and end; None if it needs quotes of its own."""
    parent: "Value | None" = None
    children: list["Value"] = field(default_factory=list)

    def add(self, child: "Value") -> "Value":
        child.parent = self
        self.children.append(child)
        return child


def json_tree(source: str) -> Value:
    """The root holds the one document, or each line of JSON Lines."""
    node = root = Value("array", 0, len(source))
    key = ""
    for token in in_slices(_JSON_TOKEN.finditer(source)):
        if token[2]:
            key = decoded(token[1])
            node.add(Value("key", *token.span(1), key, key, JSON_STRING))
            continue
        key = key if node.kind == "object" else ""
        if token[1] is not None:
            node.add(Value("string", *token.span(1), key, decoded(token[1]), JSON_STRING))
        elif token[0] in "[{":
            node = node.add(Value("array" if token[0] == "[" else "object", token.start(), key=key))
        else:
            node.end, node = token.end(), node.parent or root
    return root


def csv_tree(source: str) -> Value:
    root = Value("array", 0, len(source))
    names: list[str] = []
    for cells in csv.rows(source):
        names = names or [cell[cell.lastindex or 0].strip("\ufeff ") for cell in cells]
        row = root.add(Value("object", cells[0].start(), cells[-1].end()))
        for index, cell in enumerate(in_slices(cells)):
            group = cell.lastindex or 0
            escaping = DOUBLED_QUOTES if group == csv.QUOTED else VERBATIM
            name = names[index] if index < len(names) else ""
            row.add(Value("string", *cell.span(group), name, cell[group], escaping))
    return root


def yaml_tree(source: str) -> Value:
    node = root = Value("array", 0, len(source))
    keys: list[str | None] = [None]  # for each open collection, the key that awaits its value
    position = 0
    for event in yaml_events(source):
        start, end = event.start_mark.index, event.end_mark.index  # type: ignore[union-attr]
        for remark in _YAML_COMMENT.finditer(source, position, start):
            node.add(Value("remark", *remark.span(1), "", remark[1], VERBATIM))
        position = max(position, end)
        if isinstance(event, yaml.CollectionEndEvent):
            node.end, node = end, node.parent or root
            keys.pop()
        elif isinstance(event, yaml.NodeEvent):
            is_key, text = node.kind == "object" and keys[-1] is None, getattr(event, "value", "")
            key, keys[-1] = keys[-1] or "", text if is_key else None
            if isinstance(event, yaml.CollectionStartEvent):
                kind: Kind = "object" if isinstance(event, yaml.MappingStartEvent) else "array"
                node = node.add(Value(kind, start, key=key))
                keys.append(None)
            elif isinstance(event, yaml.ScalarEvent) and (event.style or not _YAML_TYPED(text)):
                properties = _YAML_PROPERTIES.match(source, start, end)
                end = start + len(source[start:end].rstrip())
                start = properties.end() if properties else start
                node.add(Value("key" if is_key else "string", start, end, key or text, text))
    for remark in _YAML_COMMENT.finditer(source, position):
        root.add(Value("remark", *remark.span(1), "", remark[1], VERBATIM))
    return root


def xml_tree(source: str) -> Value:
    """An element is an object of its attributes, texts and elements."""
    node = root = Value("object", 0, len(source))
    position = 0
    for markup in all_markup(source, is_xml=True):
        start, end = markup.span()
        if (text := source[position:start]).strip():
            node.add(Value("string", position, start, node.key, unescape(text).strip(), ENTITIES))
        position = end
        if markup["data"] is not None:
            node.add(Value("string", *markup.span("data"), node.key, markup["data"], VERBATIM))
        elif not markup["name"]:
            if remark := _XML_REMARK.match(source, start, end):
                node.add(Value("remark", *remark.span(remark.lastindex or 0), escaping=VERBATIM))
        elif source[start + 1] == "/":
            node.end, node = end, node.parent or root
        else:
            element = node.add(Value("object", start, end, markup["name"]))
            for attribute in in_slices(tag_attributes(markup[0])):
                if (group := attribute.lastindex or 1) > 1 and not attribute[1].startswith("xmlns"):
                    first, last = attribute.span(group)
                    name, text = attribute[1], unescape(attribute[group])
                    element.add(Value("string", start + first, start + last, name, text, ENTITIES))
            node = node if markup[0].endswith("/>") else element
    return root
