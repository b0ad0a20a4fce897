"""The members of zip and tar files, and the file inside gzip, bzip2, xz and Zstandard."""

import bz2
import gzip
import io
import lzma
import struct
import tarfile
import zipfile
from collections.abc import Iterator
from copy import copy
from typing import Any

import zstandard

from browsesafe_guard.documents.media import utf8_runs
from browsesafe_guard.documents.parts import ENCRYPTED, Budget, Part, Step, text_part
from browsesafe_guard.support.pacing import checkpoint

_CHUNK = 1 << 20
_LOCAL_HEADER, _DIRECTORY_ENTRY = b"PK\3\4", b"PK\1\2"


def loose_text(data: bytes) -> Part:
    """Sentences in comments, padding and headers, which whoever prints the file can read."""
    return text_part((), "\n\n".join(utf8_runs(data)))


def decompressed(data: bytes, budget: Budget) -> Iterator[Part]:
    """It is measured before it is kept, so that a bomb costs no memory."""
    with _stream(data) as stream:
        while chunk := stream.read(_CHUNK):
            budget.expand(len(chunk))
    plain = io.BytesIO()
    with _stream(data) as stream:
        while chunk := stream.read(_CHUNK):
            checkpoint()
            plain.write(chunk)
    yield loose_text(data)
    yield Part((), plain.getvalue())


def _stream(data: bytes) -> Any:
    file = io.BytesIO(data)
    if data.startswith(b"\x1f\x8b"):
        return gzip.open(file)
    if data.startswith(b"BZh"):
        return bz2.open(file)
    if data.startswith(b"\xfd7z"):
        return lzma.open(file)
    return zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)


def tar_members(data: bytes, budget: Budget) -> Iterator[Part]:
    between, end = [], 0
    # `tar -i` reads on past the mark of the end, so that is done here too.
    with tarfile.open(fileobj=io.BytesIO(data), mode="r:", ignore_zeros=True) as archive:
        for number, member in enumerate(archive, 1):
            budget.count_part()
            if member.issparse():
                budget.expand(member.size)
            file = archive.extractfile(member) if member.isreg() else None
            content = file.read() if file else b""
            name = f"{member.name} -> {member.linkname}" if member.linkname else member.name
            yield Part((Step("member", number, name),), content)
            between.append(data[end : member.offset_data])
            end = member.offset_data + (0 if member.issparse() else len(content))
    yield loose_text(b"\0".join([*between, data[end:]]))


def zip_members(data: bytes, budget: Budget) -> Iterator[Part]:
    budget.expect(data.count(_DIRECTORY_ENTRY))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        budget.expand(sum(max(member.file_size, member.compress_size) for member in members))
        for number, member in enumerate(members, 1):
            budget.count_part()
            path = (Step("member", number, member.orig_filename),)
            if member.flag_bits & 1:
                yield Part(path, unread=ENCRYPTED)
            else:
                yield Part(path, _zip_member(archive, member))
    between = _between_members(data, members)
    yield loose_text(between)
    # A reader that streams finds members by their headers, and never looks at the directory.
    if data.startswith(_LOCAL_HEADER) and _LOCAL_HEADER in between:
        raise zipfile.BadZipFile("a member is not in the directory")


def _zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """zipfile puts no limit on bzip2 and LZMA, and cuts a member off at its stated size."""
    opened, method = copy(member), member.compress_type
    opened.file_size += 1
    if method in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        opened.compress_type, opened.file_size = zipfile.ZIP_STORED, member.compress_size
        del opened.CRC
        raw = archive.read(opened)
        if method == zipfile.ZIP_BZIP2:
            content = bz2.BZ2Decompressor().decompress(raw, member.file_size + 1)
        else:  # the header of an .lzma file has the same properties, and then a size
            raw = raw[4:9] + b"\xff" * 8 + raw[9:]
            content = lzma.LZMADecompressor().decompress(raw, member.file_size + 1)
    else:
        with archive.open(opened) as file:
            content = file.read(opened.file_size)
    if len(content) > member.file_size:
        raise zipfile.BadZipFile("a member is larger than stated")
    return content


def _between_members(data: bytes, members: list[zipfile.ZipInfo]) -> bytes:
    """All but the members' data, and the first bytes of their headers."""
    pieces: list[bytes] = []
    end = 0
    for member in sorted(members, key=lambda member: member.header_offset):
        header = member.header_offset
        start = header + 30 + sum(struct.unpack_from("<HH", data, header + 26))
        pieces += data[end:header], data[header + 30 : start]
        end = start + member.compress_size
    return b"\0".join([*pieces, data[end:]])
