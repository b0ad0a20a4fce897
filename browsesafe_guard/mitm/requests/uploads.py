"""Hold the body of a request until it is checked. mitmproxy would hold one without limit."""

from mitmproxy import http

from browsesafe_guard.serving.capacity import Capacity, Overloaded

_KEY = "browsesafe_guard_upload"


class Upload:
    """What is over the limit is read and dropped, so that the client gets to see its refusal."""

    def __init__(
        self, flow: http.HTTPFlow, capacity: Capacity, limit: int, *, may_spill: bool = False
    ) -> None:
        self._capacity, self._limit = capacity, limit
        self.may_spill = may_spill
        """Past the limit, it is to be sent on unread instead."""
        self._held = bytearray()
        self._reserved = 0
        self.is_too_large = self.found_no_room = False
        flow.metadata[_KEY] = self

    def has_room(self, size: int) -> bool:
        return self._reserved + size <= self._limit

    def add(self, data: bytes) -> None:
        size = self._reserved + len(data)
        self.is_too_large |= not self.has_room(len(data))
        if not (self.is_too_large or self.found_no_room):
            try:
                self._capacity.hold(self._reserved, size)
            except Overloaded:
                self.found_no_room = True
            else:
                self._held += data
                self._reserved = size
                return
        self.release()

    def take(self) -> bytes:
        """It still counts against the proxy's memory, until `release`."""
        data, self._held = bytes(self._held), bytearray()
        return data

    def release(self) -> None:
        self._capacity.hold(self._reserved, 0)
        self._held, self._reserved = bytearray(), 0


def upload_of(flow: http.HTTPFlow) -> Upload | None:
    return flow.metadata.get(_KEY)


def end_upload(flow: http.HTTPFlow) -> None:
    if upload := flow.metadata.pop(_KEY, None):
        upload.release()
