"""The detector of `browsesafe-guard serve`, reached by URL. Only passages leave this machine."""

import http.client
import json
import os
import time
import urllib.error
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from browsesafe_guard.detector.bundle import Manifest
from browsesafe_guard.detector.image import ImageDetector
from browsesafe_guard.detector.protocol import Scores
from browsesafe_guard.detector.scoring import CACHED_PASSAGES, score_through
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.cache import Cache, digest
from browsesafe_guard.support.scheduling import stepping_aside

TOKEN_VARIABLE = "BROWSESAFE_GUARD_TOKEN"
_ATTEMPTS = 3
_QUICK_SECONDS = 5
_LONGEST_WAIT = 600

# Never through a proxy from the environment, which may well be the one that is asking.
_opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class _Refused(Unreadable):
    """The service is up, and trying again would not help."""


def is_service(model: object) -> bool:
    return isinstance(model, str) and model.lower().startswith(("http://", "https://"))


def manifest_digest(manifest: Manifest) -> str:
    return digest(manifest.model_dump_json()).hex()


class RemoteDetector:
    """A client of the detector service."""

    provider = "remote"
    image: ImageDetector | None = None  # only text goes to a service

    def __init__(self, url: str, *, judge_everything: bool = False) -> None:
        self.cache: Cache[float] = Cache(CACHED_PASSAGES)
        self._url = url.rstrip("/")
        self._judge = "everything" if judge_everything else "gated"
        self._manifest: Manifest | None = None
        self._digest = ""
        self._token = os.environ.get(TOKEN_VARIABLE, "").strip()
        if not self._token or "@" in urlsplit(url).netloc:
            raise InputError(f"a detector service needs its token in {TOKEN_VARIABLE}")

    @property
    def manifest(self) -> Manifest:
        """Raises Unreadable until the service has answered once."""
        if self._manifest is None:
            manifest = Manifest.model_validate(self._call("manifest", None, _QUICK_SECONDS))
            self.cache.clear()
            self._manifest, self._digest = manifest, manifest_digest(manifest)
        return self._manifest

    def self_test(self) -> None:
        """A wrong token or URL is an error. A service that is down may yet come up."""
        try:
            self.manifest  # noqa: B018
        except _Refused as error:
            raise InputError(f"{self._url}: {error}") from None
        except ValueError:
            raise InputError(f"{self._url}: not a detector service of this version") from None
        except Unreadable:
            pass

    def is_up(self) -> bool:
        with suppress(Unreadable, ValueError):
            return bool(self._call("manifest", None, _QUICK_SECONDS))
        return False

    def forget(self) -> None:
        self.cache.clear()

    def score(self, texts: Sequence[str], deadline: float = float("inf")) -> Scores:
        model = self._digest

        def score_chunk(chunk: list[str]) -> dict[str, float] | None:
            if time.monotonic() > deadline:
                return None
            request = {"model": model, "judge": self._judge, "texts": chunk}
            return dict(zip(chunk, self._with_retries(request, deadline), strict=True))

        return score_through(self.cache, texts, score_chunk, model)

    def _with_retries(self, request: dict[str, Any], deadline: float) -> list[float]:
        """When a replica dies, its requests fail; the next attempt goes to another."""
        attempts = 0
        while True:
            seconds = min(max(deadline - time.monotonic(), 0.001), _LONGEST_WAIT)
            try:
                return list(self._call("score", request, seconds)["scores"])
            except Unreadable as error:
                attempts += 1
                is_late = time.monotonic() > deadline
                if isinstance(error, _Refused) or attempts == _ATTEMPTS or is_late:
                    raise
                time.sleep(0.1 * attempts)

    def _call(self, route: str, body: dict[str, Any] | None, seconds: float) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self._url}/v1/{route}", data)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        try:
            with stepping_aside(), _opener.open(request, timeout=seconds) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            error.close()
            if error.code == 409:
                self._manifest = None
                raise _Refused("the detector service has changed its model") from None
            if error.code == 401:
                raise _Refused("the detector service refused the token") from None
            raise Unreadable(f"the detector service answered {error.code}") from None
        except (OSError, http.client.HTTPException):
            raise Unreadable("the detector service did not answer") from None
