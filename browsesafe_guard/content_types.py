"""The Content-Type header."""


def label_of(content_type: str | None) -> str:
    """The media type alone, in lower case and without parameters."""
    return (content_type or "").partition(";")[0].strip().lower()
