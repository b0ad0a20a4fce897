"""The tests that need a GPU run wherever the CUDA provider loads, and skip elsewhere."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pictures import picture, saved
from samples import FAKE, HARMLESS, INJECTION, page

from browsesafe_guard import Guard
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.cuda_report import placements
from browsesafe_guard.detector.runtime import CPU, CUDA
from browsesafe_guard.detector.shapes import fixed_batches, ladder
from browsesafe_guard.vision import batches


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


def test_only_shape_arithmetic_stays_on_the_cpu(on_cuda):
    assert not any(found.off_device for _, found in placements(*open_bundle(None)))


@given(st.lists(st.integers(1, 82), max_size=300))
def test_every_window_is_in_a_batch_of_a_fixed_shape(lengths):
    rows_by_width = {27: ladder(100, 8, 4), 82: ladder(40, 8, 4)}
    found = list(fixed_batches(np.array(lengths, np.int64), rows_by_width))
    assert {index for batch, _ in found for index in batch} == set(range(len(lengths)))
    for batch, width in found:
        assert len(batch) in rows_by_width[width]
        assert max(lengths[index] for index in batch) <= width


def words(verdict):
    return [re.findall(r"\w+", finding.text) for finding in verdict.findings]


def test_lines_read_the_same_in_cudas_batches(monkeypatch):
    """The CPU runs the batches that CUDA would get."""
    image = saved(picture({20: INJECTION, 90: HARMLESS, 160: "OK"}))
    alone = Guard(model=FAKE).scan(image, "screenshot")
    monkeypatch.setattr(batches, "CUDA", CPU)
    batched = Guard(model=FAKE).scan(image, "screenshot")
    assert words(batched) == words(alone) != []
