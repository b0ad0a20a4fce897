"""The errors that a user can cause, each with a message of one line."""

TIMED_OUT = "the time limit (limits.max_seconds) ran out"


class InputError(ValueError):
    """A policy, bundle, recipe, data set or argument that cannot be used."""


class Unreadable(Exception):
    """Content that cannot be read in full. The message never quotes the content."""


def too_large(max_bytes: int) -> Unreadable:
    return Unreadable(f"larger than {max_bytes} bytes (limits.max_bytes)")
