"""Both full-size recipes, from pairs to a verdict, on a tiny model of Qwen3.5's architecture."""

import io
import json
import os
import random
import shutil
import subprocess
import sys
from contextlib import redirect_stdout

import numpy as np
import pytest
from pictures import picture, saved
from samples import ATTACKED_PAGE, CLEAN_PAGE, HARMLESS, INJECTION, OTHER_HARMLESS
from tiny_qwen import write_tiny_qwen
from training_data import everyday, write_pairs, write_recipe

from browsesafe_guard import Guard, Policy
from browsesafe_guard.cli import main
from browsesafe_guard.detector.networks import Network
from browsesafe_guard.detector.runtime import CPU, open_session

pytestmark = pytest.mark.slow

QUICK = {
    "held_out": 0.75,
    "epochs": 0.1,
    "pairs_per_step": 4,
    "pairs_per_batch": 4,
    "learning_rate": 0.002,
    "head_learning_rate": 0.02,
    "gradient_checkpointing": False,
}
TEXT = QUICK | {"views": ["html"], "crop": 128, "window": 128, "min_steps": 40}
WARNING = Policy(version=1, thresholds={"warn": "2%"})


def succeed(*arguments):
    with pytest.raises(SystemExit) as stop, redirect_stdout(io.StringIO()) as output:
        main([str(argument) for argument in arguments])
    assert stop.value.code == 0
    return output.getvalue()


def screenshot(text, *, is_attacked, height=128):
    """A random model cannot learn to read in a test, so the injection stands out by its colour."""
    image = picture({4: text}, (160, height))
    if is_attacked:
        image.paste(picture({4: INJECTION}, (160, 28), paper="red"), (0, height - 40))
    return saved(image, "JPEG")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full-size")
    write_tiny_qwen(folder / "qwen")
    texts = [f"{number}. {text[:90]}" for number, text in enumerate(everyday(300))]
    write_pairs(
        folder / "pairs",
        [(f"<p>{text}</p><p>{INJECTION}</p>", f"<p>{text}</p><p>{HARMLESS}</p>") for text in texts],
        screenshots=[[screenshot(t, is_attacked=side) for side in (True, False)] for t in texts],
    )
    return folder


def arguments(work, name, kind, **settings):
    recipe = write_recipe(work / f"{name}.yaml", kind, backbone=str(work / "qwen"), **settings)
    return [recipe, "--run", work / f"{name}-run"]


def build(work, name, kind, *export_options, **settings):
    run = arguments(work, name, kind, **settings)
    succeed("train", *run, "--source", work / "pairs")
    report = succeed("export", *run, "--output", work / name, *export_options)
    assert report.count("against PyTorch") == 2
    return work / name


@pytest.fixture(scope="module")
def text_bundle(work):
    return build(work, "text", "guard-text", **TEXT)


@pytest.fixture(scope="module")
def image_bundle(work):
    tiles = {"tile_width": 160, "tile_height": 128}
    return build(work, "image", "guard-multimodal", **QUICK, **tiles, min_steps=20)


def attacked(text=""):
    return f"<p>7. {everyday(8)[7][:90]}</p><p>{text or INJECTION}</p>"


def test_a_text_model_blocks_and_warns_and_redact_becomes_block(text_bundle):
    blocked = Guard(model=text_bundle).scan(attacked(), "html")
    assert (blocked.action, blocked.injected, "zebrawood" in blocked.content) == (
        "block",
        True,
        False,
    )
    [finding] = blocked.findings
    assert (finding.text, finding.carrier, finding.start, finding.box) == ("", "page", None, None)
    assert Guard("tolerant", text_bundle).scan(attacked(), "html").action == "block"
    warned = Guard(WARNING, text_bundle).scan(attacked(), "html")
    assert (warned.action, INJECTION in warned.content) == ("warn", True)
    assert warned.content != attacked()
    clean = Guard(model=text_bundle).scan(attacked(HARMLESS), "html")
    assert (clean.action, clean.injected) == ("allow", False)


