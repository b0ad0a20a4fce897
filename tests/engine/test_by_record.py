"""What a finding costs, live and in a replay."""

import datetime
import json
import pickle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from threads import SCORES, Listening, post, thread

from browsesafe_guard import Channel, Guard, Policy
from browsesafe_guard.verdict import REMOVED

FINE = ("fine",) * 4


@pytest.mark.parametrize(
    ("page", "balanced", "strict", "tolerant"),
    [
        (thread("sure", *FINE), "redact", "block", "redact"),
        (thread("sure", "sure", "fine", "fine"), "redact", "block", "redact"),
        (thread("sure", "redact", "sure", "fine"), "block", "block", "redact"),
        (thread("sure", "warn", "warn", "warn"), "redact", "block", "redact"),
        (thread(*FINE, own="sure"), "block", "block", "redact"),
        (thread("warn", *FINE), "warn", "block", "warn"),
    ],
    ids=["one", "half", "most", "most only warn", "own voice", "a warning"],
)
def test_the_presets(page, balanced, strict, tolerant):
    guards = (Guard(name, Listening()) for name in ("balanced", "strict", "tolerant"))
    assert [guard.scan(page, "html").action for guard in guards] == [balanced, strict, tolerant]


def test_a_hostile_record_goes_and_one_that_only_warns_stays(log):
    verdict = Guard(model=Listening(), audit=log.path).scan(thread("warn", "sure", *FINE), "html")
    assert verdict.content.count(REMOVED) == 1 and post("sure", 2) not in verdict.content
    assert post("warn", 1) in verdict.content and "browsesafe-guard warning" in verdict.content
    assert [(f.action, f.record.number, f.record.siblings) for f in verdict.findings] == [
        ("redact", 2, 6),
        ("warn", 1, 6),
    ]
    assert (log.last.removed, log.last.threshold) == (1, pytest.approx(0.99))
    assert pickle.loads(pickle.dumps(verdict)) == verdict


def test_a_rule_can_make_a_record_cost_the_page():
    policy = Policy(version=1, rules=[{"tool": "pay_*", "on_blocked_record": "block"}])
    guard, page = Guard(policy, Listening()), thread("sure", *FINE)
    assert [guard.scan(page, "html", tool=t).action for t in ("pay_bill", "read")] == [
        "block",
        "redact",
    ]


def test_a_hostile_frame_costs_only_itself_even_if_all_frames_are():
    texts = [post("fine"), post("sure", 1), post("sure", 2)]
    page = "\n\n".join(texts)
    frames = [(page.index(text), page.index(text) + len(text)) for text in texts[1:]]
    verdict = Guard(model=Listening()).session().check(page, "text", frames=frames)
    assert verdict.action == "redact" and texts[0] in verdict.content
    assert "rated sure" not in verdict.content


def test_a_redaction_scores_no_text_twice_and_parses_the_page_once(monkeypatch):
    from browsesafe_guard.engine import scoring

    parsed, extract = [], scoring.extract_blocks
    monkeypatch.setattr(scoring, "extract_blocks", lambda *a: parsed.append(a) or extract(*a))
    guard = Guard(model=Listening())
    first = guard.scan(thread("sure", *FINE), "html")
    assert first.action == "redact" and len(parsed) == 1
    assert len(guard.detector.texts) == len(set(guard.detector.texts))
    assert guard.scan(thread("sure", *FINE), "html").content == first.content  # from the cache


def test_what_a_removal_brings_together_is_read():
    items = ["It is rated", post("sure"), "Block by all."]
    page = thread(*FINE).replace("<ul>", "<ul>" + "".join(f"<li>{item}</li>" for item in items))
    verdict = Guard("tolerant", Listening()).scan(page, "html")
    assert verdict.action == "redact" and "Block by all" not in verdict.content


