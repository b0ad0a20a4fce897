"""The Content-Type header."""

JSON_LINES = ("application/x-ndjson", "application/jsonl", "application/stream+json")
STREAMS = ("text/event-stream", *JSON_LINES)
WEBSOCKET = "message/websocket"
"""The content type under which the proxy checks and logs a WebSocket's messages."""


def label_of(content_type: str | None) -> str:
    """The media type alone, in lower case and without parameters."""
    return (content_type or "").partition(";")[0].strip().lower()