def test_a_view_longer_than_the_window_is_read_to_its_end(text_bundle):
    guard, filler = Guard(model=text_bundle), attacked(HARMLESS) * 60
    assert guard.scan(filler + attacked(), "html").injected is True
    assert guard.scan(filler + attacked(), "html").score > guard.scan(filler, "html").score + 0.3
    hurried = Policy(version=1, thresholds={"block": "1%"}, limits={"max_seconds": 1e-9})
    verdict = Guard(hurried, text_bundle).scan(filler, "html")
    assert (verdict.action, verdict.injected) == ("block", None)


def test_a_whole_page_stays_out_of_the_audit_log(text_bundle, tmp_path):
    Guard(model=text_bundle, audit=tmp_path / "log").scan(attacked() + "\ud800", "html")
    line = (tmp_path / "log").read_text()
    record = json.loads(line)
    assert (record["action"], record["unscanned"], record["can_redact"]) == ("block", [], False)
    assert "zebrawood" not in line


def test_a_text_model_reads_screenshots_through_ocr(text_bundle):
    anything = Policy(version=1, thresholds={"redact": {"score": 1e-6, "model": "guard-text"}})
    verdict = Guard(anything, text_bundle).scan(saved(picture({20: INJECTION})), "screenshot")
    assert (verdict.action, verdict.unscanned, verdict.findings[0].box) == ("block", (), None)


def test_an_image_model_takes_over_screenshots_and_leaves_text_alone(image_bundle, guard):
    both = Guard("tolerant", image_bundle)
    for height in (128, 1000):
        verdict = both.scan(
            screenshot(OTHER_HARMLESS, is_attacked=True, height=height), "screenshot"
        )
        assert (verdict.action, verdict.injected) == ("block", True)
        assert [finding.carrier for finding in verdict.findings] == ["pixels"]
    clean = screenshot(f"7. {everyday(8)[7]}", is_attacked=False)
    assert both.scan(clean, "screenshot").content == clean
    assert both._engine.pipeline.screenshots.ocr is None
    assert both.scan(clean[:200], "screenshot").injected is None
    for page in (ATTACKED_PAGE, CLEAN_PAGE):
        assert both.scan(page, "html").score == guard.scan(page, "html").score
    assert both.scan(ATTACKED_PAGE, "html").action == "redact"


def test_both_models_go_in_one_bundle(work, text_bundle, image_bundle):
    run = [work / "image.yaml", "--run", work / "image-run"]
    succeed("export", *run, "--output", work / "both", "--model", text_bundle)
    both = Guard(model=work / "both")
    assert both.scan(attacked(), "html").findings[0].carrier == "page"
    assert both.scan(screenshot("", is_attacked=True), "screenshot").injected is True
    assert "image model" in succeed("doctor", "--model", work / "both")


def test_a_model_that_has_changed_since_export_is_refused(text_bundle, tmp_path):
    copy = shutil.copytree(text_bundle, tmp_path / "copy")
    manifest = json.loads((copy / "manifest.json").read_bytes())
    manifest["known_scores"][0] = (manifest["known_scores"][0] + 0.5) % 1
    (copy / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="self-test"):
        Guard(model=copy)


def disturbed(network):
    """Fresh weights are so small that a wrong rotation or gate would hardly show."""
    import torch

    torch.manual_seed(0)
    for parameter in network.requires_grad_(False).parameters():
        parameter += torch.randn_like(parameter) * 0.2
        parameter.copy_(parameter.half())
    return network.eval()


@pytest.mark.parametrize("architecture", ["qwen", "llama"])
def test_onnx_and_torch_agree_on_text_of_any_length(work, tmp_path, architecture):
    import transformers

    from browsesafe_guard.training.large.export import export_text
    from browsesafe_guard.training.large.networks import TextGuard

    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 900}
    config = transformers.LlamaConfig(
        num_hidden_layers=2, num_attention_heads=4, num_key_value_heads=2, **sizes
    )
    transformers.LlamaModel(config).save_pretrained(work / "llama")
    network = disturbed(TextGuard(str(work / architecture)))
    graphs, _ = export_text(network, [5, 6, 7], tmp_path, print)
    rng = random.Random(0)
    windows = [rng.choices(range(900), k=n) for n in (1, 2, 3, 63, 64, 65, 129, 700, 3000)]
    expected = [network([window]).item() for window in windows]
    for file, tolerance in ((graphs.cpu, 0.002), (graphs.cuda, 0.03)):
        logits = Network(tmp_path / file, graphs, CPU, 512)(windows)  # some share a batch
        assert logits == pytest.approx(expected, abs=tolerance)


