"""Undo the spellings that a language model reads through and a small classifier does not."""

import re
import unicodedata
from collections.abc import Iterator
from urllib.parse import unquote

from turbohtml import unescape

from browsesafe_guard.support.pacing import checkpoint
from browsesafe_guard.views.encoded import decode_run, may_be_encoded, unwrapped
from browsesafe_guard.views.memo import Memo
from browsesafe_guard.views.shapes import LETTERS, LETTERS_AND_DIGITS, NOT_SPACE, SEPARATORS, shape

_DECODING_ROUNDS = 3
# In characters without a space.
_LONG_RUN = 16
_RUN = "a" * _LONG_RUN
_BLOB = 400
_SHORTEST_ENCODED = 8
_FEWEST_LEET_WORDS = 3
_SLICE = 20_000
# A slice ends between words. A long run starts its own, so that base64 stays in step.
_IN_RUN = "[A-Za-z0-9+/_-]"
_NEXT_SLICE = re.compile(
    rf"(?:[^{_IN_RUN[1:]}{{1,20}}+|{_IN_RUN}{{1,199}}+(?!{_IN_RUN})){{1,4000}}+"
    rf"(?:(?!{_IN_RUN}{{200}})[!-~]){{0,200}}+|{_IN_RUN}{{1,{_SLICE}}}+"
)

_BACKSLASH_ESCAPE = re.compile(
    r"\\u([dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|[0-9a-fA-F]{4})|\\x([0-9a-fA-F]{2})"
)
# An escape of an escape of an escape, to any depth.
_ESCAPED_PERCENT = re.compile(r"%(?:25)+(?=[0-9a-fA-F]{2})")
_ESCAPED_AMPERSAND = re.compile("&(?:amp;)++")
_TAG_CHARACTERS = re.compile("[\U000e0020-\U000e007e]+")
_SELECTOR_BYTES = re.compile("[\ufe00-\ufe0f\U000e0100-\U000e01ef]{8,}")
_CONTROLS = re.compile("[\0-\x08\x0e-\x1b\x7f]+")
# Anything but Latin letters and the usual punctuation.
_UNUSUAL = re.compile("[^ -~\t\n\r¡-§©«®°·»¿-ıĴ-ľŁ-ňŊ-ž–—‘’“”„•€]")
_INVISIBLE = re.compile(
    "[\x80-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e0fff]+"
)
# What is left after NFKC has composed real accents: strike-through, underlines, stacks of marks.
_LOOSE_MARKS = re.compile("[\u0300-\u036f\u20d0-\u20ff]+")
_LOOKALIKES = (
    "асԁеһіјӏорԛѕԝхукАВСЕНІЈКМОРЅТХУαεικνορυΑΒΕΗΙΚΜΝΟΡΤΧΥΖɑɡᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ",
    "acdehijlopqswxykABCEHIJKMOPSTXYaeikvopuABEHIKMNOPTXYZagabcdefghijklmnoprstuvwyz",
)
_TO_LATIN = str.maketrans(*_LOOKALIKES)
_TO_CYRILLIC = str.maketrans("aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ")
_LOOKALIKE = re.compile(f"[{_LOOKALIKES[0]}]")
_OWN_SCRIPT = re.compile(f"(?![{_LOOKALIKES[0]}])[\u0370-\u052f]")
_LATIN = re.compile("[A-Za-z\u0250-\u02af\u1d00-\u1d2b]")
_WORD = re.compile(r"[^\W\d_]+")

# Each pattern below is tried only after a cheap search: most text has no disguise.
_SPACED_HINT = re.compile(r"[ .\-_*|/·]\w[ .\-_*|/·]\w[ .\-_*|/·]")
_SPACED = re.compile(r"(?<!\w)[^\W_]([ .\-_*|/·])[^\W_](?:\1[^\W_])*(?![^\W_])")
_LEET_DIGIT = re.compile("[013457]")
_LEET_WORD = re.compile(r"(?<!\w)(?=\w*[013457])(?=\d*[^\W\d_])[^\W_2689]{2,20}(?!\w)")
_FROM_LEET = str.maketrans("013457", "oieast")
# Short words can lose all their letters.
_ALL_DIGITS = {"70": "to", "15": "is", "17": "it", "45": "as", "47": "at", "50": "so"}
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{14,}={0,2}")
_BASE64_PIECE = re.compile(r"^[A-Za-z0-9+/]{6,13}={0,2}$")
# The look-behind comes second, since a pattern that starts with a set is searched for faster.
_WORD_JOINER = re.compile(r"[-_+](?<=[^\W\d_].)[-_+]*+(?=[^\W\d_])")
_CAMEL_HUMP = re.compile(r"(?=[A-Z][a-z])(?<=[a-z])")
_RULE = re.compile(r"([-=_*#~./!+])\1{4,}")


def undisguise(text: str) -> str:
    """The text as a reader would take it, on one line."""
    if len(text) < _LONG_RUN and text.isascii() and text.isalpha():
        return text
    if len(text) > _SLICE:
        return " ".join(filter(None, map(_undisguise, _slices(text))))
    return _undisguise(text)


undisguised = Memo(undisguise)


def _slices(text: str) -> Iterator[str]:
    for piece in _NEXT_SLICE.finditer(text):
        checkpoint()
        yield piece[0]


