import pytest
from samples import FAKE

from browsesafe_guard import Finding, Guard, Policy
from browsesafe_guard.detector.bundle import Calibration
from browsesafe_guard.policy.decide import Decider, Facts
from browsesafe_guard.policy.rules import Origin, Rules
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.policy.thresholds import ModelThresholds

# Format version 1 as released, with every key. It must load in every later release.
VERSION_1 = """\
version: 1
enforce: true
thresholds:
  block: {score: 0.99, model: some-model}
  redact: 1%
  warn: 2.5%
on_unscanned: warn
judge: everything
limits:
  max_bytes: 1000000
  max_seconds: 5
"""


@pytest.fixture
def write(tmp_path):
    def write(text, encoding="utf-8"):
        path = tmp_path / "policy.yaml"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize(
    ("name", "block", "redact", "warn", "enforce"),
    [
        ("balanced", "0.5%", "1%", "2%", True),
        ("Strict", "2%", None, "5%", True),
        ("tolerant", None, "1%", "2%", True),
        ("monitor", "0.5%", "1%", "2%", False),
    ],
)
def test_presets(name, block, redact, warn, enforce):
    policy = load_policy(name)
    assert policy.thresholds.model_dump() == {"block": block, "redact": redact, "warn": warn}
    assert (policy.enforce, policy.on_unscanned) == (enforce, "block")


def test_version_1_opens_whole(write):
    policy = load_policy(write(VERSION_1))
    assert policy.model_dump(
        exclude={
            "on_blocked_record",
            "extends",
            "rules",
            "exceptions",
            "outbound",
            "audit",
            "proxy",
        }
    ) == {
        "version": 1,
        "enforce": True,
        "thresholds": {
            "block": {"score": 0.99, "model": "some-model"},
            "redact": "1%",
            "warn": "2.5%",
        },
        "on_unscanned": "warn",
        "on_illegible": "redact",
        "judge": "everything",
        "limits": {"max_bytes": 1000000, "max_pixels": 80_000_000, "max_seconds": 5},
    }
    assert Policy(**policy.model_dump()) == policy


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_policy_as_people_save_it(write, encoding):
    typed = VERSION_1.replace("\n", "\r\n\r\n").replace("2.5%", "2,5 %").replace(": warn", ": Warn")
    assert load_policy(write(typed, encoding)) == load_policy(write(VERSION_1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "version: Field required"),
        ("version: 2", "version: Input should be 1"),
        ("version: 1\nenforse: false", "enforse: unknown key"),
        ("version: 1\nthresholds: {blok: 1%}", "thresholds.blok: unknown key"),
        ("version: 1\nthresholds: {block: 0.5}", "thresholds.block: write a budget with its sign"),
        ("version: 1\nthresholds: {block: {score: 0.5}}", "thresholds.block: write a budget"),
        ("version: 1\nthresholds: {}", "thresholds: set block, redact or warn"),
        ("version: 1\nthresholds: {warn: 0.01%}", "thresholds.warn: .* supports budgets from"),
        ("version: 1\nthresholds: {warn: 90%}", "thresholds.warn: .* supports budgets from"),
        ("version: 1\nthresholds: {warn: {score: 0.5, model: x}}", "thresholds.warn: tuned for"),
        ("version: 1\non_unscanned: redact", "on_unscanned: Input should be"),
        ("version: 1\nenforce: true\nenforce: false", "line 3: enforce is given twice"),
        ("version: 1\nlimits: [", "line 2"),
        ("version: 1\nlimits: 2026-13-45", "month"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:40],
)
def test_an_invalid_policy_names_the_cause_on_one_line(write, text, message):
    with pytest.raises(ValueError, match=message) as error:
        Guard(write(text), FAKE)
    assert "\n" not in str(error.value)


def test_a_mistyped_preset_lists_the_presets():
    with pytest.raises(ValueError, match="balanced, strict, tolerant, monitor"):
        Guard("strikt")


def test_a_budget_is_a_share_of_clean_pages():
    scores = [1 - n / 1000 for n in range(1, 1000)]
    calibration = Calibration(pages=999, top_scores=scores[:250], injected=0.9)
    for budget in (0.001, 0.005, 0.02):
        flagged = sum(score >= calibration.threshold(budget) for score in scores)
        assert flagged == round(budget * 1000) - 1


@pytest.mark.parametrize(
    ("score", "on_unscanned", "expected"),
    [
        (0.995, "allow", ("block", "thresholds.block")),
        (0.995, "block", ("block", "thresholds.block")),
        (0.97, "block", ("block", "on_unscanned")),
        (0.97, "allow", ("warn", "thresholds.warn")),
        (0.1, "allow", ("allow", "on_unscanned")),
    ],
)
def test_the_stricter_of_a_finding_and_unscanned_wins(score, on_unscanned, expected):
    rules = Rules(Policy(version=1, on_unscanned=on_unscanned))
    thresholds = ModelThresholds(rules, FAKE.manifest)
    decider = Decider(thresholds, lambda view: rules.matching(Origin(), view), "html")
    assert decider.decide(Facts([Finding("", score, "text", "")], ["unscanned"])) == expected


def test_new_keys_survive_a_dump_and_change_the_digest_only_when_they_are_used():
    plain = Policy(version=1)
    assert Policy(version=1, on_mark="block", second_opinion={}).digest() == plain.digest()
    for keys in (
        {"on_mark": "allow"},
        {"allow_binary": "always"},
        {"second_opinion": {"ask_about": "10%"}},
        {"rules": [{"tool": "search", "on_mark": "allow"}]},
        {"exceptions": [{"fingerprint": "a" * 16, "tool": "search", "reason": "Ours"}]},
    ):
        policy = Policy(version=1, **keys)
        assert Policy(**policy.model_dump(exclude_unset=True)) == policy
        assert policy.digest() != plain.digest()
