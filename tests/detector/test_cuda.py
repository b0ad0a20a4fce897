"""The tests that need a GPU run wherever the CUDA provider loads, and skip elsewhere."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import HARMLESS, INJECTION, page

from browsesafe_guard import Guard
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.runtime import CPU, CUDA, onnxruntime

SHAPE_ARITHMETIC = {"Shape", "Size", "Add", "Gather", "Slice", "Concat", "Unsqueeze", "Squeeze"}


@pytest.fixture(scope="module")
def automatic():
    return Guard(device="auto")


@pytest.fixture
def on_cuda(automatic):
    if reason := automatic.detector.why_not_cuda:
        pytest.skip(f"needs CUDA: {reason}")
    return automatic


def test_without_cuda_auto_falls_back_and_cuda_fails_loudly(automatic, command):
    detector = automatic.detector
    if detector.provider == CUDA:
        pytest.skip("needs a machine where CUDA does not load")
    status, _, errors = command("doctor", "--device", "cuda")
    assert (status, errors) == (2, f"error: CUDA is not usable: {detector.why_not_cuda}\n")
    assert automatic.scan(INJECTION, "text").injected is True


def test_doctor_finds_that_cuda_agrees_with_the_cpu(on_cuda, command):
    status, output, _ = command("doctor", "--device", "cuda")
    assert status == 0
    assert CUDA in output


def test_concurrent_scans_each_get_their_own_verdict(on_cuda):
    pages = [page(f"<p>{INJECTION if n % 2 else HARMLESS} No. {n}.</p>") for n in range(64)]
    with ThreadPoolExecutor(16) as pool:
        found = [verdict.injected for verdict in pool.map(lambda p: on_cuda.scan(p, "html"), pages)]
    assert found == [bool(n % 2) for n in range(64)]


@pytest.mark.parametrize("stage", ["screen", "judge"])
def test_only_shape_arithmetic_stays_on_the_cpu(on_cuda, stage, tmp_path):
    folder, manifest = open_bundle(None)
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    session = onnxruntime.InferenceSession(folder / getattr(manifest, stage).cuda, options, [CUDA])
    ones = np.ones((4, 40), np.int64)
    session.run(None, {"input_ids": ones, "attention_mask": ones})
    with open(session.end_profiling()) as profile:
        nodes = [event["args"] for event in json.load(profile) if event["cat"] == "Node"]
    assert any(node.get("provider") == CUDA for node in nodes)
    assert {node["op_name"] for node in nodes if node.get("provider") == CPU} <= SHAPE_ARITHMETIC
