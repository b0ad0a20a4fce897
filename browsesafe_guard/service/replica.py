"""One replica on Ray Serve, and the actor through which each shows the metrics of all."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from prometheus_client import Metric
from ray import serve
from ray.exceptions import RayError
from starlette.requests import Request
from starlette.responses import Response

from browsesafe_guard.service.api import Api, Settings

_REPORT_SECONDS = 2
_FORGOTTEN_SECONDS = 60


class Reports:
    """The newest metrics of each replica. A scrape reaches only one of them."""

    def __init__(self) -> None:
        self._newest: dict[str, tuple[float, list[Metric]]] = {}

    def add(self, replica: str, families: list[Metric]) -> None:
        now = time.monotonic()
        alive = {name: r for name, r in self._newest.items() if now - r[0] < _FORGOTTEN_SECONDS}
        self._newest = alive | {replica: (now, families)}

    def copy(self) -> "Reports":
        return self

    def collect(self) -> Iterator[Metric]:
        merged: dict[str, Metric] = {}
        for replica, (_, families) in self._newest.items():
            for family in families:
                empty = Metric(family.name, family.documentation, family.type)
                merged.setdefault(family.name, empty).samples += [
                    sample._replace(labels=sample.labels | {"replica": replica})
                    for sample in family.samples
                ]
        yield from merged.values()


class Replica(Api):
    def __init__(self, settings: Settings, reports: Any) -> None:
        super().__init__(settings)
        self._reports, self._name = reports, serve.get_replica_context().replica_id.unique_id
        self._background: asyncio.Future[Any] | None = None

    async def check_health(self) -> None:
        """Serve first calls it at the start, on the event loop that answers requests."""
        if self._background is None:
            self._background = asyncio.gather(self.follow_policy(), self._keep_reporting())

    async def __call__(self, request: Request) -> Response:
        return await self.answer(request)

    async def collector(self) -> Any:
        await self._report()
        return await self._reports.copy.remote()

    async def _report(self) -> None:
        await self._reports.add.remote(self._name, list(self.metrics.registry.collect()))

    async def _keep_reporting(self) -> None:
        while True:
            with suppress(RayError):  # it is being restarted
                await self._report()
            await asyncio.sleep(_REPORT_SECONDS)
