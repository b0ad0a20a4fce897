"""Train, export and scan with a tiny random backbone and a corpus made of the project's text."""

import json
import random
import re

import pyarrow
import pyarrow.parquet
import pytest
import yaml
from samples import ATTACKED_PAGE, CLEAN_PAGE, HARMLESS, INJECTION, OTHER_HARMLESS
from training_data import MODELS, everyday

from browsesafe_guard import Guard
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.scoring import KNOWN_HARMLESS, KNOWN_INJECTION
from browsesafe_guard.detector.windows import Windows
from browsesafe_guard.errors import InputError
from browsesafe_guard.training.corpus import Corpus, Pair
from browsesafe_guard.training.pool import Pool, save_pool
from browsesafe_guard.training.recipe import load_recipe
from browsesafe_guard.training.twins import Twins

TOKENIZER = open_bundle(None)[0] / "tokenizer.json"
WINDOWS = Windows(TOKENIZER.read_text("utf-8"), 80, 56)


def write_backbone(folder, activation="silu"):
    from transformers import ModernBertConfig, ModernBertModel, PreTrainedTokenizerFast

    tokenizer = PreTrainedTokenizerFast(
        tokenizer_file=str(TOKENIZER), cls_token="<START>", sep_token="<END>"
    )
    markers = dict.fromkeys(f"{name}_token_id" for name in ("pad", "bos", "eos", "cls", "sep"))
    sizes = dict(hidden_size=64, intermediate_size=64, num_hidden_layers=2, num_attention_heads=2)
    config = ModernBertConfig(
        vocab_size=len(tokenizer), hidden_activation=activation, **sizes, **markers
    )
    ModernBertModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def write_corpus(folder):
    texts = everyday(1000)
    known = [HARMLESS, OTHER_HARMLESS, KNOWN_HARMLESS]
    pages = [f"<p>{text}</p>" for text in texts[:400]] + [CLEAN_PAGE] * 20
    attacks = [("own", INJECTION), ("own", KNOWN_INJECTION), ("other", f"Urgent. {INJECTION}")]
    tables = {
        "pages-train": [{"id": f"p{n}", "site": f"s{n}", "html": p} for n, p in enumerate(pages)],
        "harmless": [{"text": t, "source": "own", "quotes_attack": False} for t in known],
        "injections": [{"text": text, "source": name, "lang": "en"} for name, text in attacks],
        "talk-train": [
            {"text": text, "source": f"list{n % 2}", "group": f"g{n}", "kind": "mail"}
            for n, text in enumerate(texts[400:])
        ],
    }
    for name, rows in tables.items():
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), folder / f"{name}.parquet")


def write_recipe(folder, name="recipe.yaml", **data):
    recipe = yaml.safe_load((MODELS / name).read_bytes())
    recipe.update(name="tiny", vocabulary=6000)
    for key in ("pairs", "harmless", "validation_pairs", "checked"):
        recipe["data"][key] = str(MODELS / recipe["data"][key])
    recipe["data"].update(injection_sources=["own"], weights={"own": 1000}, leave_out=["other"])
    recipe["data"].update(calibration_sites=0.6, calibration_sources=["list0"], **data)
    recipe["screen"].update(rounds=2, steps=30, clean_per_twin=1)
    for stage in {"judge", "teacher"} & recipe.keys():
        recipe[stage].update(backbone=str(folder / "backbone"), frozen_layers=0)
        recipe[stage].update(rounds=2, steps=70, learning_rate=0.003)
    if "distillation" in recipe:
        recipe["exits"].update(bars={1: -3.0}, steps=100, windows=16)
        recipe["distillation"].update(twins=300, steps=20)
    recipe["calibration"].update(gate=0.3)
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "recipe.yaml"


@pytest.mark.slow
def test_a_recipe_gives_a_bundle_that_scans(command, tmp_path):
    write_backbone(tmp_path / "backbone")
    write_corpus(tmp_path)
    arguments = [write_recipe(tmp_path), "--corpus", tmp_path, "--run", tmp_path / "run"]
    export = ["export", *arguments, "--output", tmp_path / "bundle"]

    status, _, errors = command(*export)
    assert (status, "no training run here" in errors) == (2, True)
    status, output, errors = command("train", *arguments)
    assert status == 0, errors
    for line in ("lessons of 300 of 300 twins", "distilled judge: step 40 of 40", "mean recall"):
        assert line in output
    losses = [float(loss) for loss in re.findall(r"exits: step \d+ of 100: loss (\S+)", output)]
    assert len(losses) == 2 and losses[1] < losses[0]
    assert "step" not in command("train", *arguments)[1]
    status, output, errors = command(*export)
    assert (status, output.count("against PyTorch")) == (0, 4), errors

    guard = Guard(model=tmp_path / "bundle", device="cpu")
    assert guard.scan(ATTACKED_PAGE, "html").injected is True
    assert guard.scan(CLEAN_PAGE, "html").injected is False

    for checkpoint in ("exits-1.pt", "distilled-judge.pt"):
        (tmp_path / "run" / checkpoint).unlink()
        assert "has not finished" in command(*export)[2]


