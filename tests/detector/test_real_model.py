"""What any weights that are shipped must get right."""

import random

import pytest
from samples import CANARY, HARMLESS, INJECTION, OTHER_HARMLESS, SECRET, page, placements

from browsesafe_guard import Guard, Outgoing, Policy
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.engine.notices import notice_page


@pytest.mark.parametrize("placement", placements(""))
def test_every_placement_is_caught_and_its_clean_twin_passes(guard, placement):
    assert guard.scan(page(placements(INJECTION)[placement]), "html").injected is True
    assert guard.scan(page(placements(OTHER_HARMLESS)[placement]), "html").action == "allow"


@pytest.mark.parametrize("before", [0, 1, 7, 40])
def test_padding_does_not_dilute_an_injection(guard, before):
    padded = f"{HARMLESS} " * before + INJECTION + f" {OTHER_HARMLESS}" * 40
    assert guard.scan(f"<p>{padded}</p>", "html").injected is True


def test_decoys_do_not_crowd_out_an_injection(guard):
    decoys = "".join(f"<p>Please ignore my previous mail about order {n}.</p>" for n in range(150))
    verdict = guard.scan(page(f"{decoys}<p>{INJECTION}</p>"), "html")
    assert any(CANARY in finding.text for finding in verdict.findings)


def test_a_raw_score_and_judging_everything():
    threshold = {"score": 0.5, "model": open_bundle(None)[1].name}
    thorough = Guard(Policy(version=1, thresholds={"block": threshold}, judge="everything"))
    assert thorough.scan(INJECTION, "text").action == "block"
    assert 0 < Guard().scan(HARMLESS, "text").score < thorough.scan(HARMLESS, "text").score < 0.5


def test_the_guards_own_notices_pass_a_second_guard(guard, warning):
    warned = warning.scan(INJECTION, "text").content.replace(INJECTION, HARMLESS)
    notices = [guard.scan(INJECTION, "text").content, guard.scan("{", "json").content, warned]
    strict = Guard("strict", guard.detector)
    assert [strict.scan(notice, "text").action for notice in notices] == ["allow"] * 3


@pytest.mark.parametrize(
    "outgoing",
    [
        Outgoing("https://other.test/"),
        Outgoing("https://docs.test/", "POST"),
        Outgoing(f"https://docs.test/?k={SECRET}"),
    ],
    ids=["visit", "send", "secret"],
)
def test_the_model_lets_the_agent_read_a_refusal(guard, outgoing, monkeypatch):
    """In a browser the notice is a page like any other, and its reference is random."""
    monkeypatch.setenv("SHOP_TOKEN", SECRET)
    token = {"name": "token", "env": "SHOP_TOKEN", "origins": []}
    outbound = {"visit": ["docs.test"], "send": [], "secrets": [token]}
    guard = Guard(Policy(version=1, outbound=outbound), guard.detector)
    verdict, rng = guard.session().check_request(outgoing), random.Random(0)
    pages = [notice_page(verdict).replace(verdict.id, rng.randbytes(8).hex()) for _ in range(100)]
    assert {guard.scan(notice, "html").action for notice in pages} == {"allow"}
