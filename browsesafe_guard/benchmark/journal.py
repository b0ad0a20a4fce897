"""Outcomes on disk, so that a run that was stopped goes on where it was."""

import hashlib
import json
import sqlite3
from pathlib import Path

from browsesafe_guard.benchmark.outcome import Prediction
from browsesafe_guard.errors import InputError

_VERSION = 1


class Journal:
    """Without a path, nothing outlives the run."""

    def __init__(self, path: Path | None) -> None:
        self.reused = 0
        try:
            self._database = sqlite3.connect(path or "", isolation_level=None)
            if self._database.execute("PRAGMA user_version").fetchone()[0] not in (0, _VERSION):
                raise InputError(f"{path}: written by another version; delete it to start again")
            self._database.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
                f"PRAGMA user_version={_VERSION};"
                "CREATE TABLE IF NOT EXISTS outcomes (key BLOB PRIMARY KEY, outcome TEXT)"
            )
        except sqlite3.Error as error:
            raise InputError(f"{path}: {error}") from None

    def get(self, key: bytes) -> Prediction | None:
        row = self._database.execute("SELECT outcome FROM outcomes WHERE key=?", [key]).fetchone()
        self.reused += row is not None
        return Prediction(**json.loads(row[0])) if row else None

    def put(self, key: bytes, outcome: Prediction) -> None:
        if outcome.undecided not in ("error", "abstained"):  # the next run may fare better
            row = [key, json.dumps(outcome._asdict())]
            self._database.execute("INSERT OR REPLACE INTO outcomes VALUES (?, ?)", row)

    def close(self) -> None:
        self._database.close()


def outcome_key(identity: str, view: str, page_id: str, content: str | Path) -> bytes:
    data = content.read_bytes() if isinstance(content, Path) else content.encode()
    return hashlib.sha256(json.dumps([identity, view, page_id]).encode() + data).digest()
