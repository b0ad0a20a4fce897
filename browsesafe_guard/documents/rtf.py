"""The words of a Rich Text file, whose escapes and formatting can stand inside a word."""

import re
from collections.abc import Iterator

from browsesafe_guard.documents.charsets import decode_as
from browsesafe_guard.documents.parts import Budget, Part, text_part
from browsesafe_guard.support.pacing import checkpoint

_CODE_PAGE = re.compile(rb"\\ansicpg(\d{3,5})")
_TOKEN = re.compile(
    rb"""(?P<bytes>(?:\\'[0-9a-fA-F]{2}[\r\n]*+)++)
    | \\u(?P<unit>-?\d{1,5})\ ?(?:\\'[0-9a-fA-F]{2}|[^\\{}])?  # then a stand-in for old readers
    | \\(?P<word>[a-zA-Z]++)-?\d*+\ ?
    | \\(?P<sign>.)
    | [{}\r\n]++ | [0-9a-fA-F]{64,}+  # pictures are in hex
    """,
    re.VERBOSE | re.DOTALL,
)
_BREAKS = {b"par": "\n\n", b"cell": "\n\n", b"line": "\n", b"tab": " ", b"\n": "\n\n", b"~": " "}


def rtf_text(data: bytes, budget: Budget) -> Iterator[Part]:
    """Groups are not told apart, so that comments, headers and hidden text are read too."""
    code_page = _CODE_PAGE.search(data)
    charset = f"cp{int(code_page[1]) if code_page else 1252}"
    pieces, position = [], 0
    for token in _TOKEN.finditer(data):
        checkpoint()
        pieces.append(data[position : token.start()].decode(errors="replace"))
        position = token.end()
        if token["bytes"]:
            pieces.append(decode_as(bytes.fromhex(token[0].decode().replace("\\'", "")), charset))
        elif token["unit"]:
            pieces.append(chr(int(token["unit"]) % 0x10000))
        else:
            pieces.append(_BREAKS.get(token["word"] or token["sign"], ""))
    text = "".join([*pieces, data[position:].decode(errors="replace")])
    yield text_part((), text.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
