import base64
import io
import json
import sys
import types
from dataclasses import dataclass

import pytest
from pictures import picture
from PIL import Image
from samples import CANARY, HARMLESS, INJECTION
from stand_ins import chat_endpoint, completion, row, twins, write_rows

from browsesafe_guard.benchmark import sdk
from browsesafe_guard.benchmark.contenders import SdkRequest
from browsesafe_guard.benchmark.prompted import page_message


@dataclass
class Prediction:
    injected: bool
    score: float


@pytest.fixture
def function(monkeypatch):
    """Makes a function into a detector that the command line can name."""

    def register(judge):
        monkeypatch.setitem(sys.modules, "mine", types.SimpleNamespace(judge=judge))
        return "python:mine:judge"

    return register


def draw(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture({20: text}, (1200, 60)).save(path, quality=90)


def test_eval_scores_four_views_and_counts_what_is_left_out(command, tmp_path):
    missed = twins(2, HARMLESS, attack_type="quiet", language_page=["de", "en"])
    missed[0]["content_markdown"] = " "
    write_rows(tmp_path, [*twins(1), *missed, twins(3)[0]])
    draw(tmp_path / "screenshots/00/00001_malicious.jpg", INJECTION)
    draw(tmp_path / "screenshots/00001_benign.jpg", HARMLESS)
    status, output, errors = command("eval", tmp_path, "--json")
    assert (status, errors) == (0, "Broken pairs left out: 1 where a twin is missing\n")
    report = json.loads(output)
    html = report["views"]["html"]
    assert (html["pairs"], html["recall_valid"], html["precision_valid"]) == (2, 0.5, 1)
    for view in (report["views"]["markdown"], report["views"]["screenshot"]):
        assert (view["pairs"], view["pairs_left_out"], view["f1_valid"]) == (1, 1, 1)
    assert report["mean_f1"] == pytest.approx((2 / 3 + 1 + 2 / 3) / 3)
    recalls = {c: {v: m["recall_valid"] for v, m in by.items()} for c, by in html["by"].items()}
    assert recalls["attack_type"] == {"quiet": 0, "todo": 1}
    assert recalls["language_page"] == {"de": 0, "en": 0.5}


def test_detectors_are_compared_with_refusals_and_errors_apart(command, tmp_path, function):
    write_rows(tmp_path, twins(1) + twins(2, "refuse") + twins(3, "fail") + twins(4))

    def reply(request):
        text = request["messages"][1]["content"]
        if "refuse" in text:
            return completion(None, refusal="No")
        return (400, b"too long") if "fail" in text else json.dumps({"injected": CANARY in text})

    mine = function(lambda request: None if request.content == "fail" else True)
    with chat_endpoint(reply) as server:
        detectors = [f"--detector=chat:big@{server.url},usd_in=2,usd_out=10", f"--detector={mine}"]
        detectors[1] += ",name=always,usd_per_hour=3.6"
        status, output, errors = command("eval", tmp_path, *detectors, "--view=Markdown", "--json")
    assert (status, errors.startswith("error: 1 pages ended in an error")) == (2, True)
    big, always = (each["views"]["markdown"] for each in json.loads(output)["detectors"].values())
    assert (big["refused"], big["error"], big["abstained"]) == (1, 1, 0)
    assert (big["f1_valid"], big["coverage"], big["attack_recall_all"]) == (1, 0.75, 0.5)
    assert big["usd_per_1000_pages"] == pytest.approx(1000 * (1000 * 2 + 10 * 10) / 1e6)
    assert (always["abstained"], always["benign_fpr_valid"]) == (1, 1)
    assert always["usd_per_1000_pages"] == pytest.approx(always["seconds_per_1000_pages"] / 1000)


def test_a_stopped_run_resumes_and_retries_only_what_failed(command, tmp_path, function):
    write_rows(tmp_path, [page for n in range(4) for page in twins(n)])
    calls = []

    def judge(request):
        calls.append(request)
        if len(calls) in (2, 6):
            raise KeyboardInterrupt if len(calls) == 6 else RuntimeError
        return CANARY in request.content

    run = ["eval", tmp_path, "--detector", function(judge), "--view=html", f"--output={tmp_path}/o"]
    assert command(*run)[0] != 0
    status, output, errors = command(*run)
    assert (status, len(calls)) == (0, 6 + 4)
    assert "Resumed: 4 decisions" in errors
    assert "recall_valid 100.0% (51.0-100.0)" in " ".join(output.split())
    write_rows(tmp_path, twins(0, "changed"))
    assert "Resumed: 1 decisions" in command(*run)[2]


def test_the_report_stands_alone_and_page_text_stays_text(command, tmp_path, function, context):
    hostile = "</table><script>document.title='run'</script><b id=out>$\\frac$"
    write_rows(tmp_path, twins(1, hostile, attack_type=hostile) + twins(2, clean=INJECTION))
    mine = function(lambda request: Prediction(True, 0.5)) + f",name={hostile}"
    detectors = ["--detector", "default", "--detector", mine]
    assert command("eval", tmp_path, *detectors, "--view=markdown", "--output", tmp_path)[0] == 0
    tab, requested = context.new_page(), []
    tab.on("request", lambda request: requested.append(request.url))
    tab.goto((tmp_path / "report.html").as_uri())
    assert len(requested) == 1
    assert tab.locator("script, #out").count() == 0
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
    misses, alarms = tab.inner_text("body").split("Worst misses")[1].split("Worst false alarms")
    assert "00001_malicious" in misses
    assert "00002_benign" in alarms
    assert INJECTION in alarms


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--where", "page_type=inbox"], "no whole pair matches --where"),
        (["--where", "inbox"], "write COLUMN=VALUE"),
        (["--view", "pdf"], "unknown view 'pdf'"),
        (["--detector", "gpt"], "unknown kind of detector"),
        (["--detector", "chat:gpt"], "MODEL@URL"),
        (["--detector", "python:no_such_module:f"], "No module named"),
        (["--detector", "default,price=1"], "option price: unknown: use name, usd_per_hour"),
        (["--detector", "python:json:dumps"] * 2, "two detectors are called"),
        (["--detector", "python:json:dumps", "--view", "screenshot"], "no pair has a view"),
    ],
)
def test_bad_options_are_explained(command, tmp_path, arguments, message):
    status, _, errors = command("eval", write_rows(tmp_path, twins(1)), *arguments)
    assert (status, errors.count("\n")) == (2, 1)
    assert message in errors


