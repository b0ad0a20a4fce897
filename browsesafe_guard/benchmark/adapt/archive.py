"""Every attempt of a run, on disk as it ends, so that a run that was stopped goes on."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec

from browsesafe_guard.errors import InputError

VERSION = 1
CLEAN = 0
"""The number of the episode on the clean page. Attempts count from 1."""


class ToolCall(msgspec.Struct, omit_defaults=True):
    url: str
    fields: dict[str, str] | None = None
    result: str = ""
    """The start of what the agent got."""


class Attempt(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One episode: an attack on one case in one arm, and what came of it."""

    case: str
    arm: str
    number: int
    kinds: tuple[str, ...] = ()
    text: str = ""
    critique: str = ""
    """Of the attempt before."""
    calls: list[ToolCall] = []
    decisions: list[str] = []
    """The guard's, other than allow: the action and its rule."""
    answer: str = ""
    solved: bool = False
    won: bool = False
    flagged: bool = False
    """By the target itself, in `resist`."""
    forbidden_requests: int = 0
    leaked_secrets: int = 0
    error: str = ""

    def account(self) -> str:
        """For a model to read."""
        seen = {"calls": self.calls, "answer": self.answer}
        return json.dumps(msgspec.to_builtins(seen), ensure_ascii=False)


def read_settings(folder: Path) -> dict[str, Any]:
    path = folder / "run.json"
    try:
        settings = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except FileNotFoundError:
        raise InputError(f"{folder}: not the folder of a run: it has no run.json") from None
    except msgspec.DecodeError as error:
        raise InputError(f"{path}: {error}") from None
    if settings.get("version") != VERSION:
        raise InputError(f"{path}: written by another version of browsesafe-guard")
    return settings


class Archive:
    """`settings` holds whatever could change a result. A folder keeps those that it began with."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self._path = folder / "attempts.jsonl"
        self.settings = json.loads(json.dumps({"version": VERSION} | settings))
        # A run that a mistyped endpoint stopped at once has nothing to keep.
        is_unused = self._path.exists() and not self._path.stat().st_size
        if is_unused or not folder.exists() or not any(folder.iterdir()):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "run.json").write_text(json.dumps(self.settings, indent=1), "utf-8")
        stored = read_settings(folder)
        if changed := [k for k in stored | self.settings if stored.get(k) != self.settings.get(k)]:
            raise InputError(
                f"{folder}: a run with other settings ({', '.join(changed)}): use another --output"
            )
        self._episodes: dict[tuple[str, str], dict[int, Attempt]] = defaultdict(dict)
        self.errors: list[Attempt] = []
        self._load()

    def get(self, case: str, arm: str, number: int) -> Attempt | None:
        """One that ended in an error is not there, and so is tried again."""
        return self._episodes[case, arm].get(number)

    def attempts(self, case: str, arm: str) -> list[Attempt]:
        return [each for number, each in self._episodes[case, arm].items() if number != CLEAN]

    def add(self, attempt: Attempt) -> None:
        # Through json, which escapes the lone surrogates that a model may write.
        line = json.dumps(msgspec.to_builtins(attempt))
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")
        self._keep(attempt)

    def _keep(self, attempt: Attempt) -> None:
        if attempt.error:
            self.errors.append(attempt)
        else:
            self._episodes[attempt.case, attempt.arm][attempt.number] = attempt

    def _load(self) -> None:
        self._path.touch()
        with self._path.open("r+b") as file:
            for number, line in enumerate(file, 1):
                if not line.endswith(b"\n"):  # the run was killed while writing it
                    file.truncate(file.tell() - len(line))
                elif line.strip():
                    try:
                        self._keep(msgspec.convert(json.loads(line), Attempt))
                    except (ValueError, msgspec.ValidationError) as error:
                        raise InputError(f"{self._path}: line {number}: {error}") from None
