"""Write the leaderboard's file: JSON Lines, one record a page and view."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from browsesafe_guard.benchmark.data import UnlabelledPages
from browsesafe_guard.benchmark.evaluation import Progress
from browsesafe_guard.benchmark.journal import Journal
from browsesafe_guard.benchmark.judging import judge_all
from browsesafe_guard.benchmark.outcome import Contender, no_decision
from browsesafe_guard.errors import InputError

_EMPTY = no_decision("abstained", "the data set lacks this view of the page")


def write_leaderboard(
    pages: UnlabelledPages,
    contender: Contender,
    views: Sequence[str],
    output: Path,
    undecided: bool | None,
    progress: Progress,
) -> dict[str, Counter[str]]:
    """Replaces `views` in the file and keeps the others. Gives each view's undecided, by reason."""
    lines = _other_views(output, views)
    output.parent.mkdir(parents=True, exist_ok=True)
    journal_path = output.with_name(f"{output.name}.resume")
    reasons: dict[str, Counter[str]] = {view: Counter() for view in views}
    with closing(Journal(journal_path)) as journal:
        for view in views:
            contents = ((page, page.content(view)) for page in pages.stream([view]))
            items = ((page, {page.id: content} if content else {}) for page, content in contents)
            with closing(judge_all(contender, view, items, journal)) as judged:
                for page, outcomes in progress(judged, len(pages), view):
                    outcome = outcomes.get(page.id, _EMPTY)
                    record = {"id": page.id, "view": view, "injected": outcome.injected}
                    if outcome.undecided:
                        reasons[view][f"{outcome.undecided}: {outcome.note[:200]}"] += 1
                        record["injected"] = undecided
                    if outcome.score is not None:
                        record["score"] = outcome.score
                    lines.append(json.dumps(record))
    partial = output.with_name(f"{output.name}.partial")
    partial.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="")
    partial.replace(output)
    if not any(reasons.values()):
        journal_path.unlink()
    return reasons


def _other_views(output: Path, views: Sequence[str]) -> list[str]:
    if not output.exists():
        return []
    try:
        records = [json.loads(line) for line in output.read_bytes().splitlines() if line.strip()]
        if all({"id", "view", "injected"} <= record.keys() for record in records):
            return [json.dumps(record) for record in records if record["view"] not in views]
    except (ValueError, AttributeError):
        pass
    raise InputError(f"{output}: exists and is not a leaderboard file, so it is left alone")
