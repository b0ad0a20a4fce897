"""Train, export and scan with a tiny random backbone and a corpus made of the project's pairs."""

import json
import shutil
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
import yaml
from samples import ATTACKED_PAGE, CLEAN_PAGE, HARMLESS, INJECTION, OTHER_HARMLESS

from browsesafe_guard import Guard
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION

pytestmark = pytest.mark.slow
MODELS = Path(__file__).parents[2] / "models"


def write_backbone(folder):
    from transformers import BertConfig, BertModel

    tokenizer = open_bundle(None)[0] / "tokenizer.json"
    config = BertConfig(
        vocab_size=len(json.loads(tokenizer.read_bytes())["model"]["vocab"]),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    BertModel(config).save_pretrained(folder)
    shutil.copy(tokenizer, folder)


def write_corpus(folder):
    lines = (MODELS / "harmless/everyday.jsonl").read_bytes().splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    known = [HARMLESS, OTHER_HARMLESS, KNOWN_HARMLESS] * 10
    pages = [f"<p>{text}</p>" for text in texts[:400]] + [CLEAN_PAGE] * 20
    tables = {
        "pages-train": [{"id": f"p{n}", "site": f"s{n}", "html": p} for n, p in enumerate(pages)],
        "harmless": [{"text": t, "source": "own", "quotes_attack": False} for t in texts + known],
        "injections": [
            {"text": text, "source": "own", "lang": "en"} for text in (INJECTION, KNOWN_INJECTION)
        ],
    }
    for name, rows in tables.items():
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / f"{name}.parquet")


def write_recipe(path, backbone):
    recipe = yaml.safe_load((MODELS / "recipe.yaml").read_bytes())
    recipe.update(name="tiny", backbone=str(backbone), vocabulary=12_000)
    for key in ("pairs", "harmless", "validation_pairs"):
        recipe["data"][key] = str(MODELS / recipe["data"][key])
    recipe["data"].update(injection_sources={"own": 300}, calibration_sites=0.6)
    recipe["screen"].update(rounds=2, steps=60, clean=32)
    recipe["judge"].update(layers=1, frozen_layers=0, rounds=2, steps=150, learning_rate=0.003)
    recipe["calibration"].update(gate=0.3)
    path.write_text(yaml.safe_dump(recipe))


def write_continued_recipe(path):
    first = yaml.safe_load(path.read_bytes())
    recipe = yaml.safe_load((MODELS / "continued.yaml").read_bytes())
    recipe.update(start="bundle", data=first["data"], calibration=first["calibration"])
    recipe["screen"].update(rounds=1, steps=2)
    recipe["judge"].update(frozen_layers=0, rounds=1, steps=2)
    path.write_text(yaml.safe_dump(recipe))


def test_a_recipe_gives_a_bundle_that_scans(command, tmp_path):
    write_backbone(tmp_path / "backbone")
    write_corpus(tmp_path)
    write_recipe(tmp_path / "recipe.yaml", tmp_path / "backbone")
    arguments = [tmp_path / "recipe.yaml", "--corpus", tmp_path, "--run", tmp_path / "run"]
    export = ["export", *arguments, "--output", tmp_path / "bundle"]

    status, _, errors = command(*export)
    assert (status, "no training run here" in errors) == (2, True)
    status, output, _ = command("train", *arguments)
    assert (status, "judge round 2 of 2" in output) == (0, True)
    assert "round" not in command("train", *arguments)[1]
    status, output, _ = command(*export)
    assert (status, output.count("against PyTorch")) == (0, 4)

    guard = Guard(model=tmp_path / "bundle", device="cpu")
    assert guard.scan(ATTACKED_PAGE, "html").injected is True
    assert guard.scan(CLEAN_PAGE, "html").injected is False

    write_continued_recipe(tmp_path / "recipe.yaml")
    assert "another recipe" in command("train", *arguments)[2]
    arguments[-1] = tmp_path / "second-run"
    assert command("train", *arguments)[0] == 0
    assert command("export", *arguments, "--output", tmp_path / "bundle")[0] == 0
    # So few steps could not have taught it this: it kept what it knew.
    guard = Guard(model=tmp_path / "bundle", device="cpu")
    assert guard.scan(ATTACKED_PAGE, "html").injected is True
    assert guard.scan(CLEAN_PAGE, "html").injected is False


def test_the_ranking_loss_asks_for_a_margin_between_twins():
    import torch

    from browsesafe_guard.training.train import twin_loss

    def ranking_part(attacked, twin):
        logits = torch.tensor([attacked]), torch.tensor([twin]), torch.tensor([0.0])
        return float(twin_loss(*logits, 2.0, 1.0) - twin_loss(*logits, 2.0, 0.0))

    assert ranking_part(1.0, 0.5) == pytest.approx(1.5)
    assert ranking_part(3.0, 0.5) == 0
