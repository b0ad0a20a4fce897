"""Open a Parquet file of pages or pairs on this machine."""

from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet

from browsesafe_guard.errors import InputError


def open_parquet(path: Path, *columns: str) -> Any:
    try:
        file = pyarrow.parquet.ParquetFile(path)
    except (OSError, pyarrow.ArrowException):
        raise InputError(f"{path}: cannot be read as Parquet") from None
    if missing := [column for column in columns if column not in file.schema_arrow.names]:
        raise InputError(f"{path}: no column {', '.join(missing)}")
    return file
