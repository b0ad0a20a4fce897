"""The files of the index: a DuckDB database, and a packed copy of the log's lines."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import zstandard

_BLOCK = 10_000  # more lines than a batch of the log can have
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "memory_limit": "1GB",  # beyond that it works on disk
    "pandas_analyze_sample": 0,  # our columns of objects are all text
}
_MOST_WAITING = 8


class Database:
    """Rows are inserted in another thread, while the caller parses the next ones."""

    def __init__(self, path: Path) -> None:
        try:
            self._connection = duckdb.connect(path, config=_CONFIG)
        except duckdb.Error as error:
            if "Could not set lock" in str(error):  # another process has it
                raise
            for damaged in path.parent.glob(f"{path.name}*"):
                damaged.unlink()
            self._connection = duckdb.connect(path, config=_CONFIG)
        self._writer = ThreadPoolExecutor(1)
        self._waiting: list[Future[None]] = []

    def query(self, sql: str, *parameters: Any) -> list[tuple[Any, ...]]:
        self._wait(0)
        return self._connection.execute(sql, parameters).fetchall()

    def insert(self, table: str, rows: Sequence[tuple[Any, ...]]) -> None:
        self.run_on(rows, f"INSERT INTO {table} FROM batch")

    def run_on(self, rows: Sequence[tuple[Any, ...]], sql: str) -> None:
        """The SQL finds the rows in `batch`, whose columns are c0, c1 and so on."""
        if rows:
            arrays = {
                f"c{number}": np.array(column, object if isinstance(column[0], str) else None)
                for number, column in enumerate(zip(*rows, strict=True))
            }
            self._wait(_MOST_WAITING)
            self._waiting.append(self._writer.submit(self._insert, sql, arrays))

    def close(self) -> None:
        self._writer.shutdown()
        self._connection.close()

    def _insert(self, sql: str, arrays: dict[str, np.ndarray]) -> None:
        self._connection.register("batch", arrays)
        self._connection.execute(sql)
        self._connection.unregister("batch")

    def _wait(self, most: int) -> None:
        while len(self._waiting) > most:
            self._waiting.pop(0).result()


class Lines:
    """A log may be gzipped or rotated away, so its own files cannot give a line quickly.

    A line's number says where it is: its block, and its place in that block.
    """

    def __init__(self, path: Path) -> None:
        self._file = path.open("a+b")
        self._pack = zstandard.ZstdCompressor(level=1).compress
        self.ends: list[int] = []
        """Where each block ends in the file."""

    @property
    def upto(self) -> int:
        """Every line so far has a lower number, and no later one has."""
        return len(self.ends) * _BLOCK

    def resume(self, ends: list[int]) -> bool:
        """Keep those blocks, and drop what an interrupted run wrote after them."""
        size = ends[-1] if ends else 0
        if is_whole := self._file.seek(0, 2) >= size:
            self._file.truncate(size)
            self.ends = ends
        return is_whole

    def add(self, block: bytes) -> int:
        """Gives the number of its first line."""
        first = self.upto
        self.ends.append(self._file.seek(0, 2) + self._file.write(self._pack(block)))
        self._file.flush()
        return first

    def get(self, numbers: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        """In the order of their numbers."""
        unpack = zstandard.ZstdDecompressor().decompress
        for block, wanted in groupby(sorted(numbers), lambda number: number // _BLOCK):
            start = self._file.seek(self.ends[block - 1] if block else 0)
            lines = unpack(self._file.read(self.ends[block] - start)).split(b"\n")
            yield from ((number, lines[number % _BLOCK]) for number in wanted)

    def close(self) -> None:
        self._file.close()