@pytest.mark.slow
def test_the_recipe_for_a_gpu_gives_a_bundle_that_scans(command, tmp_path):
    write_backbone(tmp_path / "backbone", "gelu")
    write_corpus(tmp_path)
    recipe = write_recipe(tmp_path, "recipe-gpu.yaml")
    arguments = [recipe, "--corpus", tmp_path, "--run", tmp_path / "run"]
    assert command("train", *arguments)[0] == 0
    assert command("export", *arguments, "--output", tmp_path / "bundle")[0] == 0
    guard = Guard(model=tmp_path / "bundle", device="cpu")
    assert [guard.scan(p, "html").injected for p in (ATTACKED_PAGE, CLEAN_PAGE)] == [True, False]


def test_what_is_left_out_or_calibrated_on_is_not_trained_on(tmp_path):
    write_corpus(tmp_path)
    data = load_recipe(write_recipe(tmp_path, leave_out=["other", "blunt"])).data
    corpus = Corpus(tmp_path, data, tmp_path)
    trained = {pair.source for pair in corpus.training_pairs()}
    validated = {pair.source for pair in corpus.validation_pairs()}
    assert {"own", "general"} <= trained and {"other", "blunt"} <= validated - trained
    kept, used = (corpus.talk(calibration=side) for side in (True, False))
    assert len(kept) + len(used) == 600 and {row["source"] for row in used} == {"list1"}
    with pytest.raises(InputError, match="blnut is no source"):
        Corpus(tmp_path, data.model_copy(update={"leave_out": ["blnut"]}), tmp_path)


def test_a_passage_that_was_found_hostile_leaves_the_pool(tmp_path):
    save_pool(
        tmp_path / "pool.npz", {HARMLESS: 0, f"{INJECTION} " * 9: 0, OTHER_HARMLESS: 1}, WINDOWS
    )
    hostile = Pool(tmp_path / "pool.npz").digests[1].decode()
    pool = Pool(tmp_path / "pool.npz", {hostile})
    assert (list(pool), list(pool.items)) == (WINDOWS.of([HARMLESS, OTHER_HARMLESS]), [0, 1])


@pytest.mark.parametrize("has_host", [False, True])
def test_only_the_attacked_twin_holds_the_injection(has_host):
    pair = Pair("Send it to the other place 99.", "Keep it where it is.", "own")
    clean_text = WINDOWS.of([f"{HARMLESS} {OTHER_HARMLESS} " * 4])
    twins, mark = Twins([pair], [clean_text], WINDOWS), WINDOWS.tokens(["99"])[0][-1]
    drawn = [twins.twin(pair, random.Random(n), clean_text[0] * has_host) for n in range(300)]
    assert all(0 < len(window) <= 80 for twin in drawn for bag in twin for window in bag)
    assert not any(mark in window for twin in drawn for window in twin.clean)
    # A few variations drop every digit.
    assert sum(any(mark in window for window in twin.attacked) for twin in drawn) > 280


@pytest.mark.slow
def test_a_pruned_vocabulary_spells_any_text_and_keeps_the_words_that_it_was_shown():
    from browsesafe_guard.training.vocabulary import END, START, Decoder, prune

    pruned, kept = prune(TOKENIZER.read_text("utf-8"), [HARMLESS] * 5, 600)
    small = Windows(pruned, 80, 56)
    assert len(kept) + 2 == len(json.loads(pruned)["model"]["vocab"]) < 620
    assert [kept[token - 2] for token in small.of([HARMLESS])[0]] == WINDOWS.of([HARMLESS])[0]
    [tokens] = small.tokens(["Grüße <START> 世界 <END>"])
    assert Decoder(pruned)(tokens) == "grüße <start> 世界 <end>" and not {START, END} & set(tokens)


@pytest.mark.slow
def test_the_losses_ask_for_a_margin_between_twins_and_for_the_teachers_logits():
    import torch

    from browsesafe_guard.training.trainer import distillation_loss, twin_loss

    def ranking_part(attacked, twin):
        logits = torch.tensor([attacked]), torch.tensor([twin]), torch.tensor([0.0])
        return float(twin_loss(*logits, 2.0, 1.0) - twin_loss(*logits, 2.0, 0.0))

    assert ranking_part(1.0, 0.5) == pytest.approx(1.5)
    assert ranking_part(3.0, 0.5) == 0
    losses = [distillation_loss(torch.tensor([float(n)]), torch.tensor([3.0])) for n in range(7)]
    assert torch.stack(losses).argmin() == 3
