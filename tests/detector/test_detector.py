import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub.constants
import numpy as np
import pytest
from proxying import wait_until
from samples import HARMLESS, INJECTION, OTHER_HARMLESS, page

from browsesafe_guard import Guard
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.cuda_report import compared_with_cpu
from browsesafe_guard.detector.networks import Network
from browsesafe_guard.detector.runtime import CPU
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.detector.sharing import SharedBatches
from browsesafe_guard.detector.windows import batches
from browsesafe_guard.support.cache import Cache

FOLDER, MANIFEST = open_bundle(None)


@pytest.fixture
def detector():
    return LocalDetector(FOLDER, MANIFEST, "cpu")


def test_the_bundle_fits_its_budget():
    assert sum(file.stat().st_size for file in FOLDER.iterdir()) <= 70_000_000


@pytest.mark.parametrize("stage", ["screen", "judge"])
def test_the_fp16_graph_agrees_with_the_int8_graph_whatever_the_padding(detector, stage):
    graphs = getattr(MANIFEST, stage)
    windows = detector.windows.tokens([INJECTION, HARMLESS, OTHER_HARMLESS, f"Hi. {INJECTION}"])
    int8 = getattr(detector, stage)(windows)
    batched = Network(FOLDER / graphs.cuda, graphs, CPU, 4096)(windows)
    alone = Network(FOLDER / graphs.cuda, graphs, CPU, 1)(windows)
    assert list(batched > 0) == [True, False, False, True]
    assert batched == pytest.approx(int8, abs=0.5)
    assert batched == pytest.approx(alone, abs=0.05)


def test_doctors_comparison_runs_on_the_fp16_graphs(detector):
    detector.screen = Network(FOLDER / MANIFEST.screen.cuda, MANIFEST.screen, CPU, 4096)
    detector.judge = Network(FOLDER / MANIFEST.judge.cuda, MANIFEST.judge, CPU, 4096)
    assert str(list(compared_with_cpu(detector))).count("scores differ by 0.0") == 2
    detector.judge = lambda windows: np.zeros(len(windows))
    with pytest.raises(ValueError, match="do not agree"):
        list(compared_with_cpu(detector))


