"""Every command of docs/benchmark.md, on a small data set in the layout of the SDK 0.2."""

import json
import re
import shlex
import sys
import types
from pathlib import Path

import pytest
from pictures import picture, saved
from samples import HARMLESS, INJECTION
from stand_ins import chat_endpoint, row, twins, write_rows

from browsesafe_guard.benchmark.data import is_held_out
from browsesafe_guard.detector.bundle import open_bundle

DOC = (Path(__file__).parents[2] / "docs/benchmark.md").read_text("utf-8").replace("\\\n", "")
COMMANDS = re.findall(r"^browsesafe-guard (.*)", DOC, re.MULTILINE)

pytestmark = pytest.mark.slow  # one of them runs a Hugging Face classifier


def with_screenshot(page):
    jpeg = saved(picture({20: page["content_markdown"]}, (1200, 60)), "JPEG", quality=90)
    return page | {"screenshot": {"bytes": jpeg, "path": f"{page['entry_id']}.jpg"}}


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: " ".join(line.split()[:2]))
def test_the_command_runs(line, hub, command, tmp_path, monkeypatch):
    from test_eval_classifier import save_classifier

    save_classifier(tmp_path / "classifier", ["INJECTION", "SAFE"])
    numbers = [0, next(number for number in range(1, 999) if is_held_out(f"{number:05}"))]
    write_rows(hub.folder, [with_screenshot(page) for n in numbers for page in twins(n)])
    unlabelled = [row("ab12", INJECTION, label=""), row("cd34", HARMLESS, label="")]
    write_rows(hub.folder, list(map(with_screenshot, unlabelled)), "test/data/test-0000.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MY_KEY", "key")
    monkeypatch.setitem(sys.modules, "my_module", types.SimpleNamespace(judge=lambda _: True))
    with chat_endpoint(lambda request: '{"injected": true}') as server:
        stand_ins = {
            "perplexity-ai/browsesafe-plus-plus": "org/pairs",
            " pairs/": f" {hub.folder}/data",
            "my-bundle/": str(open_bundle(None)[0]),
            "hf:org/name": str(tmp_path / "classifier"),
            "http://localhost:8000": server.url,
        }
        for written, ours in stand_ins.items():
            line = line.replace(written, ours)
        status, _, errors = command(*shlex.split(line))
    assert status == 0, errors
    if line.startswith("predict"):
        records = map(json.loads, Path("leaderboard.jsonl").read_text().splitlines())
        assert [record["injected"] for record in records] == [True, False]
    else:
        views = json.loads(Path("run/metrics.json").read_text())["views"].values()
        pairs = 1 if "--hold-out" in line else 2
        assert [(view["pairs"], view["f1_valid"]) for view in views] == [(pairs, 1)] * 4
