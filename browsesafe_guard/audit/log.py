"""Append records to the audit log."""

import sys
from pathlib import Path

from browsesafe_guard.audit.events import logger
from browsesafe_guard.audit.lines import append, encode_line
from browsesafe_guard.audit.records import AuditRecord
from browsesafe_guard.errors import InputError


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().absolute()
        self.lost = 0
        self._is_failing = False
        try:
            append(self.path, b"")
        except OSError as error:
            raise InputError(f"{path}: cannot write the audit log: {error.strerror}") from None

    def write(self, record: AuditRecord) -> None:
        """A full disk must not stop the guard, nor go unnoticed by a host that shows no logs."""
        try:
            append(self.path, encode_line(record))
        except OSError as error:
            self.lost += 1
            if not self._is_failing:
                self._is_failing = True
                logger().error("audit log failed", path=str(self.path), error=error.strerror)
                problem = f"losing audit records: {self.path}: {error.strerror}"
                print(f"browsesafe-guard: {problem}", file=sys.stderr)
        else:
            if self._is_failing:
                self._is_failing = False
                logger().warning("audit log works again", lost=self.lost)