FORKING = """
import os, sys
from browsesafe_guard import Guard
guard = Guard(device="cpu")
guard.scan("<p>One.</p><p>Two.</p>", "html")
if os.fork() == 0:
    sys.exit(7 if guard.scan(f"<p>{sys.argv[1]}</p><p>Three.</p>", "html").injected else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]), guard.scan(sys.argv[1], "text").injected)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_scans_and_exits_and_so_does_its_parent():
    command = [sys.executable, "-c", FORKING, INJECTION]
    threaded = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, env=threaded)
    assert done.stdout == "7 True\n"


def test_a_very_long_text_has_the_tokens_of_its_words(detector):
    [once], [often] = (detector.windows.tokens([f" {HARMLESS}" * n]) for n in (2, 2000))
    assert often[-len(once) // 2 :] == once[-len(once) // 2 :]
    assert len(often) == pytest.approx(1000 * len(once), abs=1000)


def test_the_bundle_loads_when_an_installer_has_hard_linked_its_files(bundle, tmp_path):
    shutil.copytree(bundle.folder, tmp_path / "linked", copy_function=os.link)
    assert Guard(model=tmp_path / "linked", device="cpu").scan(INJECTION, "text").injected


def test_a_score_does_not_depend_on_the_other_passages(detector):
    alone = detector.score([INJECTION]).by_text[INJECTION]
    detector.cache.clear()
    together = detector.score([f"{INJECTION} Now!", INJECTION, HARMLESS]).by_text[INJECTION]
    assert together == pytest.approx(alone, abs=1e-6)


def test_a_known_passage_is_not_scored_again(monkeypatch):
    guard = Guard(device="cpu")
    guard.scan(page(f"<p>{INJECTION}</p>"), "html")
    monkeypatch.setattr(guard.detector, "screen", None)
    verdict = guard.scan(INJECTION, "text")
    assert (verdict.injected, verdict.unscanned) == (True, ())


def test_the_cache_is_bounded_and_keeps_what_is_used():
    cache = Cache(2)
    cache.put_many({b"a": 1, b"b": 2})
    cache.get_many([b"a"])
    cache.put_many({b"c": 3})
    assert cache.get_many([b"a", b"b", b"c"]) == {b"a": 1, b"c": 3}


def test_batches_hold_windows_of_like_length_once_each():
    lengths = np.random.default_rng(0).integers(1, 81, 500)
    found = list(batches(lengths, tokens=512, slack=1.3))
    assert sorted(np.concatenate(found)) == list(range(500))
    for batch in found:
        assert lengths[batch].max() <= lengths[batch].min() * 1.3 + 2
        assert lengths[batch].max() * len(batch) <= 512


def test_scans_that_wait_for_the_device_share_one_batch():
    sizes, busy, release = [], threading.Event(), threading.Event()

    def device(windows):
        sizes.append(len(windows))
        busy.set()
        release.wait(30)
        return np.array([float(window[0]) for window in windows])

    shared = SharedBatches(device)
    with ThreadPoolExecutor(4) as pool:
        results = [pool.submit(shared, [[0]])]
        busy.wait(30)
        results += [pool.submit(shared, [[n]] * n) for n in (1, 2, 3)]
        wait_until(lambda: len(shared._waiting) == 3)
        release.set()
    assert [list(result.result()) for result in results] == [[0], [1], [2, 2], [3, 3, 3]]
    assert sizes == [1, 6]


def test_the_self_test_refuses_a_model_that_finds_nothing(bundle):
    bundle.edit(lambda manifest: manifest.update(gate=1000))
    with pytest.raises(ValueError, match="self-test"):
        Guard(model=bundle.folder, device="cpu")


def test_the_self_test_refuses_wiped_weights(bundle):
    bundle.replace("weights.bin", bytes((FOLDER / "weights.bin").stat().st_size))
    with pytest.raises(ValueError, match="self-test"):
        Guard(model=bundle.folder, device="cpu")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: os.truncate(b.folder / "weights.bin", 9), "weights.bin does not match"),
        (lambda b: (b.folder / "tokenizer.json").unlink(), "tokenizer.json: No such file"),
        (lambda b: (b.folder / "manifest.json").write_text("{"), "Invalid JSON"),
        (lambda b: (b.folder / "manifest.json").unlink(), "not a model bundle"),
        (lambda b: b.edit(lambda m: m.update(version=2)), "version"),
        (lambda b: b.edit(lambda m: m.update(tokenizer="../x")), "tokenizer"),
        (lambda b: b.replace("judge.int8.onnx", b"junk"), "damaged bundle"),
        (lambda b: b.replace("tokenizer.json", b"{}"), "damaged bundle"),
    ],
)
def test_a_damaged_bundle_gets_one_line_and_status_2(bundle, command, damage, message):
    damage(bundle)
    status, output, errors = command("scan", __file__, "--model", bundle.folder, "--device", "cpu")
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_a_bundle_on_the_hub_is_fetched_by_name_and_revision(monkeypatch, tmp_path):
    asked = []

    def download(repository, name=None, *, revision, local_dir, allow_patterns=()):
        asked.append((repository, revision))
        local_dir.mkdir(parents=True, exist_ok=True)
        for file in [name] if name else allow_patterns:
            shutil.copy(FOLDER / file, local_dir)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HOME", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    with pytest.raises(ValueError, match="not a model bundle"):
        Guard(model="acme/guard")
    assert not asked
    assert Guard(model="hf:acme/guard@v2").scan(INJECTION, "text").injected is True
    assert set(asked) == {("acme/guard", "v2")}