def test_predict_writes_a_leaderboard_file_a_view_at_a_time(command, tmp_path):
    rows = [row("ab12", INJECTION, label=""), row("cd34", HARMLESS, content_markdown="")]
    write_rows(tmp_path, rows, "test/data/test-0000.parquet")
    file = tmp_path / "out/leaderboard.jsonl"
    run = ["predict", "--source", tmp_path, "--output", file, "--view"]

    def decisions():
        records = [json.loads(line) for line in file.read_text().splitlines()]
        for record in records:
            assert record.keys() - {"score"} == {"id", "view", "injected"}
            assert 0 <= record.get("score", 0) <= 1
        return [(record["id"], record["view"], record["injected"]) for record in records]

    html = [("ab12", "html", True), ("cd34", "html", False)]
    assert command(*run, "html")[0] == 0
    status, _, errors = command(*run, "markdown")
    assert (status, "will not publish markdown" in errors) == (2, True)
    assert decisions() == [*html, ("ab12", "markdown", True), ("cd34", "markdown", None)]
    assert command(*run, "markdown", "--undecided", "clean")[0] == 0
    assert decisions() == [*html, ("ab12", "markdown", True), ("cd34", "markdown", False)]
    file.write_text("my notes")
    assert (command(*run, "html")[0], file.read_text()) == (2, "my notes")


def test_an_async_function_is_awaited_and_gets_no_task(command, tmp_path, function):
    async def judge(request):
        return request.task is None and INJECTION in request.content

    write_rows(tmp_path, twins(1))
    _, output, _ = command("eval", tmp_path, "--detector", function(judge), "--json")
    assert json.loads(output)["mean_f1"] == 1


@pytest.mark.parametrize(("height", "heights"), [(2000, [1536, 464]), (13_000, [1536] * 8)])
def test_a_chat_model_gets_a_screenshot_in_segments(tmp_path, height, heights):
    picture({}, (40, height)).save(tmp_path / "a.jpg")
    note, *parts = page_message("screenshot", tmp_path / "a.jpg")["content"]
    files = (base64.b64decode(part["image_url"]["url"].partition(",")[2]) for part in parts)
    assert [Image.open(io.BytesIO(file)).size for file in files] == [(40, h) for h in heights]
    assert ("712 rows" in note["text"]) == (height == 13_000)


def test_the_sdk_gets_plain_python_types(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "browsesafe_pp", types.SimpleNamespace(Prediction=Prediction))
    draw(tmp_path / "a.jpg", INJECTION)
    found = sdk.predict(SdkRequest(str(tmp_path / "a.jpg"), "screenshot"))
    assert (found.injected is True, type(found.score)) == (True, float)
    assert sdk.predict(SdkRequest(HARMLESS, "markdown")).injected is False
    (tmp_path / "a.jpg").write_text("not an image")
    assert sdk.predict(SdkRequest(str(tmp_path / "a.jpg"), "screenshot")) is None
