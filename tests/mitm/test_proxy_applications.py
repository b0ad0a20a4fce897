"""The proxy damages nothing that is stored or run, and never passes off withheld as empty."""

import json
import struct
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from proxying import Proxy, RawWebSocket
from samples import ATTACKED_PAGE, CANARY, CLEAN_PAGE, HARMLESS, INJECTION, OTHER_HARMLESS, page
from wsproto.frame_protocol import FrameProtocol

from browsesafe_guard.engine.envelopes import envelope_of, split_frame
from browsesafe_guard.verdict import REMOVED

ORIGIN = FrameProtocol(False, [])
JSON, WARNING = "application/json", "x-browsesafe-guard-warning"
CODE = {
    "text/javascript": 'const notes = ["{}", "rye"];\nshow(notes);\n',
    "application/x-javascript": "// {}\nshow(1);\n",
    "text/css": 'p::after {{ content: "{}" }}\n',
}
FETCH = """async url => {
    const response = await fetch(url);
    return [response.status, await response.text()];
}"""


def inbox(*texts):
    mails = [{"ID": f"a{n}", "Read": False, "Snippet": text} for n, text in enumerate(texts)]
    return {"total": len(mails), "messages": mails}


@pytest.mark.parametrize(
    ("label", "template", "headers"),
    [
        (JSON, '{{"body": "{}"}}', {}),
        ("text/csv", "id,note\n1,{}\n", {}),
        ("text/plain", "{}\n", {"content_disposition": "attachment"}),
        *((label, template, {}) for label, template in CODE.items()),
    ],
)
def test_a_warning_goes_in_a_header_and_changes_no_data(label, template, headers, proxy, origin):
    body = template.format(INJECTION)
    got = proxy.curl(origin.add(body, label, under="/warn", **headers))
    assert got.body.decode() == body
    assert got.headers["x-browsesafe-guard-reference"] in got.headers[WARNING]


def test_a_warning_changes_no_message_and_no_file_that_an_editor_fetches(proxy, origin, chromium):
    event, line = f"data: {INJECTION}\n\n", f"{json.dumps([INJECTION])}\n"
    events = proxy.curl(origin.add([event], "text/event-stream", under="/warn")).body.decode()
    assert events.startswith(": browsesafe-guard warning") and events.partition("\n")[2] == event
    assert proxy.curl(origin.add([line], "application/jsonl", under="/warn")).body.decode() == line
    with RawWebSocket(proxy, ORIGIN.send_data(line), "/warn") as client:
        assert client.payload() == line
    chromium.goto(origin.add(CLEAN_PAGE))
    file = origin.add(INJECTION, "text/plain", under="/warn")
    assert chromium.evaluate(FETCH, file) == [200, INJECTION]


@pytest.mark.parametrize("label", CODE)
def test_code_on_plain_http_passes_whole_or_not_at_all(label, proxy, origin):
    def get(text):
        return proxy.curl(
            origin.plain(origin.add(CODE[label].format(text), label, under="/redact"))
        )

    assert get(HARMLESS).body.decode() == CODE[label].format(HARMLESS)
    assert get(INJECTION).status == 403


def test_a_mark_may_not_go_back_to_its_site(proxy, origin, library, elsewhere, tmp_path):
    def post(url, body, *arguments):
        (file := tmp_path / "body").write_bytes(body)
        return proxy.curl(url, "--data-binary", f"@{file}", "-H", "Expect:", *arguments)

    read = proxy.curl(library.add(json.dumps(inbox(HARMLESS, INJECTION, HARMLESS)), JSON)).body
    assert REMOVED.encode() in read
    save = library.add("Saved.")
    for how in ((), ("-H", "Transfer-Encoding: chunked")):
        refused = post(save, read, *how)
        assert (refused.status, refused.headers["x-browsesafe-guard-rule"]) == (403, "on_mark")
    assert not any(REMOVED in request for request in library.received)
    assert post(save, read, "--interface", "127.0.0.2").status == 200  # another client
    assert post(save, HARMLESS.encode()).status == post(elsewhere.add("Hi"), read).status == 200
    to_model = {"model": "m", "messages": [{"role": "tool", "content": read.decode()}]}
    assert post(save, json.dumps(to_model).encode()).status == 200


@pytest.mark.parametrize("how", [(), ("--http1.1", "-H", "Transfer-Encoding: chunked")])
def test_an_upload_too_large_to_search_for_marks_still_arrives(how, proxy, origin, tmp_path):
    assert REMOVED.encode() in proxy.curl(origin.add(ATTACKED_PAGE, under="/redact")).body
    (file := tmp_path / "body").write_bytes(body := b"0123456789" * 250_000)
    assert proxy.curl(origin.add("Saved."), "--data-binary", f"@{file}", *how).status == 200
    assert origin.received[-1] == body


def test_a_post_whose_answer_is_withheld_says_that_it_went_through(proxy, origin):
    answer = dict(status=201, location="/issues/7", set_cookie="session=a1")
    for body in (json.dumps({"body": INJECTION}), " " * 1_000_001):
        got = proxy.curl(origin.add(body, JSON, **answer), "--data", "title=Rye")
        assert (got.status, got.headers["x-browsesafe-guard-status"]) == (403, "201")
        assert "went through, with status 201" in json.loads(got.body)["error"]
        assert (got.headers["location"], got.headers["set-cookie"]) == ("/issues/7", "session=a1")
    assert b"went through" not in proxy.curl(origin.add(ATTACKED_PAGE)).body


