"""Answer the page's questions about one log."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.settings import Settings
from browsesafe_guard.tuning.logs import distinct_paths, reading_notes, require_records
from browsesafe_guard.tuning.marks import Marks, stem_of
from browsesafe_guard.tuning.replay import Replayer, model_notes
from browsesafe_guard.tuning.review import details, lists
from browsesafe_guard.tuning.review.drafts import Draft, Drafts
from browsesafe_guard.tuning.review.exports import CSV_HEADING, as_csv
from browsesafe_guard.tuning.review.index import Index, uncollected
from browsesafe_guard.tuning.review.lists import Json
from browsesafe_guard.tuning.review.marking import Marking, MarkRequest, UndoRequest
from browsesafe_guard.tuning.review.selection import Selection, Selector
from browsesafe_guard.tuning.writing import PolicyFile

_EXPORT_BATCH = 20_000


class Question(Settings):
    selection: Selection = Selection()


class Review:
    def __init__(self, index: Index, marks: Marks, base: PolicyFile, replayer: Replayer) -> None:
        self._index, self._base, self._replayer = index, base, replayer
        self._selector = selector = Selector(index, marks)
        self.lock = threading.Lock()
        marking, drafts = Marking(selector), Drafts(selector, base, replayer)
        self._calls: dict[str, tuple[type[Settings], Callable[[Any], Json | None]]] = {
            "status": (Question, lambda _: self._status()),
            "summary": (Question, lambda asked: lists.summary(selector, asked.selection)),
            "rows": (lists.ListRequest, lambda asked: lists.rows(selector, asked)),
            "decision": (details.Reference, lambda a: details.decision(selector, replayer, a)),
            "campaign": (details.CampaignRequest, lambda asked: details.campaign(selector, asked)),
            "mark": (MarkRequest, marking.mark),
            "undo": (UndoRequest, marking.undo),
            "policy": (Question, lambda asked: drafts.choices(asked.selection)),
            "preview": (Draft, drafts.preview),
            "export": (Draft, drafts.export),
        }

    def answer(self, name: str, body: bytes) -> Json | None:
        if name not in self._calls:
            raise InputError("There is no such call.")
        kind, answer = self._calls[name]
        with self.lock, uncollected():
            try:
                return answer(kind.model_validate_json(body))
            except (OSError, duckdb.Error) as error:
                raise InputError(f"The index of the log failed: {error}") from None

    def export_decisions(self, selection: Selection, *, as_table: bool) -> Iterator[bytes]:
        """Oldest first. The page stays usable between the pieces."""
        with self.lock:
            self._selector.select(selection)
            numbers = [n for (n,) in self._index.query("SELECT n FROM selected ORDER BY time, n")]
        yield CSV_HEADING * as_table
        for first in range(0, len(numbers), _EXPORT_BATCH):
            batch = numbers[first : first + _EXPORT_BATCH]
            with self.lock:
                if as_table:
                    piece = as_csv(
                        map(self._index.records(batch).__getitem__, batch), self._selector.marks
                    )
                else:
                    lines = dict(self._index.lines.get(batch))
                    piece = b"".join(lines[number] + b"\n" for number in batch)
            yield piece

    def _status(self) -> Json:
        self._index.refresh()
        state, path = self._index.state, self._base.path
        notes = [*reading_notes(state.files), *model_notes(state.models, self._replayer)]
        if state.repeats:
            notes.append(
                f"Records that are there more than once, and count once: {state.repeats:,}"
            )
        if state.policies and self._replayer.rules.version not in state.policies:
            other = path.name if path else f"the preset {self._base.policy.extends}"
            notes.append(
                f"This log was made under another policy than {other}. Start the command with"
                " --policy FILE, or the preview and the exported policy will lack your rules."
            )
        rules = sorted(state.rules)
        return {"upto": self._index.upto, "total": state.total, "rules": rules, "notes": notes}


@contextmanager
def reviewing(
    logs: list[Path], marks: Marks, base: PolicyFile, replayer: Replayer
) -> Iterator[Review]:
    """The index lies beside the log. If it cannot, or is in use, a temporary one is made."""
    paths = distinct_paths(logs)
    folder = paths[0].with_name(f".review-{stem_of(paths[0])}")
    with ExitStack() as stack:
        try:
            folder.mkdir(0o700, exist_ok=True)
            folder.chmod(0o700)  # it holds page text, and this fails if it is someone else's
            index = Index(paths, folder)
        except (OSError, duckdb.Error):
            index = Index(paths, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        stack.callback(index.close)
        require_records(index.state.files)
        review = Review(index, marks, base, replayer)
        stack.callback(review.lock.acquire)  # the last answer is finished first
        yield review