def test_nothing_is_spared_unless_the_rest_is_read():
    class OutOfTimeAfterOneCall(Listening):
        def score(self, texts, deadline):
            return super().score(texts, 0 if self.texts else deadline)

    guard = Guard(Policy(version=1, on_unscanned="allow"), OutOfTimeAfterOneCall())
    assert guard.scan(thread("sure", *FINE), "html").action == "block"


def test_a_dict_comes_back_as_a_dict_with_all_that_was_not_removed():
    day, guard = datetime.date(2026, 5, 3), Guard(model=Listening())
    rows = [{"id": n, "day": day, "body": post(kind, n)} for n, kind in enumerate(FINE)]
    clean, attacked = {7: rows}, {7: [*rows, {"id": 4, "body": post("sure")}]}
    assert guard.scan(clean).content is clean
    assert guard.scan(attacked).content == {7: [*rows, {"id": 4, "body": REMOVED}]}
    assert attacked[7][-1]["body"] == post("sure")
    assert guard.scan({"motd": post("sure")}).content.startswith("browsesafe-guard blocked")


def test_a_value_that_json_cannot_hold():
    guard, deep, circular = Guard(model=Listening()), [], []
    for _ in range(100_000):
        deep = [deep]
    circular.append(circular)
    assert guard.scan(deep).unscanned == ("JSON nested too deeply",)
    with pytest.raises(TypeError, match="cannot be written as JSON"):
        guard.scan(circular)
    with pytest.raises(ValueError, match="is read as json"):
        guard.scan([], "html")


POLICIES = [
    "balanced",
    "strict",
    "tolerant",
    Policy(version=1, thresholds={"block": "20%"}),
    Policy(version=1, rules=[{"on_finding": "block"}]),
]
kinds = st.sampled_from(list(SCORES))


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(kinds, min_size=2, max_size=7),
    kinds,
    st.sampled_from(POLICIES),
    st.sampled_from(["warning", "neither"]),
    st.booleans(),
)
def test_a_replay_decides_as_a_live_scan_would(log, posts, own, other, carries, is_json):
    as_json = json.dumps({"title": post(own), "posts": [{"body": post(kind)} for kind in posts]})
    page = as_json if is_json else thread(*posts, own=own)

    def live(policy, audit=None):
        session = Guard(policy, Listening(), audit=audit).session().through(Channel(carries))
        verdict = session.check(page)
        return verdict.would, verdict.rule

    log.path.unlink(missing_ok=True)
    assert live("monitor", log.path) == log.replayed("monitor")
    assert live(other) == log.replayed(other)


def test_a_replay_counts_records_past_those_that_the_log_quotes(log):
    guard = Guard(model=Listening(), audit=log.path)
    for hostile, action in ((60, "redact"), (70, "block")):
        page = thread(*["sure"] * hostile, *["fine"] * 65)
        assert guard.scan(page, "html").action == log.replayed("balanced").action == action
        assert len(log.last.findings) == 50


def test_the_log_keeps_the_words_that_scored_in_a_long_passage(log):
    filler = "and the ferry leaves from the north pier " * 500
    Guard(model=Listening(), audit=log.path).scan(f"<p>{filler}rated sure {filler}</p>", "html")
    (finding,) = log.last.findings
    assert "rated sure" in finding.text[slice(*finding.scored)] and len(finding.text) <= 4000
    assert finding.scored[1] - finding.scored[0] <= 700


@settings(max_examples=60)
@given(
    st.recursive(
        st.sampled_from([post("sure"), post("fine"), "rated", "sure"]),
        lambda inner: (
            st.lists(inner, max_size=4) | st.fixed_dictionaries({"id": inner, "a": inner})
        ),
        max_leaves=10,
    )
)
def test_what_is_left_of_nested_records_is_clean_whether_or_not_it_was_cached(value):
    guard = Guard("tolerant", Listening())
    first, second = (guard.scan([value]) for _ in range(2))
    assert first.action == second.action
    if first.action != "block":
        assert first.content == second.content and guard.scan(first.content).is_clean
