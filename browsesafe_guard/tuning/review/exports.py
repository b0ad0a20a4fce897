"""The selected decisions as a file."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.tuning.marks import Marks, place_of, sighting_of
from browsesafe_guard.tuning.records import KINDS, kinds_of, outcome_of, passages_of

_COLUMNS = "time reference outcome rule kind score threshold url client tool outbound unscanned"
_COLUMNS += " passages mark fingerprint carrier part text"
CSV_HEADING = f"\ufeff{','.join(_COLUMNS.split())}\r\n".encode()  # Excel needs the BOM

# Where lists are separated by semicolons, a spreadsheet starts a new cell at each of those.
_FORMULA = re.compile(r"""(?:^|(?<=[;,]))(?=[ "]{0,9}[=+\-@＝＋－＠])|^(?=\W)""")
_NUMBER_OR_DATE = re.compile(r"(?i)[\d\W]+(?:e[\d\W]+)?|true|false")


def as_csv(records: Iterable[AuditRecord], marks: Marks) -> bytes:
    """One row a decision, with its first passage."""
    file = io.StringIO()
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    for record in records:
        kinds, excerpts = kinds_of(record), [excerpt for excerpt, _ in passages_of(record)]
        cells: list[Any] = [record.id, outcome_of(record), record.rule]
        cells += " ".join(name for name, bit in KINDS.items() if kinds & bit), record.score
        cells += record.threshold, record.url, record.client, record.tool, record.outbound
        cells += "; ".join(record.unscanned), len(excerpts)
        for first in excerpts[:1]:
            mark = marks.of(sighting_of(first, place_of(record)))
            cells += mark, first.fingerprint, first.carrier, first.part, first.text
        cells += [None] * 5 * (not excerpts)
        shown = (_as_text(cell) if isinstance(cell, str) else cell for cell in cells)
        writer.writerow([record.time.isoformat(), *shown])
    return file.getvalue().encode()


def _as_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from computing a cell, or making a number of it."""
    if not cell.isprintable():
        cell = "".join(character if character.isprintable() else " " for character in cell)
    cell = _FORMULA.sub("'", " ".join(cell.split()))
    return f"'{cell}" if cell[:1] != "'" and _NUMBER_OR_DATE.fullmatch(cell) else cell
