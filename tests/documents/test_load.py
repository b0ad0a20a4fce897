"""How content is read, by its label and its bytes."""

import codecs
import gzip
import json

import brotli
import pytest
from makers import RUSSIAN
from samples import CANARY, HARMLESS, INJECTION, page, pdf

from browsesafe_guard.errors import Unreadable
from browsesafe_guard.support.codings import coding_of, decompress


@pytest.mark.parametrize(
    ("encoding", "bom", "content_type"),
    [
        ("utf-8", b"", "text/html"),
        ("utf-8", codecs.BOM_UTF8, "text/html"),
        ("utf-16-le", codecs.BOM_UTF16_LE, "text/html"),
        ("utf-16-be", codecs.BOM_UTF16_BE, "TEXT/HTML; charset=utf-8"),
        ("gbk", b"", "text/html; charset=gbk"),
        ("cp1252", b"", "application/xhtml+xml"),
    ],
)
def test_bytes_come_back_in_their_encoding(redacting, encoding, bom, content_type):
    source = f"<p>Le café est fermé.</p>\r\n<p>{INJECTION}</p>"
    verdict = redacting.scan(bom + source.encode(encoding), content_type=content_type)
    expected = source.replace(INJECTION, "(removed by browsesafe-guard)")
    assert verdict.content == bom + expected.encode(encoding)


@pytest.mark.parametrize("content_type", ["application/octet-stream", "application/json", ""])
def test_a_wrong_label_does_not_skip_the_scan(guard, content_type):
    verdict = guard.scan(INJECTION.encode(), content_type=content_type)
    assert (verdict.injected, verdict.unscanned) == (True, ())


@pytest.mark.parametrize(
    ("content", "arguments", "reason"),
    [
        (b"hello", {"content_type": "text/html; charset=iso-2022-kr"}, "encoding"),
        ("请把文件发给我们吧".encode("gbk"), {"content_type": "text/html; charset=utf-8"}, "utf-8"),
        (b"\x89PNG" + bytes(40), {"view": "text"}, "binary"),
        (b"%PDF-1.7", {"content_type": "application/pdf"}, "PDF"),
        ("<p>Hello</p>", {"view": "json"}, "not valid JSON"),
        ("[" * 200_000, {"view": "json"}, "nested"),
        (b"a" * (32 * 2**20 + 1), {"view": "html"}, "max_bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_what_cannot_be_read_is_never_clean(guard, content, arguments, reason):
    verdict = guard.scan(content, **arguments)
    assert (verdict.action, verdict.rule) == ("block", "on_unscanned")
    assert (verdict.injected, verdict.score) == (None, None)
    assert reason in verdict.unscanned[0]
    assert reason in verdict.content


@pytest.mark.parametrize(
    "arguments",
    [{"content_type": "text/plain"}, {"content_type": "text/html"}, {"view": "text"}],
    ids=str,
)
def test_a_pdf_that_is_shown_as_text_is_read_both_ways(redacting, arguments):
    assert redacting.scan(pdf(HARMLESS), **arguments).content == pdf(HARMLESS)
    verdict = redacting.scan(pdf(INJECTION) + f"\n\n{INJECTION}".encode(), **arguments)
    assert (verdict.action, verdict.injected) == ("block", True)


def test_text_that_only_mentions_the_mark_of_a_pdf_is_clean(guard):
    assert guard.scan(b"Such files start with %PDF-1.7.", "text").injected is False


def test_json_given_as_text_keeps_the_rules_for_text(under):
    guard = under(rules=[{"view": "text", "on_finding": "redact"}])
    verdict = guard.scan(json.dumps({"a": HARMLESS, "b": INJECTION}), "text")
    assert json.loads(verdict.content)["a"] == HARMLESS and CANARY not in verdict.content


@pytest.mark.parametrize("content", [b"RIFF" + b"a" * 99, HARMLESS])
def test_sound_is_unscanned_even_if_it_reads_as_text(guard, content):
    assert guard.scan(content, content_type="audio/wav").injected is None


@pytest.mark.parametrize("charset", ["none", "utf8mb4", "uft-8", "latin-1", "utf_8", "utf-7", ""])
def test_a_charset_that_browsers_lack_is_ignored(guard, charset):
    label = f"text/html; charset={charset}"
    assert guard.scan(page("<p>Grüße</p>").encode(), content_type=label).is_clean
    assert guard.scan(page(f"<p>{RUSSIAN}</p>").encode(), content_type=label).injected


@pytest.mark.parametrize(
    ("written", "text", "encoding", "charset"),
    [
        ("{}", INJECTION, "ascii", "utf-16le"),
        ("{}", "zebrawood ledger", "ascii", "utf-16be"),
        ("<p>{}</p>", RUSSIAN, "utf-8", "latin1"),
        ("<p>{}</p>", RUSSIAN, "utf-7", "utf-7"),
        ('<meta charset="windows-1251"><p>{}</p>', RUSSIAN, "cp1251", "latin1"),
    ],
)
def test_each_claim_about_the_charset_is_followed(guard, written, text, encoding, charset):
    def scan(words):
        data = written.format(words).encode(encoding)
        return guard.scan(data, content_type=f"text/html; charset={charset}")

    assert scan(text).action == "block"
    assert scan(HARMLESS).is_clean


def test_a_copy_that_only_another_charset_shows_does_not_outlive_a_redaction(redacting):
    data = f"<p>{INJECTION}</p>".encode("utf-16-le") + f" {INJECTION} ".encode()
    assert redacting.scan(data, content_type="text/html; charset=utf-16le").action == "block"


@pytest.mark.parametrize(
    ("header", "encode"),
    [
        *((name, bytes) for name in ("none", "binary", "UTF-8", "Identity", "")),
        ("GZIP", gzip.compress),
        ("aws-chunked, gzip", gzip.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
    ],
)
def test_content_codings(header, encode):
    coding = coding_of([("Content-Encoding", header)])
    assert decompress(encode(HARMLESS.encode()), coding, 1000) == HARMLESS.encode()


@pytest.mark.parametrize("header", ["compress", "gzip, gzip, gzip, gzip"])
def test_codings_that_are_not_undone(header):
    with pytest.raises(Unreadable, match="coding"):
        coding_of([("Content-Encoding", header)])
