"""Read an audit log and its rotated parts, from where the last reading stopped."""

import gzip
import io
import zlib
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.errors import InputError
from browsesafe_guard.tuning.records import upgrade

Line = tuple[bytes, AuditRecord]

_BATCH_BYTES = 8 << 20
_LONGEST_LINE = 64 << 20
_SAMPLE_BYTES = 256
_READ_ERRORS = (OSError, EOFError, zlib.error)
_decode = msgspec.json.Decoder(AuditRecord).decode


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

    def read(self) -> Iterator[list[Line]]:
        """The new records, in batches. What cannot be read is noted, and costs nothing else."""
        rest = b""
        try:
            stamp = _stamp(path := Path(self.name))
            if stamp == self.stamp:
                return
            with _opened(path) as file:
                if self.offset:
                    file.seek(self.offset)
                while len(rest) < _LONGEST_LINE and (data := file.read1(_BATCH_BYTES)):
                    end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
                    if end:
                        yield self._parse(rest + data[:end])
                    rest = data[end:] if end else rest + data
        except _READ_ERRORS as error:
            cause = getattr(error, "strerror", None) or error
            self.problem = "it is cut short" if isinstance(error, EOFError) else str(cause)
            stamp = _stamp(path) if self.records and path.exists() else (-1, -1)
        if len(rest) >= _LONGEST_LINE:
            self.problem = f"a line is longer than {_LONGEST_LINE >> 20} MB"
        self.is_torn = bool(rest.strip()) and isinstance(_record(rest), str)
        if rest and not self.is_torn:
            yield self._parse(rest)
        self.stamp = stamp

    def _parse(self, data: bytes) -> list[Line]:
        self.offset += len(data)
        self.head = self.head or data[:_SAMPLE_BYTES]
        self.tail = (self.tail + data[-_SAMPLE_BYTES:])[-_SAMPLE_BYTES:]
        lines = data.splitlines()
        try:
            parsed = list(zip(lines, map(_decode, lines), strict=True))
        except (ValueError, RecursionError):
            parsed = list(self._salvaged(lines))
        self.records += len(parsed)
        return parsed

    def _salvaged(self, lines: list[bytes]) -> Iterator[Line]:
        for written in filter(bytes.strip, lines):
            line = written.removeprefix(BOM_UTF8).decode(errors="replace").encode()
            if isinstance(record := _record(line), AuditRecord):
                yield line, record
            elif "`$.version`" in record:
                self.problem = "it has a format version that this release does not know"
            elif line:
                self.damaged += 1


def _record(line: bytes) -> AuditRecord | str:
    """Or else why it is none."""
    try:
        return _decode(line.removeprefix(BOM_UTF8))
    except (ValueError, RecursionError) as error:
        return str(error)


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
        if file.problem:
            notes.append(f"{name}: {file.problem}; records read from it: {file.records:,}")
        elif damaged and not file.records and not b'{"version"'.startswith(file.head[:10]):
            notes.append(f"{name}: not an audit log, or all of its lines are damaged")
        elif damaged:
            notes.append(f"{name}: damaged lines left out: {damaged:,}")
    return notes


def require_records(files: list[LogFile]) -> None:
    """An empty log is one, but a file of something else is a mistake."""
    if not any(file.records for file in files) and any(f.problem or f.damaged for f in files):
        raise InputError("; ".join(reading_notes(files)))


class Log:
    """The records of several files. One that is in two of them counts once."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self.files = [LogFile(str(path)) for path in distinct_paths(paths)]

    def __iter__(self) -> Iterator[AuditRecord]:
        earlier: set[int] = set()
        for file in self.files:
            own: list[int] = []
            for batch in file.read():
                if file is not self.files[-1]:
                    own += (hash(line) for line, _ in batch)
                for line, record in batch:
                    if not (earlier and hash(line) in earlier):
                        yield upgrade(record) if record.findings or record.near_miss else record
            earlier.update(own)
        require_records(self.files)
