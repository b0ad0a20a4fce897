"""Read an audit log and its rotated parts, from where the last reading stopped."""

import gzip
import io
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.errors import InputError
from browsesafe_guard.tuning.records import upgrade

_BATCH_BYTES = 1 << 17  # what is parsed at once should fit in the processor's cache
_LONGEST_LINE = 64 << 20
_SAMPLE_BYTES = 256
_READ_ERRORS = (OSError, EOFError, zlib.error)
Row = TypeVar("Row")
Batch = tuple[list[bytes], list[Row]]
"""Lines as they were written, and what each decodes to."""

decode_record = msgspec.json.Decoder(AuditRecord).decode


class LogFile(msgspec.Struct):
    """One file, and how far it has been read. Its content tells it apart, since names rotate."""

    name: str
    offset: int = 0
    head: bytes = b""
    tail: bytes = b""
    """The first and the last bytes that were read."""
    stamp: tuple[int, int] | None = None
    records: int = 0
    damaged: int = 0
    too_new: int = 0
    """Lines in a later format."""
    is_torn: bool = False
    """It ends in half a line, which a writer may yet finish."""
    problem: str | None = None

    def continues_in(self, path: Path) -> bool:
        """Whether that file begins with what has been read."""
        try:
            if not path.is_file():
                return False
            if self.stamp == _stamp(path) and self.name == str(path):
                return True
            with _opened(path) as file:
                if file.read(len(self.head)) != self.head:
                    return False
                file.seek(self.offset - len(self.tail))
                return file.read(len(self.tail)) == self.tail
        except _READ_ERRORS:
            return False

    def read(self, decode: Callable[[bytes], Row]) -> Iterator[Batch[Row]]:
        """The new records, in batches. What cannot be read is noted, and costs nothing else."""
        rest = b""
        try:
            stamp = _stamp(path := Path(self.name))
            if stamp == self.stamp:
                return
            self.problem = None
            with _opened(path) as file:
                if self.offset:
                    file.seek(self.offset)
                while len(rest) < _LONGEST_LINE and (data := file.read1(_BATCH_BYTES)):
                    end = data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1
                    if end:
                        yield self._parse(rest + data[:end], decode)
                    rest = data[end:] if end else rest + data
        except _READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            self.problem = "it is cut short" if isinstance(error, EOFError) else str(cause)
            stamp = _stamp(path) if self.records and path.exists() else (-1, -1)
        if len(rest) >= _LONGEST_LINE:
            self.problem = f"a line is longer than {_LONGEST_LINE >> 20} MB"
        self.is_torn = bool(rest.strip()) and _fault(rest) is not None
        if rest and not self.is_torn:
            yield self._parse(rest, decode)
        self.stamp = stamp

    def _parse(self, data: bytes, decode: Callable[[bytes], Row]) -> Batch[Row]:
        self.offset += len(data)
        self.head = self.head or data[:_SAMPLE_BYTES]
        self.tail = (self.tail + data[-_SAMPLE_BYTES:])[-_SAMPLE_BYTES:]
        lines = data.splitlines() if b"\r" in data else data.removesuffix(b"\n").split(b"\n")
        try:
            rows = list(map(decode, lines))
        except (ValueError, RecursionError):
            lines = list(self._salvaged(lines))
            rows = list(map(decode, lines))
        self.records += len(rows)
        return lines, rows

    def _salvaged(self, lines: list[bytes]) -> Iterator[bytes]:
        for written in lines:
            line = written.decode("utf-8-sig", "replace").strip().encode()
            if (fault := _fault(line)) is None:
                yield line
            elif "`$.version`" in fault:
                self.too_new += 1
            elif line:
                self.damaged += 1


def _fault(line: bytes) -> str | None:
    """Why it is no record."""
    try:
        decode_record(line.removeprefix(BOM_UTF8))
    except (ValueError, RecursionError) as error:
        return str(error)
    return None


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """As UTF-8. PowerShell saves a copy as UTF-16."""
    is_packed = path.suffix.lower() == ".gz"
    with path.open("rb") as stored:
        file = gzip.GzipFile(fileobj=stored) if is_packed else stored
        is_utf16 = file.peek(2).startswith((BOM_UTF16_LE, BOM_UTF16_BE))
        yield io.BytesIO(file.read().decode("utf-16", "replace").encode()) if is_utf16 else file


def distinct_paths(paths: Iterable[Path]) -> list[Path]:
    named = {path.resolve(): path.absolute() for path in paths}
    for path in named.values():
        if not path.exists():
            raise InputError(f"{path}: No such file or directory")
    return list(named.values())


def reading_notes(files: list[LogFile]) -> list[str]:
    """What was left out."""
    notes = []
    for file in files:
        name, damaged = Path(file.name).name, file.damaged + file.is_torn
        if file.too_new:
            unknown = "records of a format version that this release does not know"
            notes.append(f"{name}: {unknown}: {file.too_new:,}")
        if file.problem:
            notes.append(f"{name}: {file.problem}; records read from it: {file.records:,}")
        elif damaged and not file.records and not b'{"version"'.startswith(file.head[:10]):
            notes.append(f"{name}: not an audit log, or all of its lines are damaged")
        elif damaged:
            notes.append(f"{name}: damaged lines left out: {damaged:,}")
    return notes


def require_records(files: list[LogFile]) -> None:
    """An empty log is one, but a file of something else is a mistake."""
    has_faults = any(file.problem or file.damaged or file.too_new for file in files)
    if has_faults and not any(file.records for file in files):
        raise InputError("; ".join(reading_notes(files)))


class Log:
    """The records of several files. One that is in two of them counts once."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.files = [LogFile(str(path)) for path in distinct_paths(paths)]

    def __iter__(self) -> Iterator[AuditRecord]:
        earlier: set[int] = set()
        for file in self.files:
            own: list[int] = []
            for lines, records in file.read(decode_record):
                if file is not self.files[-1]:
                    own += map(hash, lines)
                for line, record in zip(lines, records, strict=True):
                    if not (earlier and hash(line) in earlier):
                        yield upgrade(record) if record.findings or record.near_miss else record
            earlier.update(own)
        require_records(self.files)
