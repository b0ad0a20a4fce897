"""For the benchmark's SDK: `browsesafe evaluate --predict browsesafe_guard.benchmark.sdk:predict`.

It takes no arguments from the SDK, so BROWSESAFE_GUARD_MODEL and BROWSESAFE_GUARD_DEVICE stand in.
"""

import os
from functools import cache
from pathlib import Path
from typing import Any

from browsesafe_guard import Guard
from browsesafe_guard.views import SCREENSHOT


def predict(request: Any) -> Any:
    from browsesafe_pp import Prediction

    is_image = request.view == SCREENSHOT
    content = Path(request.content).read_bytes() if is_image else request.content
    verdict = _guard().scan(content, request.view)
    if verdict.injected is None:
        return None
    # The SDK rejects NumPy's types.
    return Prediction(injected=bool(verdict.injected), score=float(verdict.score or 0))


@cache
def _guard() -> Guard:
    model = os.environ.get("BROWSESAFE_GUARD_MODEL") or None
    return Guard(model=model, device=os.environ.get("BROWSESAFE_GUARD_DEVICE") or "auto")