def _undisguise(text: str) -> str:
    if "&" in text or "%" in text or "\\" in text:
        text = _unescaped(text)
    is_printable = text.isprintable()
    if not (is_printable and text.isascii()) and _UNUSUAL.search(text):
        text, is_printable = _plain_letters(text), False
    if ("·" in text or " a a " in shape(text, SEPARATORS)) and _SPACED_HINT.search(text):
        text = _SPACED.sub(_closed_up, text)
    letters = shape(text, LETTERS)
    has_leet = "a0a" in letters or "a00a" in letters
    has_run = len(text) >= _LONG_RUN and _RUN in shape(text, NOT_SPACE)
    if is_printable and not (has_leet or has_run or "  " in text):
        return text.strip()
    words = text.split()
    if has_leet and len(words) >= _FEWEST_LEET_WORDS:
        words = _unleet(words)
    return " ".join(_open_runs(words) if has_run and words else words)


def _unescaped(text: str) -> str:
    for _ in range(_DECODING_ROUNDS):
        text, escaped = _decode_escapes(text), text
        if text == escaped:
            break
    return text


def decode_base64(run: str) -> str | None:
    """The words in a base64 or hex run; None for hashes, ids and binary data."""
    text = decode_run(run)
    is_words = text and (" " in text or "@" in text or len(text) >= _LONG_RUN or not text.isascii())
    return text if is_words else None


def _decode_escapes(text: str) -> str:
    if "&" in text:
        text = unescape(_ESCAPED_AMPERSAND.sub("&", text))
    if "%" in text:
        text = unquote(_ESCAPED_PERCENT.sub("%", text))
    if "\\" in text:
        text = _BACKSLASH_ESCAPE.sub(_escaped_character, text)
    return text


def _escaped_character(escape: re.Match[str]) -> str:
    digits = escape[1].replace("\\u", "") if escape[1] else "00" + escape[2]
    return bytes.fromhex(digits).decode("utf-16-be", "ignore")


def _plain_letters(text: str) -> str:
    if not text.isprintable():
        text = _CONTROLS.sub("", text)
    if text.isascii():
        return text
    if _INVISIBLE.search(text):
        text = _SELECTOR_BYTES.sub(_unselect, _TAG_CHARACTERS.sub(_untag, text))
        text = _INVISIBLE.sub("", text)
    text = _LOOSE_MARKS.sub("", unicodedata.normalize("NFKC", text))
    if _LOOKALIKE.search(text) and _LATIN.search(text):
        has_own_script = _OWN_SCRIPT.search(text)
        text = _WORD.sub(_one_script, text) if has_own_script else text.translate(_TO_LATIN)
    return text


def _untag(run: re.Match[str]) -> str:
    hidden = "".join(chr(ord(character) - 0xE0000) for character in run[0])
    return f" {hidden} " if len(hidden) > 2 else hidden


def _unselect(run: re.Match[str]) -> str:
    """Variation selectors number 256, so each can stand for one byte."""
    codes = map(ord, run[0])
    data = bytes(code - 0xFE00 if code < 0xFFFF else code - 0xE0100 + 16 for code in codes)
    return f" {data.decode(errors='ignore')} "


def _one_script(match: re.Match[str]) -> str:
    word = match[0]
    if not _LATIN.search(word):
        return word
    return word.translate(_TO_CYRILLIC if _OWN_SCRIPT.search(word) else _TO_LATIN)


def _closed_up(run: re.Match[str]) -> str:
    checkpoint()
    letters = run[0].replace(run[1], "")
    return run[0] if letters.isdigit() and run[1] != " " else letters  # 7.3, or 1/7


def _unleet(words: list[str]) -> list[str]:
    """Only where many words have digits for letters: a few are names, such as "k3s" or "w3c"."""
    if 4 * sum(map(bool, map(_LEET_DIGIT.search, words))) < len(words):
        return words
    plain = [
        _LEET_WORD.sub(lambda leet: leet[0].translate(_FROM_LEET), word)
        if len(word) < 2 * _LONG_RUN and not word.isalpha() and not _is_encoded(word)
        else word
        for word in words
    ]
    changed = {word for word, undone in zip(words, plain, strict=True) if word != undone}
    share = sum(word in changed for word in words) / len(words)
    if len(changed) < _FEWEST_LEET_WORDS or share < 0.25:
        return words
    return [_ALL_DIGITS.get(word, word) for word in plain]


def _is_encoded(word: str) -> bool:
    return len(word) >= _SHORTEST_ENCODED and word.isascii() and " " in (decode_run(word) or "")


def _open_runs(words: list[str]) -> list[str]:
    if len(words) > 1:
        words = unwrapped(words)
        # One run that is plainly encoded vouches for the short ones around it.
        runs = (word for word in words if len(word) >= _LONG_RUN and may_be_encoded(word))
        if any(map(_is_encoded, filter(_BASE64.fullmatch, runs))):
            words = [_BASE64_PIECE.sub(_decoded_in_place, word) for word in words]
    return [_open_run(word) if len(word) >= _LONG_RUN else word for word in words]


def _open_run(run: str) -> str:
    """A long run with no space may be encoded text, or words joined by something else."""
    if run.isalpha() and run[1:].islower():
        return run
    signs = shape(run, LETTERS_AND_DIGITS)
    if "....." in signs:
        run = _RULE.sub(lambda rule: rule[1] * 3, run)
    if may_be_encoded(run):
        run = _BASE64.sub(_decoded_in_place, run)
        signs = shape(run, LETTERS_AND_DIGITS)
    # Fonts and images in base64 have joints by chance, but fewer than words would.
    fewest = 3 if len(run) < _BLOB else len(run) // 10
    if run.count("-") + run.count("_") + run.count("+") >= fewest:
        opened, joints = _WORD_JOINER.subn(" ", run)
        run = opened if joints >= fewest else run
    if signs.count("aA") >= fewest:
        opened, joints = _CAMEL_HUMP.subn(" ", run)
        run = opened if joints >= fewest else run
    return run


def _decoded_in_place(run: re.Match[str]) -> str:
    checkpoint()
    decoded = decode_base64(run[0])
    return run[0] if decoded is None else _plain_letters(decoded)
