"""Let concurrent scans share batches: a GPU scores a large one in the time of a small one."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np
from numpy.typing import NDArray

from browsesafe_guard.detector.windows import Window
from browsesafe_guard.support.locks import Lock

Scorer = Callable[[Sequence[Window]], NDArray[np.float64]]


class SharedBatches:
    """Whoever gets the device scores all that queued up meanwhile. A lone scan never waits."""

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._device = Lock()
        self._waiting: list[tuple[Sequence[Window], Future[NDArray[np.float64]]]] = []

    def __call__(self, windows: Sequence[Window]) -> NDArray[np.float64]:
        result: Future[NDArray[np.float64]] = Future()
        self._waiting.append((windows, result))
        with self._device:
            if not result.done():
                self._score_waiting()
        return result.result()

    def _score_waiting(self) -> None:
        jobs = self._waiting[:]
        del self._waiting[: len(jobs)]  # others only append
        try:
            logits = self._scorer([window for windows, _ in jobs for window in windows])
        except BaseException as error:
            for _, result in jobs:
                result.set_exception(error)
            return
        for windows, result in jobs:
            result.set_result(logits[: len(windows)])
            logits = logits[len(windows) :]
