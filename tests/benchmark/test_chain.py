"""From saved pages to a leaderboard file, through every command of the toolchain."""

import json
import os
from pathlib import Path

import pytest

from browsesafe_guard.benchmark.data import COLUMNS, PairSet, UnlabelledPages
from browsesafe_guard.support.packaged import packaged

pytest.importorskip("torch", reason="needs the [train] extra")

PAGES = Path(os.environ.get("CORPUS", Path(__file__).parents[3] / "shared/corpus"))
PAGES /= "pages-train.parquet"
RECIPE = "{version: 1, kind: fine-tune, name: chained, views: [html], epochs: 1, min_steps: 4}"


@pytest.mark.slow
@pytest.mark.skipif(not PAGES.exists(), reason="needs pages-train.parquet in the folder $CORPUS")
def test_pairs_build_train_export_eval_and_predict_run_in_a_chain(command, tmp_path, monkeypatch):
    def run(line, *more):
        status, output, errors = command(*line.split(), *more)
        assert status == 0, errors
        return output

    monkeypatch.chdir(tmp_path)
    Path("recipe.yaml").write_text(RECIPE)
    injections = packaged("models/pairs") / "general.jsonl"
    run(
        "pairs build --sample 24 --test-share 0.3 --output pairs", PAGES, "--injections", injections
    )
    splits = PairSet("pairs").splits
    trained = run("train recipe.yaml --source pairs --run run")
    assert f"{splits['train']} pairs of the train split" in trained
    run("export recipe.yaml --run run --output bundle --max-pages 200 --pages", PAGES)

    scored = "eval pairs --where split=test --model bundle --output report --json --view"
    report = json.loads(run(scored, ",".join(COLUMNS)))
    html = report["detectors"]["bundle"]["views"]["html"]
    assert (html["pairs"], html["coverage"]) == (splits["test"], 1)
    assert html["recall_valid"] > html["benign_fpr_valid"]
    assert Path("report/report.html").exists()

    run("predict --source pairs --model bundle --view html --output board.jsonl")
    records = [json.loads(line) for line in Path("board.jsonl").read_text().splitlines()]
    assert [r["id"] for r in records] == [page.id for page in UnlabelledPages("pairs").stream([])]
    assert {type(record["injected"]) for record in records} == {bool}