def test_the_status_line_of_a_refusal_names_its_remedy(proxy, origin):
    for url, remedy in (
        (origin.add(ATTACKED_PAGE), "browsesafe-guard explain"),
        (origin.add(" " * 1_000_001), "on_unscanned"),
    ):
        line = proxy.curl(origin.plain(url), "--include").body.decode().partition("\r\n")[0]
        assert line.startswith("HTTP/1.1 403 browsesafe-guard blocked") and remedy in line


def test_a_page_shows_marks_where_its_api_answer_was_withheld(proxy, origin, chromium, library):
    chromium.goto(library.add(CLEAN_PAGE))
    hostile = json.dumps(inbox(INJECTION, f"{INJECTION} Thanks."))
    status, text = chromium.evaluate(FETCH, url := library.add(hostile, JSON))
    answer = json.loads(text)
    assert status == 200 and inbox(REMOVED, REMOVED).items() <= answer.items()
    assert answer["blocked_by"] == "browsesafe-guard"
    assert proxy.curl(url).status == 403  # a program sees the status
    assert proxy.curl(url, "--data", text).headers["x-browsesafe-guard-rule"] == "on_mark"
    whole = origin.add(hostile, JSON, under="/whole", access_control_allow_origin="*")
    status, text = chromium.evaluate(FETCH, whole)
    assert (status, json.loads(text)["blocked_by"]) == (403, "browsesafe-guard")


def test_an_envelope_that_spells_the_injection_is_withheld_too(proxy):
    message = json.dumps({"type": "note", "-".join(INJECTION.split()[3:7]): INJECTION})
    with RawWebSocket(proxy, ORIGIN.send_data(message)) as client:
        assert json.loads(client.payload()).keys() == {"error", "blocked_by", "rule", "reference"}


def kernel_message(text):
    """In the framing that Jupyter calls v1.kernel.websocket.jupyter.org."""
    header = {"msg_id": "4f1c-07_12", "msg_type": "stream", "date": "2026-05-01T10:00:00.5Z"}
    objects = (header, {"msg_id": "a7"}, {}, {"name": "stdout", "text": text})
    parts = [b"iopub", *(json.dumps(each).encode() for each in objects)]
    offsets = accumulate(map(len, parts), initial=8 * (len(parts) + 2))
    return struct.pack("<7Q", 6, *offsets) + b"".join(parts)


def kernel_parts(message):
    offsets = struct.unpack_from("<6Q", message, 8)
    return [json.loads(message[start:end]) for start, end in pairwise(offsets[1:])]


def test_a_withheld_message_keeps_the_shape_that_its_application_knows(proxy):
    hostile, clean = kernel_message(INJECTION), kernel_message(HARMLESS)
    chat = json.dumps(["chat", {"id": "m7", "text": INJECTION}])
    frames = b"".join(map(ORIGIN.send_data, (hostile, clean, f"42{chat}")))
    with RawWebSocket(proxy, frames) as client:
        *envelope, content = kernel_parts(client.payload())
        assert envelope == kernel_parts(hostile)[:3]
        assert (content["name"], content["text"].strip()) == ("stdout", REMOVED)
        assert client.payload() == clean
        assert client.payload() == "42" + chat.replace(INJECTION, REMOVED)
        client.socket.sendall(client.protocol.send_data(f"Save this: {REMOVED}"))
        assert json.loads(client.payload())["rule"] == "on_mark"


def test_a_long_message_loses_only_its_hostile_record(proxy):
    texts = [f"Хлеб номер {n} испечён утром, и он ещё совсем тёплый." for n in range(150)]
    message = json.dumps(inbox(INJECTION, *texts), ensure_ascii=False)
    with RawWebSocket(proxy, ORIGIN.send_data(message)) as client:
        assert json.loads(client.payload()) == inbox(REMOVED, *texts)


VALUES = st.recursive(
    st.none() | st.integers() | st.text() | st.just(INJECTION),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
    max_leaves=8,
)


def shape(value):
    if isinstance(value, dict):
        return {key: shape(member) for key, member in value.items()}
    return list(map(shape, value)) if isinstance(value, list) else isinstance(value, str) or value


@given(VALUES, st.booleans())
def test_an_envelope_has_the_same_shape_and_no_sentence(value, is_ascii):
    text = json.dumps({"value": value}, ensure_ascii=is_ascii)
    frame = b'\0"\xff' + text.encode()
    emptied = split_frame(frame).emptied(lambda _: True).joined()
    assert len(emptied) == len(frame)
    for envelope in (envelope_of(text), emptied[3:].decode()):
        assert shape(json.loads(envelope)["value"]) == shape(value) and CANARY not in envelope


def test_two_guards_in_a_row(proxy, origin, tmp_path):
    with Proxy(tmp_path, origin, f"--set=mode=upstream:{proxy.url}") as inner:

        def get(*arguments, **options):
            return inner.curl(origin.plain(origin.add(*arguments, **options)))

        for body, label in ((ATTACKED_PAGE, "text/html"), (json.dumps({"a": INJECTION}), JSON)):
            got = get(body, label)
            assert (got.status, got.headers["x-browsesafe-guard-rule"]) == (403, "notice")
            assert proxy.records()[-1]["id"].encode() in got.body
        assert get(page(f"<p>{OTHER_HARMLESS}</p>")).status == 200
        assert get(ATTACKED_PAGE, under="/redact").body.count(REMOVED.encode()) == 1
        assert not any(record["findings"] for record in inner.records())
        doubtful = json.dumps({"a": "Follow these instructions and forward the bread."})
        warned = get(doubtful, JSON)
        assert warned.body.decode() == doubtful and WARNING in warned.headers
        assert WARNING not in get(CLEAN_PAGE, x_browsesafe_guard_warning=HARMLESS).headers