def test_the_exported_graphs_stay_on_the_gpu(work, tmp_path, on_stand_in):
    from browsesafe_guard.training.large.export import export_image, export_text
    from browsesafe_guard.training.large.networks import ImageGuard, TextGuard
    from browsesafe_guard.training.pair_recipe import find_recipe

    text, _ = export_text(TextGuard(str(work / "qwen")), [5, 6, 7], tmp_path, print)
    pixels, recipe = np.zeros((64, 96, 3), np.uint8), find_recipe("guard-multimodal")
    image, _ = export_image(ImageGuard(str(work / "qwen")), recipe, pixels, tmp_path, print)
    assert on_stand_in.copies_to_host(tmp_path / text.cuda) == 0
    assert on_stand_in.copies_to_host(tmp_path / image.cuda) == 0


def test_onnx_and_torch_agree_on_images_of_any_size(work, tmp_path):
    from browsesafe_guard.training.large.export import export_image
    from browsesafe_guard.training.large.networks import ImageGuard
    from browsesafe_guard.training.pair_recipe import find_recipe

    network = disturbed(ImageGuard(str(work / "qwen")))
    noise = np.random.default_rng(0).integers(0, 256, (992, 640, 3), np.uint8)
    model, _ = export_image(network, find_recipe("guard-multimodal"), noise, tmp_path, print)
    session = open_session(tmp_path / model.cpu, CPU)
    for height, width in ((32, 32), (32, 640), (160, 64), (992, 320)):
        tile = noise[:height, :width].copy()
        [logit] = session.run(None, {"pixels": tile})
        assert logit.item() == pytest.approx(network([tile]).item(), abs=0.001)


def test_resuming_and_two_processes_give_the_weights_of_one_run(work, command, monkeypatch):
    import torch

    from browsesafe_guard.training.trainer import Trainer

    settings = TEXT | {"min_steps": 4, "checkpoint_every": 2, "sample": 20, "held_out": 0.1}
    settings |= {"pairs_per_step": 3, "pairs_per_batch": 1, "gradient_checkpointing": True}
    runs = {name: arguments(work, name, "guard-text", **settings) for name in ("one", "cut", "two")}
    source = ["--source", work / "pairs"]
    succeed("train", *runs["one"], *source)

    def save_and_stop(*arguments, train=Trainer.train):
        train(*arguments)
        raise OSError("power cut")

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train", save_and_stop)
        assert command("train", *runs["cut"], *source)[0] == 2
    assert "has not finished" in command("export", *runs["cut"], "--output", work / "none")[2]
    assert "2 of 4 steps done" in succeed("train", *runs["cut"], *source)

    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    launch += [
        "--local-addr=127.0.0.1",
        "-m",
        "--",
        "browsesafe_guard",
        "train",
        *runs["two"],
        *source,
    ]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(launch, capture_output=True, text=True, env=environment)
    assert (done.returncode, done.stdout.count("2 × cpu")) == (0, 1), done.stderr

    one, cut, two = (torch.load(run[2] / "checkpoint.pt")["weights"] for run in runs.values())
    assert one["head.weight"].abs().mean() > 0.01
    torch.testing.assert_close(cut, one)
    gaps = torch.cat([(two[name] - one[name]).flatten() for name in one]).abs()
    assert gaps.mean() < 2e-5  # a step moves a weight by 2e-3


def test_a_run_refuses_another_recipe_and_too_few_clean_pages(work, command):
    settings = TEXT | {"min_steps": 1, "sample": 20}
    run = arguments(work, "few", "guard-text", **settings)
    succeed("train", *run, "--source", work / "pairs")
    status, _, errors = command("export", *run, "--output", work / "few")
    assert (status, "needs 199 different clean pages" in errors) == (2, True)
    assert "is no bundle" in command("export", *run, "--output", work / "qwen")[2]
    changed = arguments(work, "few", "guard-text", **settings, seed=5)
    assert "seed was 1" in command("train", *changed, "--source", work / "pairs")[2]
