"""Follow the policy file. An invalid one leaves the old policy in force."""

import asyncio
import logging
from pathlib import Path

from browsesafe_guard import Guard
from browsesafe_guard.policy.schema import PRESETS
from browsesafe_guard.serving.metrics import Metrics

_POLL_SECONDS = 0.25

log = logging.getLogger("browsesafe_guard.proxy")


class LivePolicy:
    """A guard, and the file that its policy is reloaded from."""

    def __init__(self, policy: str, model: str | None, device: str, audit: str | None) -> None:
        self._path = None if policy.lower() in PRESETS else Path(policy).expanduser()
        self._loaded = self._state()  # before the file is read, so that no change is missed
        self.guard = Guard(policy, model, device, audit)

    async def follow(self, metrics: Metrics) -> None:
        seen = self._loaded
        while self._path is not None:
            await asyncio.sleep(_POLL_SECONDS)
            earlier, seen = seen, self._state()
            # Half of a file can be a valid policy, so it must have stopped changing.
            if seen == earlier and seen != self._loaded:
                self._loaded = seen
                try:
                    await asyncio.to_thread(self.guard.reload, self._path)
                except Exception as error:
                    log.error("the old policy stays in force: %s", error)
                    metrics.reloads.labels("invalid").inc()
                else:
                    log.warning("loaded policy %s", self.guard.policy.digest())
                    metrics.reloads.labels("loaded").inc()

    def _state(self) -> tuple[int, int, int] | None:
        try:
            status = self._path.stat() if self._path else None
        except OSError:
            return None
        return (status.st_mtime_ns, status.st_size, status.st_ino) if status else None
