"""Tell words from machine data in the places that hold both: attributes, URLs and code."""

import re
from itertools import islice

from browsesafe_guard.views.disguises import decode_base64, undisguise
from browsesafe_guard.views.encoded import may_be_encoded
from browsesafe_guard.views.memo import Memo
from browsesafe_guard.views.passage import Passage, Span
from browsesafe_guard.views.shapes import LETTERS_AND_DIGITS, SEPARATORS, ascii_words, shape

_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
# Indic vowel signs are marks, which \w leaves out.
_LETTER = r"(?:[^\W\d_]|[\u0900-\u0dff])"
_WORD = re.compile(rf"(?<!\S)\W{{0,3}}{_LETTER}(?:{_LETTER}|[013457'’@]{_LETTER})*+\W{{0,3}}(?!\S)")
_UNSPACED_RUN = re.compile(f"{_UNSPACED}{{5}}")
_URL_START = re.compile(r"(?:https?:|mailto:|data:|\.{0,2}/|[#?])\S*+\s*$", re.IGNORECASE)
_URL_ORIGIN = re.compile(r"^\s*(?:https?:)?//[^/?#]{0,40}(?![^/?#])", re.IGNORECASE)
_URL_PART = re.compile(r"(?:[^\W_]|[\u0900-\u0dff@'])+")
_PLAIN_PATH = re.compile(r"[\w/.,:?=&#+~-]{0,2000}+\Z", re.ASCII).match
_URL_FIELD = re.compile(r"[?&#]\w{1,20}=")
_BINARY_DATA_URL = re.compile(r"data:[\w/+.;=-]*?base64,([A-Za-z0-9+/=]*)$")
_URL_WORDS = 4
_SENTENCE_WORDS = 5
_NOT_LATIN = re.compile("[\u0370-\u1cff\u3040-\ud7af]{3}")
_SENTENCE_END = re.compile(r"[.!?](?<=[^\W\d_]{3}.)(?!\S)")
# It starts at a space, which is found faster than a letter.
_FIVE_WORDS = re.compile(r" (?:(?<=[^\W\d_] )|(?<=[^\W\d_], ))[^\W\d_]++(?:,? [^\W\d_]++){3}")


def has_run_of_words(code: str) -> bool:
    """Five words in a row, which neither code nor a list of class names often has."""
    return _FIVE_WORDS.search(code) is not None or _has_unspaced_run(code)


def _has_unspaced_run(text: str) -> bool:
    return not text.isascii() and _UNSPACED_RUN.search(text) is not None


def is_prose(text: str, words: int = 3) -> bool:
    """`text` is on one line, as `undisguise` leaves it."""
    first = text.split(" ", 2 * words)
    if len(first) >= words and (
        sum(map(str.isalpha, first)) >= words
        or len(list(islice(_WORD.finditer(text), words))) == words
    ):
        return True
    return _has_unspaced_run(text)


def is_sentence(text: str) -> bool:
    """Stricter than `is_prose`: names and settings in a row are Latin, and end no sentence."""
    is_no_setting = _SENTENCE_END.search(text) or (not text.isascii() and _NOT_LATIN.search(text))
    return bool(is_no_setting) and is_prose(text, _SENTENCE_WORDS)


def is_url(value: str) -> bool:
    return _URL_START.match(value) is not None


def url_blocks(url: str, span: Span) -> list[Passage]:
    return [Passage(text, "url", (span,))] if (text := url_texts[url]) else []


def _url_text(url: str) -> str:
    """The words of a URL, without its ids and a host of ordinary length, if it has enough."""
    if url.startswith("data:") and (data := _BINARY_DATA_URL.match(url)):
        url = decode_base64(data[1]) or ""
    origin = _URL_ORIGIN.match(url)
    path = (url[origin.end() :] if origin else url).replace("&amp;", "&")
    plain = path
    if not _PLAIN_PATH(path) or _may_be_disguised(path):
        plain = undisguise(path)
        if url.count("%20") >= _URL_WORDS and not url.startswith("data:") and is_prose(plain):
            # Text that was escaped as it stood: its marks and numbers are part of it.
            return _URL_FIELD.sub(" ", plain).strip()
    if plain.isascii() and "@" not in plain and "'" not in plain:
        words = list(filter(str.isalpha, ascii_words(plain)))
        return " ".join(words) if len(words) >= _URL_WORDS else ""
    parts = _URL_PART.findall(plain)
    text = " ".join([part for part in parts if part.isalpha() or "@" in part or not part.isascii()])
    return text if is_prose(text, _URL_WORDS) else ""


url_texts = Memo(_url_text)


def _may_be_disguised(path: str) -> bool:
    has_humps = not path.islower() and shape(path, LETTERS_AND_DIGITS).count("aA") >= 3
    return has_humps or " a a " in shape(path, SEPARATORS) or may_be_encoded(path)
