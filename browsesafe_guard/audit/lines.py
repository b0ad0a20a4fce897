"""JSON Lines that several processes append to, and that a crash may have torn."""

import gzip
import io
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

import msgspec

from browsesafe_guard.errors import InputError

Row = TypeVar("Row")

_OWNER_ONLY = 0o600
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def append(path: Path, data: bytes) -> None:
    """One write to a file opened anew, so that neither other writers nor rotation can split it."""
    flags = os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
    try:
        descriptor, mode = os.open(path, flags | os.O_RDWR, _OWNER_ONLY), "r+b"
    except PermissionError:  # a rotator may have left it for this user to write only
        descriptor, mode = os.open(path, flags | os.O_WRONLY, _OWNER_ONLY), "wb"
    with open(descriptor, mode, buffering=0) as file:
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            # A rotator may have made it. Under another owner, the mode is that owner's choice.
            if status.st_mode & 0o077 and os.name == "posix" and status.st_uid == os.geteuid():
                with suppress(OSError):  # not every file system has modes
                    os.fchmod(descriptor, _OWNER_ONLY)
            if status.st_size and data and file.readable():
                file.seek(-1, os.SEEK_END)
                if file.read(1) != b"\n":  # a torn line must not swallow this one
                    data = b"\n" + data
        while data:  # after a short write, the next one raises the cause
            data = data[file.write(data) :]


def encode_line(row: Any) -> bytes:
    return msgspec.json.encode(row) + b"\n"


class JsonLines(Generic[Row]):
    """The rows of files that may be gzipped. Lines that are no row are skipped and counted."""

    def __init__(self, kind: type[Row], *paths: Path) -> None:
        self.paths = paths
        self.skipped = 0
        self._decode = msgspec.json.Decoder(kind).decode

    def __iter__(self) -> Iterator[Row]:
        self.skipped = 0
        for path in self.paths:
            try:
                with _open_text(path) as file:
                    yield from self._rows(path, file)
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None

    def _rows(self, path: Path, file: IO[str]) -> Iterator[Row]:
        decode, has_rows, problem = self._decode, False, None
        for number, line in enumerate(file, 1):
            try:
                row = decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                if "`$.version`" in str(error):
                    newer = "a format version that this release does not know"
                    raise InputError(f"{path}: line {number}: {newer}") from None
                if line.strip():
                    self.skipped += 1
                    if not line.startswith('{"version"'[: len(line)]):
                        problem = problem or f"line {number}: {error}"
                continue
            has_rows = True
            yield row
        if problem and not has_rows:
            raise InputError(f"{path}: not a file of the kind expected: {problem}")


def _open_text(path: Path) -> IO[str]:
    file: Any = gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")  # noqa: SIM115
    encoding = "utf-16" if file.peek(2)[:2] in _UTF16_MARKS else "utf-8-sig"
    return io.TextIOWrapper(file, encoding, "replace")
