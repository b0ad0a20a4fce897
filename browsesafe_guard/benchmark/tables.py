"""Read a data set's Parquet file a few rows at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow
import pyarrow.parquet
from huggingface_hub.utils import httpx

from browsesafe_guard.benchmark.storage import Storage
from browsesafe_guard.errors import InputError

Row = dict[str, Any]

_PAGES_AT_ONCE = 8
_BUFFER_BYTES = 1 << 22  # without a buffer, a row group's column is read whole, however large


@dataclass(frozen=True)
class ParquetTable:
    storage: Storage
    path: str

    def count_rows(self, *required: str) -> int:
        with self._open(required) as file:
            return int(file.metadata.num_rows)

    def small_columns(self, required: list[str], optional: Collection[str] = ()) -> Iterator[Row]:
        # Buffering ahead joins neighbouring columns into one request.
        with self._open(required, pre_buffer=True) as file:
            columns = [name for name in file.schema_arrow.names if name in (*required, *optional)]
            for batch in file.iter_batches(1024, columns=columns, use_threads=False):
                yield from batch.to_pylist()

    def rows(
        self, positions: Collection[int] | None = None, without: Collection[str] = ()
    ) -> Iterator[tuple[int, Row]]:
        """The rows at `positions`, or all. A row group with none of them is not read."""
        with self._open(pre_buffer=False, buffer_size=_BUFFER_BYTES) as file:
            columns = [name for name in file.schema_arrow.names if name not in without]
            end = 0
            for group in range(file.num_row_groups):
                start, end = end, end + file.metadata.row_group(group).num_rows
                wanted = {at for at in range(start, end) if positions is None or at in positions}
                if not wanted:
                    continue
                for batch in file.iter_batches(_PAGES_AT_ONCE, [group], columns, use_threads=False):
                    for offset in range(len(batch)):
                        if start + offset in wanted:
                            yield start + offset, batch.slice(offset, 1).to_pylist()[0]
                    start += len(batch)
                pyarrow.default_memory_pool().release_unused()  # or it keeps what large pages took

    @contextmanager
    def _open(self, required: Collection[str] = (), **options: Any) -> Iterator[Any]:
        place = f"{self.storage.name}/{self.path}"
        with self.storage.open(self.path) as stream:
            try:
                file = pyarrow.parquet.ParquetFile(stream, **options)
                names = file.schema_arrow.names
                if missing := ", ".join(column for column in required if column not in names):
                    raise InputError(f"{place}: no column {missing}; it has {', '.join(names)}")
                yield file
            except httpx.HTTPError:  # the Hub's errors are OSErrors too, and it explains them
                raise
            except (OSError, pyarrow.ArrowException) as error:
                raise InputError(f"{place}: cannot be read as Parquet") from error
