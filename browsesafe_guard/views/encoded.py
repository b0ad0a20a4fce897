"""Text in base64 or hex."""

import binascii
import codecs
import re
from itertools import groupby

from browsesafe_guard.views.shapes import ALPHANUMERIC, shape

# Encoded text has few of the signs +/-_, which are common in paths and names.
_UNBROKEN = "a" * 12
_HEX_PAIRS = re.compile(r"(?:[0-9a-fA-F]{2})++")
_HEX = re.compile(r"[0-9a-f]{14}")
_URL_SAFE_ALPHABET = bytes.maketrans(b"-_", b"+/")
_WRAPPED_LINE = re.compile(r"(?:[A-Za-z0-9+/_-]{4}){15,19}").fullmatch
_LAST_LINE = re.compile(r"[A-Za-z0-9+/_-]++={0,2}").fullmatch
_FIVE_WORDS = re.compile(rb" [A-Za-z]{2,20}+(?:[,.:]? [A-Za-z]{1,20}+){4}")
_LEGIBLE = re.compile(rb"[^\0-\x08\x0e-\x1f]{20,}")
_NOT_TEXT = re.compile("[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ufffd]")
_SHORTEST_DAMAGED = 20  # bytes
_SAMPLE = 400


def may_be_encoded(run: str) -> bool:
    return _UNBROKEN in shape(run, ALPHANUMERIC) and not (run.islower() and not _HEX.search(run))


def unwrapped(words: list[str]) -> list[str]:
    """Mail and many APIs wrap base64 in lines, which cut words and letters in two."""
    if max(map(len, words)) < 60:
        return words
    joined: list[str] = []
    goes_on = False
    for is_line, group in groupby(words, lambda word: len(word) >= 60 and _is_line(word)):
        run = list(group)
        run = ["".join(run)] if is_line else run
        if goes_on and _LAST_LINE(run[0]) and len(run[0]) % 4 == 0:
            joined[-1] += run.pop(0)
        joined += run
        goes_on = is_line
    return joined


def _is_line(word: str) -> bool:
    return bool(_WRAPPED_LINE(word)) and not word.islower()


def decode_run(run: str) -> str | None:
    """Any text that the run encodes, on one line."""
    try:
        if _HEX_PAIRS.fullmatch(run):
            data = bytes.fromhex(run)
        else:
            whole = run[:-1] if len(run) % 4 == 1 and run[-1] != "=" else run  # it was cut short
            data = binascii.a2b_base64(whole.encode().translate(_URL_SAFE_ALPHABET) + b"==")
    except ValueError:
        return None
    is_wide = len(data) >= _SHORTEST_DAMAGED and data[:2] in (codecs.BOM_LE, codecs.BOM_BE)
    text = data.decode("utf-16" if is_wide else "utf-8", "replace")
    if _NOT_TEXT.search(text):
        text = _amid_other_bytes(data, text) if len(data) >= _SHORTEST_DAMAGED else ""
    return " ".join(text.split()) or None


def _amid_other_bytes(data: bytes, text: str) -> str:
    """A reader is not stopped by a few stray bytes, a legacy charset, or binary padding."""
    sample = text[:_SAMPLE]
    most = len(sample) // 8
    if sample.count("\ufffd") > most or len(_NOT_TEXT.findall(sample)) > most:
        if not _FIVE_WORDS.search(data):
            return ""
        data = b" ".join(filter(_FIVE_WORDS.search, _LEGIBLE.findall(data)))
        text = data.decode(errors="replace")
    if text.replace("\ufffd", "").isascii():
        text = data.decode("cp1252", "ignore")
    return _NOT_TEXT.sub("", text)
