"""Undo a content coding, within a limit. mitmproxy's own decoders have none."""

import re
import zlib
from collections.abc import Sequence
from typing import Any

import brotli
import zstandard

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.pacing import checkpoint

# Input goes in by slices this long, each of which can grow to a few tens of megabytes at most.
_SLICES = {"gzip": 16_384, "x-gzip": 16_384, "deflate": 16_384, "br": 32, "zstd": 512}
# Some client can undo these. Other names, such as `none` or `UTF-8`, mean nothing to any.
_NOT_UNDONE = re.compile(
    r"(?:x-)?(?:compress|bzip2|xz|lzma|lz4|snappy(?:-framed)?|dc[bz]|sdch|aes(?:128)?gcm|exi)"
)
_MOST_CODINGS = 3
_DAMAGED = "the content coding is damaged"


def _names(value: str) -> list[str]:
    names = (name.partition(";")[0].strip().lower() for name in value.split(","))
    return [name for name in names if name not in ("", "identity")]


def only_known(accept_encoding: str) -> str:
    """An Accept-Encoding header, without the codings that cannot be undone here."""
    offered = accept_encoding.split(",")
    known = [offer for offer in offered if set(_names(offer)) <= _SLICES.keys()]
    return ",".join(known).strip() or "identity"


def coding_of(headers: Sequence[tuple[str, str]]) -> str | None:
    """The codings to undo. As in Chromium, several may be stacked, and an odd name is ignored."""
    names, transfer = (
        _names(",".join(value for name, value in headers if name.lower() == wanted))
        for wanted in ("content-encoding", "transfer-encoding")
    )
    codings = [name for name in names if name in _SLICES]
    if transfer not in ([], ["chunked"]) or len(codings) > _MOST_CODINGS:
        raise Unreadable("stacked content codings")
    if any(map(_NOT_UNDONE.fullmatch, names)):
        raise Unreadable("an unknown content coding")
    return ", ".join(codings) or None


def decompress(data: bytes, coding: str | None, limit: int) -> bytes:
    decoder = Decoder(coding)
    plain = decoder.feed(data, limit)
    decoder.finish()
    return plain


class Decoder:
    """Undoes what `coding_of` gave, piece by piece."""

    def __init__(self, coding: str | None) -> None:
        self._layers = [_Layer(name) for name in reversed(_names(coding or ""))]

    def feed(self, data: bytes, limit: int) -> bytes:
        """Raises Unreadable if it gives more than `limit` bytes."""
        for layer in self._layers:
            data = layer.feed(data, limit)
        return data

    def finish(self) -> None:
        for layer in self._layers:
            layer.finish()


class _Layer:
    def __init__(self, coding: str) -> None:
        self._coding = coding
        self._member: Any = None

    def feed(self, data: bytes, limit: int) -> bytes:
        output, step = bytearray(), _SLICES[self._coding]
        for start in range(0, len(data), step):
            rest = data[start : start + step]
            while rest:
                checkpoint()
                try:
                    plain, rest = self._decode(rest)
                except (zlib.error, brotli.error, zstandard.ZstdError):
                    raise Unreadable(_DAMAGED) from None
                output += plain
                if len(output) > limit:
                    raise Unreadable(f"it decompresses to over {limit} bytes (limits.max_bytes)")
        return bytes(output)

    def finish(self) -> None:
        """A client's decoder may get more out of a cut stream than this one did."""
        member = self._member
        if member is not None and not (
            member.is_finished() if self._coding == "br" else member.eof
        ):
            raise Unreadable(_DAMAGED)

    def _decode(self, data: bytes) -> tuple[bytes, bytes]:
        """The output, and the input that belongs to the next member."""
        if self._coding == "br":
            self._member = self._member or brotli.Decompressor()
            return self._member.process(data), b""
        if self._member is None or self._member.eof:
            self._member = self._new_member(data[0])
        return self._member.decompress(data), self._member.unused_data

    def _new_member(self, first_byte: int) -> Any:
        if self._coding == "zstd":
            return zstandard.ZstdDecompressor(max_window_size=1 << 25).decompressobj()
        if self._coding == "deflate":  # servers send it with and without zlib's wrapper
            return zlib.decompressobj(zlib.MAX_WBITS * (1 if first_byte & 0x0F == 8 else -1))
        return zlib.decompressobj(zlib.MAX_WBITS | 16)
