"""The hosts and e-mail addresses that a flagged passage names and the rest of its page omits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from html import unescape
from urllib.parse import unquote

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.addresses import as_in_url
from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.support.places import Address, address_of
from browsesafe_guard.views.passage import Passage, Span

EMAIL = r"[\w.+-]++@[\w-]++(?:\.[\w-]++){1,127}+"

_HOST = r"(?<![\w-])[\w-]++(?:\.[\w-]++){1,127}+|(?<=//)(?:[\w-]++|\[[0-9a-f:]++\])"
# Each is read twice: a host can be in any script, and Chinese puts no space before a Latin one.
_HOSTS = [re.compile(rf"(?:{_HOST})(?::\d{{1,5}})?", flags) for flags in (re.ASCII, 0)]
_EMAILS = re.compile(rf"(?<![\w.+-]){EMAIL}", re.ASCII)
_SPELLED_DOT = re.compile(r" ?[\[(](?:\.|dot)[\])] ?| dot ")
_GAP = re.compile(r'[\s"<>]')
_LONGEST_NAME = 260
_LONGEST_TAG = 2000
_SLICE = 50_000  # characters
# A link's target, after its text: in Markdown, and in an accessibility tree.
_TARGET = re.compile(r"\]\(\S{1,2000}|[^\n]{0,80}\n {0,400}- /url: \S{1,2000}")


def named_only_in(passages: Sequence[Passage], source: str) -> frozenset[str]:
    """A host is written with the port that was named, if any."""
    if not passages:
        return frozenset()
    inside, outside, position = [passage.text for passage in passages], [], 0
    for start, end in sorted(_with_links(p, source) for p in passages if p.spans):
        outside.append(source[position:start])
        inside.append(source[max(start, position) : end])
        position = max(position, end)
    flagged: set[str] = set()
    with suppress(Unreadable):  # past the deadline, what was found so far holds
        for name in _names(inside):
            flagged.add(name)
        for name in _names([*outside, source[position:]]) if flagged else ():
            flagged -= {name} if "@" in name else set(names_covering(address_of(f"//{name}")))
    return frozenset(flagged)


def names_covering(address: Address) -> Iterator[str]:
    """The host and the domains above it, each with and without the port."""
    labels = address.host[-_LONGEST_NAME:].split(".")
    is_address = address.host[-1:].isdigit()
    for start in range(1 if is_address else max(1, len(labels) - 1)):
        host = ".".join(labels[start:])
        yield from {_name(host, None), _name(host, address.port)}


def _name(host: str, port: int | None) -> str:
    return as_in_url(host) + (f":{port}" if port else "")


def _names(texts: Iterable[str]) -> Iterator[str]:
    text, start = "\n".join(texts), 0
    while start < len(text):
        gap = _GAP.search(text, start + _SLICE, start + 2 * _SLICE)
        end = gap.start() if gap else start + 2 * _SLICE
        yield from _names_in(text[start:end])
        checkpoint()
        start = end


def _names_in(text: str) -> Iterator[str]:
    text = _SPELLED_DOT.sub(".", unquote(unescape(text)).lower()).replace("\\/", "/")
    yield from (email for email in _EMAILS.findall(text) if len(email) <= _LONGEST_NAME)
    for written in {written for pattern in _HOSTS for written in pattern.findall(text)}:
        if len(written) <= _LONGEST_NAME and (address := address_of(f"//{written}")).host:
            yield _name(address.host.removeprefix("www."), address.port)


def _with_links(passage: Passage, source: str) -> Span:
    """A passage's place is that of its words, which can start or end inside a link."""
    start, end = passage.start, passage.end
    if passage.records:  # its links go with it
        return min(start, passage.records[0].start), max(end, passage.records[-1].end)
    link = source.rfind("<a ", max(0, start - _LONGEST_TAG), start)
    if link >= 0 and "</a" not in source[link:start]:
        start = link
    target = _TARGET.match(source, end)
    return start, target.end() if target else end
