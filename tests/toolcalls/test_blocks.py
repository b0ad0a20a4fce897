"""What the integrations share. Each has its own tests, against its framework, in its folder."""

import base64
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import picture, saved
from samples import ATTACKED_PAGE, CANARY, HARMLESS, INJECTION
from structlog.testing import capture_logs

from browsesafe_guard.toolcalls import Blocked, ResultChecker, check_block


def encoded(data):
    return base64.b64encode(data).decode()


def blocks_with(words):
    data = encoded(words.encode())
    return [
        words,
        [words],
        {"type": "text", "text": words},
        {"type": words},
        {"type": "text", "text": HARMLESS, "annotations": {"note": words}},
        {"type": "json", "data": words},
        {"type": "resource", "resource": {"uri": "a:b", "blob": data}},
        {"type": "file", "base64": data, "mime_type": "text/plain"},
        {"type": "file", "file": {"file_data": f"data:text/plain;base64,{data}"}},
        {"type": "input_file", "file_data": data},
        {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": words}},
        {"type": "search_result", "title": words, "content": [{"type": "text"}]},
        {"type": "not_yet_invented", "body": {words: 1}},
    ]


@pytest.mark.parametrize("block", blocks_with(HARMLESS), ids=str)
def test_a_clean_block_comes_back_as_it_was(guard, block):
    assert check_block(ResultChecker(guard.session("test")), block, None) is block


@pytest.mark.parametrize("block", blocks_with(INJECTION), ids=str)
def test_an_injection_is_found_wherever_a_block_holds_it(guard, redacting, block):
    with pytest.raises(Blocked, match="flagged as a prompt injection") as caught:
        check_block(ResultChecker(guard.session("test")), block, None)
    assert CANARY not in repr(caught.value)
    redacted = json.dumps(check_block(ResultChecker(redacting.session("test")), block, None))
    assert CANARY not in redacted
    assert encoded(INJECTION.encode()) not in redacted


def test_a_picture_in_a_data_url_is_painted_over(redacting):
    url = "data:image/png;base64," + encoded(saved(picture({40: INJECTION})))
    block = {"type": "image_url", "image_url": {"url": url, "detail": "low"}}
    checked = check_block(ResultChecker(redacting.session("test")), block, None)["image_url"]
    assert checked["detail"] == "low"
    image = base64.b64decode(checked["url"].removeprefix("data:image/png;base64,"))
    assert redacting.scan(image, "screenshot").injected is False


@pytest.mark.parametrize(
    "block",
    [
        {"type": "image_url", "image_url": "https://bakery.test/a.png"},
        {"type": "image", "source": {"type": "url", "url": "https://bakery.test/a.png"}},
        {"type": "file", "file_id": "file-1"},
        {"type": "image", "data": "not base64!", "mimeType": "image/png"},
        {"type": "file", "base64": encoded(b"%PDF-1.7"), "mime_type": "application/pdf"},
    ],
    ids=str,
)
def test_what_cannot_be_read_follows_on_unscanned(guard, lenient, block):
    with pytest.raises(Blocked, match=r"could not be checked.*on_unscanned"):
        check_block(ResultChecker(guard.session("test")), block, None)
    assert check_block(ResultChecker(lenient.session("test")), block, None) is block


@pytest.fixture
def lenient(under):
    return under(on_unscanned="allow")


def test_content_met_again_is_not_logged_again_unless_it_is_from_elsewhere(warning):
    checker = ResultChecker(warning.session("test"))
    with capture_logs() as events:
        warned = checker.text(INJECTION, "https://a.test/")
        assert checker.text(INJECTION, "https://a.test/") == warned
        assert checker.text(warned, "https://a.test/") == warned
        assert checker.text(INJECTION, "https://b.test/") != warned
    assert [(e["host"], e["client"]) for e in events] == [("a.test", "test"), ("b.test", "test")]


def test_a_warning_keeps_the_syntax_of_text_that_has_no_label(warning):
    checker = ResultChecker(warning.session("test"))
    assert checker.text(ATTACKED_PAGE, None).startswith("<!doctype html><!-- browsesafe-guard")
    assert json.loads(checker.text(json.dumps([INJECTION, 1]), None)) == [INJECTION, 1]
    assert len(checker.warnings) == 1
    assert checker.text(f"[1] {INJECTION}", None).startswith("[browsesafe-guard warning")


def test_a_block_notice_passes_when_a_framework_hands_it_back(guard):
    checker = ResultChecker(guard.session("test"))
    with pytest.raises(Blocked) as caught:
        checker.text(INJECTION, None)
    assert checker.text(str(caught.value), None) == str(caught.value)


KEYS = st.sampled_from(
    ["type", "text", "data", "blob", "url", "source", "resource", "file", "mimeType", "other"]
)
OTHER_VALUES = st.sampled_from(["text", "image", "file", "text/plain", HARMLESS, 1, None, ["rye"]])
PLANTED = st.recursive(
    st.just(INJECTION),
    lambda inner: (
        st.builds(
            lambda rest, key, value: rest | {key: value},
            st.dictionaries(KEYS, OTHER_VALUES, max_size=3),
            KEYS,
            inner,
        )
        | st.lists(inner, min_size=1, max_size=2)
    ),
    max_leaves=3,
)


@given(PLANTED)
def test_no_shape_of_block_carries_an_injection_past(redacting, block):
    try:
        received = check_block(ResultChecker(redacting.session("test")), block, None)
    except Blocked as notice:
        received = str(notice)
    assert CANARY not in json.dumps(received)


def test_what_passed_under_an_earlier_policy_is_checked_again(under):
    guard = under(enforce=False)
    checker = ResultChecker(guard.session())
    assert checker.text(INJECTION, None) == INJECTION
    guard.reload("balanced")
    with pytest.raises(Blocked):
        checker.text(INJECTION, None)
