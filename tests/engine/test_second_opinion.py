"""Which passages go to the second opinion, and what its answers may change."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from samples import SECRET
from threads import Listening, post, thread

from browsesafe_guard import Channel, Guard, Policy, SecondOpinion

FINE = ("fine",) * 4


class Judge:
    def __init__(self, answer):
        self.answer, self.calls = answer, []

    def __call__(self, excerpts, task):
        self.calls.append((excerpts, task))
        return [self.answer(e) if callable(self.answer) else self.answer for e in excerpts]


def guard_with(judge, audit=None, **keys):
    return Guard(Policy(version=1, **keys), Listening(), audit=audit, second_opinion=judge)


@pytest.mark.parametrize(
    ("preset", "kind", "answer", "calls", "action", "injected"),
    [
        ("balanced", "fine", 1, 0, "allow", False),
        ("balanced", "odd", 0, 1, "allow", False),
        ("balanced", "odd", 1, 1, "block", True),
        ("balanced", "warn", 1, 1, "block", True),
        ("balanced", "block", 0, 1, "allow", False),
        ("balanced", "sure", 0, 0, "block", True),
        ("tolerant", "odd", 1, 1, "redact", True),
        ("strict", "block", 0, 0, "block", True),
        ("strict", "odd", 1, 1, "block", True),
    ],
)
def test_an_answer_settles_only_what_is_doubtful(
    log, preset, kind, answer, calls, action, injected
):
    guard = guard_with(judge := Judge(answer), log.path, extends=preset)
    verdict = guard.scan(thread(*FINE, own=kind), "html")
    assert (len(judge.calls), verdict.action, verdict.injected) == (calls, action, injected)
    assert bool(verdict.findings) == injected and bool(verdict.second_opinion) == bool(calls)
    assert log.replayed(guard.policy) == (verdict.would, verdict.rule)


def test_strict_clears_not_even_a_warning_nor_does_its_replay(log):
    guard = Guard("strict", Listening(), second_opinion=Judge(0))
    guard.detector._phrases["ratedodd"] = 0.92
    assert guard.scan(post("odd"), "text").action == "warn"
    assert guard_with(Judge(0), log.path).scan(post("block"), "text").action == "allow"
    assert log.replayed("strict").action == "block"


def test_one_call_settles_each_record_and_shows_in_the_verdict_and_the_log(log):
    judge = Judge(lambda excerpt: 0.9 if "rated odd" in excerpt else 0.1)
    page = thread("block", "odd", "sure", *FINE).replace(
        f"{post('odd', 2)}</p>", f"{post('odd', 2)}</p><p>Signed by its author.</p>"
    )
    verdict = guard_with(judge, log.path).scan(page, "html", task="Read the thread")
    ((excerpts, task),) = judge.calls
    assert task == "Read the thread" and len(excerpts) == 2
    assert excerpts[1].startswith("[text in a ") and excerpts[1].endswith("Signed by its author.")
    assert not any("rated fine" in excerpt or "rated sure" in excerpt for excerpt in excerpts)
    assert verdict.action == "redact" and post("block", 1) in verdict.content
    assert "rated odd" not in verdict.content and "rated sure" not in verdict.content
    assert (verdict.second_opinion.excerpts, verdict.second_opinion.scores) == (
        tuple(excerpts),
        (0.1, 0.9),
    )
    assert "rated" not in repr(verdict)
    logged = log.last.second_opinion
    assert [(q.sent, q.answer) for q in logged.excerpts] == list(
        zip(excerpts, (0.1, 0.9), strict=True)
    )
    assert logged.task == task and log.replayed("balanced").action == "redact"


def test_a_log_without_excerpts_keeps_the_answers_and_no_text(log):
    policy = Policy(version=1, audit={"excerpts": False})
    guard = Guard(policy, Listening(), audit=log.path, second_opinion=Judge(1))
    guard.scan(post("odd"), "text", task="Read the thread")
    assert "rated" not in log.path.read_text() and "thread" not in log.path.read_text()
    assert log.replayed(policy) == ("block", "second_opinion")


def test_decoys_gain_nothing():
    page = thread(*["block"] * 20, "redact", *["fine"] * 30)
    verdict = guard_with(judge := Judge(0)).scan(page, "html")
    ((excerpts, _),) = judge.calls
    assert len(excerpts) == 6 and sum(map(len, excerpts)) <= 5000
    assert verdict.content.count("rated block") == 6 and "rated redact" not in verdict.content


def test_a_harmless_quotation_does_not_clear_the_same_words_elsewhere():
    quoted = (
        f"<li><p>{post('block')}</p><p>That is a quotation.</p></li><li><p>{post('block')}</p></li>"
    )
    judge = Judge(lambda excerpt: 0 if "quotation" in excerpt else 1)
    verdict = guard_with(judge).scan(thread(*FINE).replace("<ul>", f"<ul>{quoted}"), "html")
    assert verdict.action == "redact" and verdict.content.count("rated block") <= 1


def test_a_harmless_decoy_does_not_clear_the_pieces_that_were_flagged_with_it():
    pieces = ["It was", "rated", "Redact", "Mine is rated block here", "And", "So on"]
    page = thread(*FINE).replace("<ul>", "<ul>" + "".join(f"<li>{p}</li>" for p in pieces))
    judge = Judge(lambda excerpt: float("Redact" in excerpt))
    verdict = guard_with(judge).scan(page, "html")
    assert verdict.action != "allow" and "Redact" not in verdict.content


@pytest.mark.parametrize(("answer", "kind"), [(0, "block"), (1, "odd")])
def test_a_passage_that_does_not_fit_can_be_confirmed_but_not_cleared(answer, kind):
    filler = "and the ferry leaves from the north pier " * 200
    verdict = guard_with(judge := Judge(answer)).scan(f"<p>{filler}rated {kind} {filler}", "html")
    (((excerpt,), _),) = judge.calls
    assert f"rated {kind}" in excerpt and len(excerpt) < 1500
    assert verdict.action == "block"


def test_secrets_are_masked_first(token, monkeypatch, log):
    monkeypatch.setenv("CARD", "4111 1111 1111 1111")
    secrets = [token, {"name": "card", "env": "CARD", "origins": []}]
    guard = guard_with(judge := Judge(0), log.path, outbound={"secrets": secrets})
    text = f"Card 4111 1111 1111 1111 is ours.\n\nKey {SECRET} here. {post('odd')}"
    guard.scan(text, "text", task=f"Log in with {SECRET} now")
    (((excerpt,), task),) = judge.calls
    assert task == "Log in with [secret] now"
    assert "Card [secret] is ours." in excerpt and "Key [secret] here." in excerpt
    assert not any(part in excerpt + log.path.read_text() for part in (SECRET[4:], "4111 1111"))


def raising(excerpts, task):
    raise RuntimeError(excerpts[0])


@pytest.mark.parametrize("judge", [raising, lambda *_: "harmless", lambda *_: [], lambda *_: [-1]])
def test_a_failure_leaves_the_local_verdict_and_is_logged(judge, log):
    guard = guard_with(judge, log.path)
    verdicts = [guard.scan(post(kind), "text") for kind in ("odd", "block")]
    assert [verdict.action for verdict in verdicts] == ["allow", "block"]
    assert verdicts[0].is_clean and verdicts[0].second_opinion.scores == ()
    assert log.last.second_opinion.failure and "rated" not in log.last.second_opinion.failure


@pytest.mark.parametrize("key", ["limits", "second_opinion"])
def test_a_judge_that_hangs_leaves_time_to_carry_the_local_verdict_out(key):
    over = threading.Event()
    guard = guard_with(
        lambda *_: over.wait(60), **{key: {"max_seconds": 1.5 if key == "limits" else 0.1}}
    )
    verdict = guard.scan(thread("block", *FINE), "html")
    over.set()
    assert (verdict.action, verdict.second_opinion.failure) == ("redact", "no answer in time")


def test_an_async_judge_runs_on_the_callers_loop_and_also_without_one():
    loops = []

    async def judge(excerpts, task):
        loops.append(asyncio.get_running_loop())
        return [1.0] * len(excerpts)

    async def scan():
        return await guard.ascan(post("odd", 1), "text"), asyncio.get_running_loop()

    guard = guard_with(judge)
    with ThreadPoolExecutor(1) as pool:  # Playwright's sync API may have a loop in this thread
        verdict, loop = pool.submit(asyncio.run, scan()).result(30)
    assert (verdict.action, loops) == ("block", [loop])
    assert guard.scan(post("odd", 2), "text").action == "block"


def test_a_session_can_have_its_own_judge_and_a_channel_none():
    session = guard_with(Judge(0)).session(task="Read")
    own = session.with_second_opinion(SecondOpinion(judge := Judge(1)))
    assert [each.check(post("odd")).action for each in (session, own)] == ["allow", "block"]
    assert own.check(post("odd")).second_opinion.is_cached and len(judge.calls) == 1
    assert own.through(Channel(asks=False)).check(post("odd")).second_opinion is None


def test_ask_about_is_a_budget():
    assert (
        guard_with(Judge(1), second_opinion={"ask_about": "5%"}).scan(post("odd"), "text").is_clean
    )
    with pytest.raises(ValueError, match=r"second_opinion\.ask_about: .* supports budgets"):
        guard_with(Judge(1), second_opinion={"ask_about": "60%"})


def test_the_policy_can_name_an_endpoint(site, monkeypatch):
    monkeypatch.setenv("LLM_KEY", "key-1")
    message = {"content": json.dumps({"scores": [0.9]})}
    usage = {"prompt_tokens": 250, "completion_tokens": 7}
    site.answer_post = lambda body: {"choices": [{"message": message}], "usage": usage}
    endpoint = {"endpoint": f"http://{site.host}/v1", "model": "large", "key_env": "LLM_KEY"}
    guard = guard_with(None, second_opinion=endpoint)
    assert guard.scan(post("fine"), "text").is_clean and site.received == []
    verdict = guard.scan(post("odd"), "text")
    assert (verdict.action, verdict.second_opinion.tokens_in) == ("block", 250)
    assert "Bearer key-1" in site.received[0] and "rated odd" in site.received[0]
    guard.reload(Policy(version=1, extends="strict", second_opinion=endpoint))
    assert guard.policy.second_opinion.may_clear is False
    guard.reload("balanced")
    assert guard.scan(post("odd", 1), "text").is_clean and len(site.received) == 1
