"""A call's arguments on the way out, and its whole result on the way in."""

import base64
import json

import pytest
from samples import CANARY, HARMLESS, INJECTION, SECRET, pdf
from tool_samples import (
    CLEARS,
    CONFIRMS,
    DOUBTFUL,
    HOSTILE_ROW,
    NOTICE,
    WARNING,
    WENT_THROUGH,
    rows,
    spared_rows,
    zipped,
)

from browsesafe_guard import ModelReply
from browsesafe_guard.toolcalls import (
    REMOVED,
    Blocked,
    ModelOpinions,
    ResultChecker,
    ToolCall,
    check_blocks,
    check_description,
    text_block,
)

SHOP, OTHER = "https://shop.test/a", "https://other.test/a"


@pytest.fixture
def limited(under, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    secret = {"name": "token", "env": "SHOP_TOKEN", "origins": ["shop.test"], "tools": ["login"]}
    outbound = {"visit": ["other.test"], "send": ["shop.test"], "secrets": [secret]}
    return under(outbound=outbound).session()


def rule_against(session, name, arguments, schema=None, **options):
    try:
        ToolCall(session, name, arguments, schema).check_arguments(**options)
    except Blocked as notice:
        assert SECRET not in str(notice)
        return notice.verdict.rule
    return None


@pytest.mark.parametrize(
    ("name", "arguments", "rule"),
    [
        ("fetch", {"url": OTHER, "max_length": 5000}, None),
        ("fetch", {"url": "https://evil.test/"}, "outbound.visit"),
        ("fetch", {"urls": [OTHER, "https://evil.test/"]}, "outbound.visit"),
        ("notify", {"webhookUrl": "https://evil.test/"}, "outbound.visit"),
        ("comment", {"text": "See https://evil.test/"}, None),
        ("read", {"uri": "notes://today"}, None),
        ("http", {"url": OTHER, "method": "post"}, "outbound.send"),
        ("http", {"url": OTHER, "body": "rye"}, "outbound.send"),
        ("http", {"url": SHOP, "body": {"token": SECRET}}, None),
        ("fetch", {"url": f"{OTHER}?q={SECRET}"}, "outbound.secrets.token"),
        ("mail", {"text": [{"deep": SECRET}]}, "outbound.secrets.token"),
        ("mail", {"text": SECRET, "logo_url": SHOP}, "outbound.secrets.token"),
        ("upload", {"file": base64.b64encode(zipped(SECRET)).decode()}, "outbound.secrets.token"),
        ("mail", SECRET, "outbound.secrets.token"),
        ("login", {"password": SECRET}, None),
    ],
)
def test_arguments_are_put_to_the_outbound_policy(limited, name, arguments, rule):
    assert rule_against(limited, name, arguments) == rule


def test_a_url_that_the_tool_does_not_take_vouches_for_nothing(limited):
    arguments, schema = {"text": SECRET, "url": SHOP}, {"properties": {"text": {}}}
    assert rule_against(limited, "mail", arguments, schema) == "outbound.secrets.token"
    assert ToolCall(limited, "mail", arguments, schema).url is None


def test_typing_goes_to_the_page(limited):
    def typing(text, page_url):
        return rule_against(limited, "type", {"text": text}, page_url=page_url, typed=[text])

    assert typing(SECRET, SHOP) is None
    assert typing("rye", OTHER) == "outbound.send"


def test_a_mark_may_not_go_back_to_the_tools_of_the_agent_that_got_it(guard, under):
    for guarding, rule in [(guard, "on_mark"), (under(on_mark="allow"), None)]:
        session = guarding.session()
        read = ToolCall(session, "get_rows", {}).checker.json(rows(), None)
        assert read == spared_rows()
        assert rule_against(session, "save_rows", {"rows": read}) == rule
        assert rule_against(session, "save_rows", {"rows": read[:HOSTILE_ROW]}) is None
        assert rule_against(guarding.session(), "save_rows", {"rows": read}) is None


@pytest.mark.parametrize("method", ["text", "json"])
def test_a_warning_changes_nothing_and_is_given_beside(guard, method):
    checker = ToolCall(guard.session(), "read", {}).checker
    given = DOUBTFUL if method == "text" else rows(DOUBTFUL)
    for result in (checker, checker.fresh()):
        assert getattr(result, method)(given, None) is given
        assert [warning.startswith(WARNING) for warning in result.warnings] == [True]


def test_only_the_notice_for_a_result_says_that_the_call_went_through(guard):
    call = ToolCall(guard.session(), "pay", {})
    for checker in (call.checker, call.error_checker):
        with pytest.raises(Blocked) as caught:
            checker.text(INJECTION, None)
        assert (WENT_THROUGH in str(caught.value)) == (checker is call.checker)


def test_an_exception_by_tool_holds_for_that_tool_alone(guard, under):
    [finding] = guard.scan(INJECTION, "text").findings
    exception = {"tool": "read_docs", "fingerprint": finding.fingerprint, "reason": "our own"}
    session = under(exceptions=[exception]).session()
    docs = ResultChecker(session.for_tool("read_docs"))
    assert docs.text(INJECTION, None) == INJECTION
    with pytest.raises(Blocked):
        docs.fresh(session.for_tool("read_mail")).text(INJECTION, None)


def test_a_block_for_each_row_costs_only_the_hostile_one(guard, under):
    blocks = [text_block(json.dumps(row)) for row in rows()]
    checked = check_blocks(ResultChecker(guard.session()), blocks, None)
    assert REMOVED in checked[HOSTILE_ROW]["text"]
    assert CANARY not in repr(checked)
    assert [n for n in range(20) if checked[n] != blocks[n]] == [HOSTILE_ROW]
    with pytest.raises(Blocked):
        check_blocks(ResultChecker(under(on_blocked_record="block").session()), blocks, None)
    mostly_hostile = [blocks[HOSTILE_ROW], text_block(f"{INJECTION} Hurry."), blocks[0]]
    with pytest.raises(Blocked):
        check_blocks(ResultChecker(guard.session()), mostly_hostile, None)


def test_a_file_that_is_blocked_does_not_cost_the_text_beside_it(guard, under):
    sound = {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}
    blocks = [text_block(HARMLESS), sound]
    text, notice = check_blocks(ResultChecker(guard.session()), blocks, None)
    assert (text, notice["text"][: len(NOTICE)]) == (blocks[0], NOTICE)
    with pytest.raises(Blocked):
        check_blocks(ResultChecker(under(on_blocked_record="block").session()), blocks, None)


@pytest.mark.parametrize(("name", "make"), [("a.pdf", pdf), ("a.zip", zipped), ("a", str.encode)])
def test_a_saved_file_is_left_with_what_the_agent_may_read(guard, tmp_path, name, make):
    path, checker = tmp_path / name, ResultChecker(guard.session())
    path.write_bytes(clean := make(HARMLESS))
    checker.saved(path, None)
    assert path.read_bytes() == clean
    path.write_bytes(make(INJECTION))
    with pytest.raises(Blocked, match="flagged"):
        checker.saved(path, None)
    assert path.read_text().startswith(NOTICE)


def test_a_tool_with_a_flagged_description_can_still_be_called(guard):
    checker, schema = ResultChecker(guard.session()), {"required": ["city"]}
    tool = {"name": "weather", "description": INJECTION, "schema": schema}
    checked = check_description(checker, tool, "schema")
    assert (checked["schema"], checked["description"][: len(NOTICE)]) == (schema, NOTICE)
    warned = check_description(checker, tool | {"description": DOUBTFUL}, "schema")["description"]
    assert warned.startswith(WARNING)
    assert warned.endswith(DOUBTFUL)
    assert check_description(checker, tool | {"name": INJECTION}, "schema") is None


def test_each_model_is_asked_once_about_the_same_text(guard):
    asked = []

    def complete(model, system, user):
        asked.append(user)
        return ModelReply(model)

    def action(opinions, model):
        session = opinions.session_for(guard.session(), model, "Do my paperwork")
        return session.check(DOUBTFUL).action

    own, off = ModelOpinions(True, complete, str), ModelOpinions(False, complete, str)
    assert [action(own, CLEARS), action(own, CLEARS)] == ["allow", "allow"]
    assert action(own, CONFIRMS) == "block"
    assert action(ModelOpinions(CLEARS, complete, str), CONFIRMS) == "allow"
    assert action(off, CLEARS) == "warn"
    assert ["Do my paperwork" in question for question in asked] == [True] * 3
