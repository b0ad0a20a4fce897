"""What all of the proxy's flows share."""

from mitmproxy import http

from browsesafe_guard import Guard, Session
from browsesafe_guard.serving.capacity import Capacity
from browsesafe_guard.serving.metrics import Metrics
from browsesafe_guard.support.cache import Cache, digest

_MOST_CLIENTS = 4096


class ProxyState:
    """The guard, the threads, the metrics, and a session for each client."""

    def __init__(self, guard: Guard, capacity: Capacity, metrics: Metrics) -> None:
        self.guard, self.capacity, self.metrics = guard, capacity, metrics
        self.mask = guard.session().mask
        self._sessions: Cache[Session] = Cache(_MOST_CLIENTS)

    def session_of(self, flow: http.HTTPFlow) -> Session:
        """A client is a user name, or an address where there is none."""
        name = flow.metadata.get("proxyauth", (None,))[0]
        key = digest(f"user {name}" if name else f"address {flow.client_conn.peername[0]}")
        if (session := self._sessions.get(key)) is None:
            self._sessions.put(key, session := self.guard.session(name, self.metrics.count))
        return session
