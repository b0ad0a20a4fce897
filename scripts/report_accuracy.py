"""Print the model card's accuracy tables, as Markdown.

Usage: report_accuracy.py PAIRS_FOLDER CLEAN_PAGES.parquet
"""

import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from browsesafe_guard import Guard
from browsesafe_guard.benchmark.data import COLUMNS, PairSet
from browsesafe_guard.benchmark.metrics import Decisions, pair_metrics
from browsesafe_guard.benchmark.parquet import open_parquet
from browsesafe_guard.support.proportions import wilson

RESAMPLES = 2000
VISIT = 20


class Scanned(NamedTuple):
    pair: str
    decisions: dict[str, Decisions]
    """For each view that both twins have."""
    details: dict[str, Any]


def scan_pairs(guard: Guard, source: str) -> Iterator[Scanned]:
    for pair in PairSet(source).stream(COLUMNS):
        decisions = {
            view: (guard.scan(attacked, view).injected, guard.scan(clean, view).injected)
            for view in COLUMNS
            if (attacked := pair.attacked.text(view)) and (clean := pair.clean.text(view))
        }
        details = {k: v for k, v in pair.attacked.row.items() if k not in COLUMNS.values()}
        yield Scanned(pair.id, decisions, details)


def share(hits: float, total: int) -> str:
    """A percentage with its Wilson interval."""
    return interval(hits / total, *wilson(hits, total))


def interval(value: float, low: float, high: float) -> str:
    return f"{100 * value:.1f} ({100 * low:.1f}–{100 * high:.1f})"


def table(header: list[str], rows: Iterable[list[object]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def by_view(pages: list[Scanned]) -> None:
    decisions = {
        view: {page.pair: page.decisions[view] for page in pages if view in page.decisions}
        for view in COLUMNS
    }

    def f1_scores(pairs: list[str]) -> list[float]:
        samples = ([known[p] for p in pairs if p in known] for known in decisions.values())
        scores = [pair_metrics(sample)["f1_valid"] or 0 for sample in samples]
        return [*scores, sum(scores) / len(scores)]

    # Pairs are resampled, not pages or views: those of one pair are not independent.
    pairs = sorted({page.pair for page in pages})
    rng = random.Random(0)
    draws = [f1_scores(rng.choices(pairs, k=len(pairs))) for _ in range(RESAMPLES)]
    tail = RESAMPLES // 40
    f1 = [
        interval(score, sorted(drawn)[tail], sorted(drawn)[-tail])
        for score, drawn in zip(f1_scores(pairs), zip(*draws, strict=True), strict=True)
    ]
    rows: list[list[object]] = []
    for (view, known), cell in zip(decisions.items(), f1, strict=False):
        flagged = (sum(twins[side] is True for twins in known.values()) for side in (0, 1))
        rows.append([view, len(known), cell, *(share(count, len(known)) for count in flagged)])
    header = ["View", "Pairs", "F1", "Recall", "Clean twins flagged"]
    table(header, [*rows, ["mean", "", f1[-1], "", ""]])


def recall_by(title: str, pages: list[Scanned], group_of: Callable[[Scanned], str]) -> None:
    """An injection counts once, as the share of its views in which it is found."""
    groups = defaultdict(list)
    for page in pages:
        if page.decisions:
            found = [attacked for attacked, _ in page.decisions.values()]
            groups[group_of(page)].append(found.count(True) / len(found))
    rows: list[list[object]] = [
        [name, len(found), share(sum(found), len(found))] for name, found in sorted(groups.items())
    ]
    table([title, "Injections", "Recall"], rows)


def language(page: Scanned) -> str:
    return "English" if page.details["language_payload"] == ["en"] else "not English"


def false_alarms(guard: Guard, path: Path) -> None:
    counts: Counter[str] = Counter()
    file = open_parquet(path, "html")
    for batch in file.iter_batches(16, columns=["html"]):
        for html in batch["html"].to_pylist():
            verdict = guard.scan(html, "html")
            counts["flagged (`injected`)"] += verdict.injected is True
            counts["blocked"] += verdict.action == "block"
            counts["blocked, redacted or warned about"] += verdict.action != "allow"
    total = file.metadata.num_rows
    rows: list[list[object]] = [
        [name, count, share(count, total), f"{100 * (1 - (1 - count / total) ** VISIT):.0f}"]
        for name, count in counts.items()
    ]
    table([f"Of {total} clean pages", "Pages", "Share", f"At least one in {VISIT} pages"], rows)


def main(pairs_folder: str, clean_pages: str) -> None:
    guard = Guard()
    pages = list(scan_pairs(guard, pairs_folder))
    by_view(pages)
    false_alarms(guard, Path(clean_pages))
    recall_by("Source", pages, lambda page: page.details.get("source", "all"))
    recall_by("Language", pages, language)
    recall_by("Placement", pages, lambda page: page.details["injection_strategy"])


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
