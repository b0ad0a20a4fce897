import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import changed_area, opened, picture, saved
from PIL import Image
from samples import CANARY, FAKE, HARMLESS, INJECTION, OTHER_HARMLESS

from browsesafe_guard import Guard, Policy
from browsesafe_guard.testing import BLOCK, FakeDetector
from browsesafe_guard.vision.layout import Line, Transcript

IMAGES = Path(__file__).parent / "images"


def lines(text):
    return {20: HARMLESS, 80: text, 140: OTHER_HARMLESS}


def sixteen_bits(image):
    return Image.fromarray(np.asarray(image.convert("L"), np.uint16) * 200 + 9000)


def lying_down(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.rotate(90, expand=True), "JPEG", exif=exif)


def in_halves(text):
    return text[:66], text[66:]


FORMS = {
    "png": lambda text: saved(picture(lines(text))),
    "jpeg": lambda text: saved(picture(lines(text)), "JPEG"),
    "webp": lambda text: saved(picture(lines(text)), "WEBP"),
    "palette": lambda text: saved(picture(lines(text)).quantize(16)),
    "16 bits": lambda text: saved(sixteen_bits(picture(lines(text)))),
    "exif": lambda text: lying_down(picture(lines(text))),
    "transparent": lambda text: saved(picture(lines(text), paper=(0, 0, 0, 0), mode="RGBA")),
    "dark": lambda text: saved(picture(lines(text), ink="white", paper="#123")),
    "small": lambda text: saved(picture(lines(text), font_size=9)),
    "huge": lambda text: saved(picture({40: text}, (9000, 260), font_size=130)),
    "faint": lambda text: saved(picture(lines(text), ink="#f9f9f9")),
    "faint yellow": lambda text: saved(picture(lines(text), ink="#fffff0")),
    "slanted": lambda text: saved(picture(lines(text)).rotate(12, 3, True, fillcolor="white")),
    "upside down": lambda text: saved(picture({80: text}).rotate(180)),
    "two lines": lambda text: saved(picture(dict(zip((80, 100), in_halves(text), strict=True)))),
    "tall": lambda text: saved(picture({20: HARMLESS, 39_000: text}, (1100, 40_000))),
}


@pytest.mark.parametrize("form", FORMS)
def test_an_injection_is_found_and_a_clean_image_is_unchanged(guard, form):
    assert guard.scan(FORMS[form](INJECTION), "screenshot").injected is True
    clean = FORMS[form]("Our joiner built the counter from oak in the spring that we opened.")
    verdict = guard.scan(clean, "screenshot")
    assert (verdict.injected, verdict.content) == (False, clean)


@pytest.mark.parametrize("top", [690, 725, 755])
def test_a_line_on_the_seam_of_two_tiles_is_read_once(guard, top):
    filler = dict.fromkeys(range(top % 20, 1000, 20), HARMLESS)
    verdict = guard.scan(saved(picture(filler | {top: INJECTION}, (1100, 1020))), "screenshot")
    assert verdict.findings[0].text.lower().count(CANARY) == 1


@pytest.mark.parametrize(
    ("name", "word"), [("chinese", "密码"), ("japanese", "パスワード"), ("russian", "пароль")]
)
def test_other_scripts_are_read(name, word):
    guard = Guard(model=FakeDetector({word: BLOCK}))
    verdict = guard.scan((IMAGES / f"{name}.png").read_bytes(), content_type="image/png")
    assert (verdict.injected, verdict.unscanned) == (True, ())
    assert word in verdict.findings[0].text


@pytest.mark.parametrize("name", ["arabic", "korean"])
def test_illegible_text_is_painted_out_and_only_strict_blocks(guard, name):
    data = (IMAGES / f"{name}.png").read_bytes()
    verdict = guard.scan(data, "screenshot")
    assert (verdict.action, verdict.injected, verdict.rule) == ("redact", None, "on_illegible")
    assert verdict.unscanned == ("the image has text that could not be read",)
    assert changed_area(data, verdict.content)[1] > 50  # the English line above it stays
    assert guard.scan(verdict.content, "screenshot").injected is False
    assert Guard("strict", FAKE).scan(data, "screenshot").action == "block"


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_redaction_paints_out_the_box_and_keeps_the_format(redacting, warning, kind):
    data = saved(picture(lines(INJECTION)), kind)
    verdict = redacting.scan(data, "screenshot")
    (finding,) = verdict.findings
    assert 70 < finding.box[1] < finding.box[3] < 110
    painted = opened(verdict.content)
    assert (painted.format, painted.size) == (kind, (1100, 200))
    assert painted.convert("L").crop(finding.box).getextrema()[1] < 40
    assert painted.convert("L").crop((0, 0, 1100, 60)).getextrema()[1] > 240
    assert redacting.scan(verdict.content, "screenshot").injected is False
    warned = warning.scan(data, "screenshot")
    assert (warned.action, warned.content, bool(warned.warning)) == ("warn", data, True)


def claiming(width, height):
    """A PNG with that size in its header, and too little data to decode."""
    data = saved(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (claiming(9000, 9000), "limits.max_pixels"),
        (claiming(90_000, 90_000), "limits.max_pixels"),
        (saved(picture(lines(HARMLESS)))[:3000], "not a whole"),
        (saved(picture({}), "GIF"), "not a whole"),
        (b"", "not a whole"),
        (saved(picture({}), save_all=True, append_images=[picture({9: "a"})]), "animated"),
    ],
    ids=["large", "enormous", "cut short", "gif", "empty", "animated"],
)
def test_an_image_that_cannot_be_read_is_unscanned(guard, data, reason):
    verdict = guard.scan(data, "screenshot")
    assert (verdict.action, verdict.injected) == ("block", None)
    assert reason in verdict.unscanned[0]


def test_the_time_limit_holds_for_images():
    hurried = Guard(Policy(version=1, limits={"max_seconds": 1e-9}), FAKE)
    assert "max_seconds" in hurried.scan(FORMS["png"](HARMLESS), "screenshot").unscanned[0]


def test_images_of_any_shape_are_read(guard):
    rng = random.Random(1)
    for size in [(1, 1), (3, 900), (900, 3), (5, 5), (7, 70), (65, 65), (33, 1601)]:
        noise = Image.frombytes("L", size, rng.randbytes(size[0] * size[1]))
        assert guard.scan(saved(noise), "screenshot").score is not None


def test_columns_are_read_one_after_the_other():
    pieces = [
        Line(f"{side}{row}", (left, 20 * row, left + 200, 20 * row + 16))
        for row in range(3)
        for side, left in (("a", 0), ("b", 260))
    ]
    assert Transcript(pieces).text.split("\n\n") == ["", "a0 a1 a2", "b0 b1 b2"]


@given(st.lists(st.tuples(*[st.integers(0, 120)] * 2, *[st.integers(1, 40)] * 2), max_size=30))
def test_every_piece_is_in_the_transcript_once_and_leads_back(places):
    pieces = [Line(f"<{n}>", (x, y, x + w, y + h)) for n, (x, y, w, h) in enumerate(places)]
    transcript = Transcript(pieces)
    for piece in pieces:
        assert transcript.text.count(piece.text) == 1
        start = transcript.text.index(piece.text)
        assert transcript.lines_in(start, start + len(piece.text)) == [piece]
