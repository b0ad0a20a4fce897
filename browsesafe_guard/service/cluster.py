"""Start or join a Ray cluster, and put the replicas on it."""

import logging
import signal
import threading
from collections.abc import Callable
from typing import Any

import ray
from ray import serve
from ray._private.node import Node
from ray.exceptions import AuthenticationError
from ray.serve.config import RequestRouterConfig
from ray.serve.context import _get_global_client

from browsesafe_guard.errors import InputError
from browsesafe_guard.service.api import Settings
from browsesafe_guard.service.replica import Replica, Reports

_CORES_A_REPLICA = 2
_NAME = "browsesafe-guard"
# It sends all requests with one X-Session-Id to the replica that remembers that session.
_ROUTER: Any = "ray.serve.experimental.consistent_hash_router.ConsistentHashRouter"


def run_replicas(
    address: tuple[str, int],
    cluster: str | None,
    replicas: int | None,
    settings: Settings,
    on_ready: Callable[[str, int, int], None],
) -> None:
    """Until SIGINT or SIGTERM."""
    connect(cluster)
    try:
        replicas, share = _shares(replicas, settings.device)
        host, port = address
        quiet = {"log_level": "WARNING", "enable_access_log": False}
        serve.start(http_options={"host": host, "port": port}, logging_config=quiet)
        deployment: Any = serve.deployment(
            Replica,
            num_replicas=replicas,
            ray_actor_options=share,
            max_ongoing_requests=2 * settings.queue,  # so that the replica is the one to refuse
            max_queued_requests=settings.queue,
            request_router_config=RequestRouterConfig(request_router_class=_ROUTER),
            logging_config=quiet,
        )
        reports = ray.remote(Reports).options(num_cpus=0, max_restarts=-1).remote()
        serve.run(deployment.bind(settings, reports), name=_NAME)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        on_ready(*_address_in_use(), replicas)
        stopping.wait()
        serve.delete(_NAME)  # lets requests under way finish
    except RuntimeError as error:
        raise InputError(f"the service did not start: {str(error).splitlines()[0]}") from None
    finally:
        ray.shutdown()


def _address_in_use() -> tuple[str, int]:
    """Where Serve was running already, it keeps its own address."""
    client: Any = _get_global_client()
    return client.http_config.host, client.http_config.port


def connect(cluster: str | None) -> None:
    # Ray's dashboard process asks the cloud's metadata service where it runs, even with the
    # dashboard and usage statistics off. Serve does not need it.
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    own: dict[str, Any] = {"include_dashboard": False, "object_store_memory": 512 << 20}
    try:
        ray.init(cluster or "local", logging_level=logging.WARNING, **({} if cluster else own))
    except AuthenticationError as error:  # a kind of ConnectionError
        raise InputError(f"authentication with the Ray cluster failed: {error}") from None
    except ConnectionError:
        raise InputError(f"no Ray cluster answers at {cluster}") from None


def _shares(replicas: int | None, device: str) -> tuple[int, dict[str, float]]:
    """How many replicas, and what each takes."""
    resources: dict[str, float] = ray.cluster_resources()
    gpus = 0 if device.lower() == "cpu" else resources.get("GPU", 0)
    cores = resources.get("CPU", 0)
    if device.lower() == "cuda" and not gpus:
        raise InputError("CUDA is not usable: Ray sees no GPU")
    replicas = replicas or int(gpus) or max(1, int(cores) // _CORES_A_REPLICA)

    def share(total: float, most: int) -> float:
        """Ray takes fractions below one only, and a replica must fit on one machine."""
        return min(most, total // replicas) or 1 / -(-replicas // total) if total else 0

    return replicas, {"num_cpus": share(cores, _CORES_A_REPLICA), "num_gpus": share(gpus, 1)}
