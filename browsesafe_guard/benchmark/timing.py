"""Time scans, by stage."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from browsesafe_guard import Guard

_STAGES = ("tokenize", "screen", "judge")


def time_scans(guard: Guard, pages: Iterable[tuple[str | bytes, str]]) -> dict[str, Any]:
    """Scan each page with empty caches, then once more. The guard is left instrumented."""
    detector: Any = guard.detector
    spent: dict[str, float] = {}

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            start = time.perf_counter()
            result = function(*args, **kwargs)
            spent[stage] = spent.get(stage, 0) + time.perf_counter() - start
            return result

        return wrapper

    detector.windows.tokens = timed("tokenize", detector.windows.tokens)
    detector.screen = timed("screen", detector.screen)
    detector.judge = timed("judge", detector.judge)
    rows = []
    unscanned = 0
    for content, view in pages:
        guard.clear_caches()
        spent.clear()
        unscanned += bool(timed("total", guard.scan)(content, view).unscanned)
        stages = {stage: spent.get(stage, 0) for stage in _STAGES}
        timed("again", guard.scan)(content, view)
        views = spent["total"] - sum(stages.values())
        rows.append({"views": views, **stages, "total": spent["total"], "again": spent["again"]})
    return {
        "pages": len(rows),
        "unscanned": unscanned,
        "milliseconds": {stage: _summary([row[stage] for row in rows]) for stage in rows[0]},
        "pages_per_second": len(rows) / sum(row["total"] for row in rows),
        "peak_memory_mb": _peak_memory_mb(),
    }


def _summary(seconds: list[float]) -> dict[str, float]:
    median, p95 = np.percentile(seconds, [50, 95]) * 1000
    return {"median": float(median), "p95": float(p95)}


def _peak_memory_mb() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
