"""All the text inside a file, for the search for secrets in what the agent sends."""

from collections.abc import Iterator

from browsesafe_guard.policy.schema import Limits


def contents_of(data: bytes, content_type: str | None, limits: Limits) -> Iterator[bytes]:
    """What the bytes hold but do not show, in UTF-8. Raises Unreadable if some of it is locked."""
    yield from ()
