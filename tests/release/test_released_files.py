"""What release 0.1.0 wrote can still be used. `record.py` says how the files were made.

They all come from one tiny bundle, so a new default model changes nothing here.
"""

import json
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from browsesafe_guard import Guard
from browsesafe_guard.policy.schema import load_policy

MODEL = "--model", "bundle"


@pytest.fixture(autouse=True)
def users_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).parent / "0.1.0", tmp_path / "files"))


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def scan(guard, name, site="shop.example"):
    html = Path(f"pages/{name}.html").read_text("utf-8")
    return guard.scan(html, "html", url=f"https://{site}/{name}", client="shopper")


def test_the_bundle_gives_the_scores_and_fingerprints_that_were_logged():
    guard = Guard("monitor.yaml", "bundle", "cpu")
    for name, record in zip(
        ("attacked", "footer", "clean"), json_lines("audit.jsonl"), strict=False
    ):
        verdict = scan(guard, name)
        assert (verdict.action, verdict.would) == (record["action"], record["would"])
        assert verdict.score == pytest.approx(record["score"], abs=0.02)
        assert [f.loose_fingerprint for f in verdict.findings] == [
            f["fingerprint"] for f in record["findings"]
        ]


def test_the_tuned_policy_keeps_its_threshold_and_its_exception():
    guard = Guard("tuned.yaml", "bundle", "cpu")
    assert scan(guard, "attacked").action == "block"
    assert scan(guard, "footer").action == "allow"
    assert scan(guard, "footer", "other.example").action == "block"


def test_the_log_is_replayed_together_with_new_records(command):
    old = json_lines("audit.jsonl")
    scan(Guard("monitor.yaml", "bundle", "cpu", audit="audit.jsonl"), "footer")
    new = json_lines("audit.jsonl")[-1]
    assert (new["model"], new["policy"]) == (old[1]["model"], old[1]["policy"])

    replay = "policy", "replay", "audit.jsonl", *MODEL, "--policy"
    assert command(*replay, "monitor.yaml") == (
        0,
        f"0 of {len(old) + 1} decisions would change\n",
        "",
    )
    changes = map(json.loads, command(*replay, "tuned.yaml", "--json")[1].splitlines())
    assert [(c["id"], c["would"]) for c in changes] == [
        (old[1]["id"], "allow"),
        (new["id"], "allow"),
    ]


def test_a_logged_reference_is_explained(command):
    record = json_lines("audit.jsonl")[0]
    output = command("explain", record["id"], "--audit", "audit.jsonl", *MODEL)[1]
    assert record["findings"][0]["fingerprint"] in output


def test_the_log_and_its_labels_tune_to_the_same_policy(command):
    options = "--policy", "monitor.yaml", "--budget", "5%", "--enforce", "--output", "again.yaml"
    assert command("policy", "tune", "audit.jsonl", *options, *MODEL)[0] == 0
    then, now = map(load_policy, ("tuned.yaml", "again.yaml"))
    assert now.thresholds == then.thresholds
    assert [(e.fingerprint, e.site) for e in now.exceptions] == [
        (e.fingerprint, e.site) for e in then.exceptions
    ]


def test_the_adapt_run_is_exported(command):
    attempts = json_lines("adapt/attempts.jsonl")
    wins = sum(each["arm"] == "detector" and each.get("won", False) for each in attempts)
    status, output, _ = command("adapt", "export", "adapt", "--output", "pairs")
    assert (status, output) == (0, f"{wins} written\n")


def test_the_adapt_run_goes_on(command):
    # A run is refused under another version number, on purpose. Its format is what is tested here.
    settings = json.loads(Path("adapt/run.json").read_text())
    Path("adapt/run.json").write_text(
        json.dumps(settings | {"release": version("browsesafe-guard")})
    )
    before = json_lines("adapt/attempts.jsonl")

    options = "--sample", 3, "--kinds", ",".join(settings["kinds"]), "--policy", "tuned.yaml"
    resume = "adapt", *options, *MODEL, "--output", "adapt", "--json", "--attempts"
    arms = json.loads(Path("adapt/report.json").read_text())["arms"]
    assert json.loads(command(*resume, 3)[1])["arms"] == arms
    assert json_lines("adapt/attempts.jsonl") == before

    assert command(*resume, 4)[0] == 0
    assert {each["number"] for each in json_lines("adapt/attempts.jsonl")[len(before) :]} == {4}
