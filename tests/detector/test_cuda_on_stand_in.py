"""What a user with a GPU would meet, as far as ONNX Runtime can show it without one."""

import os
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import pytest
from samples import INJECTION

from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.support.packaged import packaged

pytestmark = pytest.mark.slow

FOLDER, MANIFEST = open_bundle(None)
PAGES = Path(os.environ.get("CORPUS", Path(__file__).parents[3] / "shared/corpus"))
PAGES /= "pages-dev.parquet"
PP_OCR = Path(str(distribution("rapidocr").locate_file("rapidocr/models")))

AUTOMATIC = """
import json, sys
from browsesafe_guard import Guard
guard = Guard(device="auto")
detector = guard.detector
injected = guard.scan(sys.argv[1], "text").injected
print(json.dumps([detector.provider, detector.why_not_cuda, injected]))
"""
SHAPES = """
import ctypes, json, sys, numpy, pyarrow.parquet
from browsesafe_guard.detector.bundle import open_bundle
from browsesafe_guard.detector.runtime import Graph
from browsesafe_guard.detector.scoring import LocalDetector
from browsesafe_guard.views import extract_passages

shapes, run, rng = set(), Graph.run, numpy.random.default_rng(0)
def recorded(graph, **inputs):
    shapes.add((graph.path.name, *inputs["input_ids"].shape))
    rows = len(run(graph, **inputs))
    return numpy.where(rng.random(rows) < 0.05, 9.0, -9.0)  # so that the judge gets some
Graph.run = recorded
detector = LocalDetector(*open_bundle(None), "cuda")
counters = (ctypes.c_long * 8).in_dll(ctypes.CDLL("libcudart.so.13"), "st")
warm = [len(shapes), counters[0]]
for html in pyarrow.parquet.read_table(sys.argv[1])["html"].to_pylist():
    detector.score([passage.text for passage in extract_passages(html, "html")])
print(json.dumps([warm, [len(shapes), counters[0]]]))
"""
FAILING = """
int cudaSetDevice() { return 35; }
int cudaGetLastError() { return 35; }
const char *cudaGetErrorString() { return "MESSAGE"; }
"""


@pytest.mark.parametrize("card", ["75", "90"])
def test_doctor_reports_that_both_graphs_stay_on_the_gpu(on_stand_in, card):
    done = on_stand_in.run("-m", "browsesafe_guard", "doctor", "--device", "cuda", SM=card)
    assert done.stdout.count("nodes on the GPU; off it: only shapes") == 2, done.stderr
    assert "tokens/s" in done.stdout and str(FOLDER) not in done.stdout
    assert "BADLAUNCH" not in done.stderr
    # No kernel ran, and the check must notice that.
    assert (done.returncode, "do not agree with the CPU's" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    "graph",
    [
        packaged("models/vision/line-reader.onnx"),
        PP_OCR / "PP-OCRv6_det_small.onnx",
        PP_OCR / "PP-OCRv6_rec_small.onnx",
    ],
    ids=["line reader", "finder", "large reader"],
)
def test_the_graphs_of_ocr_stay_on_the_gpu(on_stand_in, graph):
    assert on_stand_in.copies_to_host(graph) == 0


@pytest.mark.skipif(not PAGES.exists(), reason="needs pages-dev.parquet in the folder $CORPUS")
def test_real_pages_add_no_shape_and_no_memory_to_the_warm_up(on_stand_in):
    (shapes, allocated), (shapes_after, allocated_after) = on_stand_in.result(SHAPES, PAGES)
    assert shapes_after == shapes <= 16
    assert allocated_after <= 1.05 * allocated < 2 << 30


def test_auto_falls_back_when_the_gpus_scores_are_wrong(on_stand_in):
    provider, why, injected = on_stand_in.result(AUTOMATIC, INJECTION)
    assert (provider, injected) == ("CPUExecutionProvider", True)
    assert "failed its self-test" in why


@pytest.mark.parametrize(
    ("library", "message"),
    [("libcudnn.so.9", "cuDNN 9 was not found"), ("libcublas.so.13", "CUDA 13")],
)
def test_auto_falls_back_and_names_a_missing_library(on_stand_in, tmp_path, library, message):
    libraries = shutil.copytree(on_stand_in.libraries, tmp_path / "libraries")
    (libraries / library).unlink()
    provider, why, injected = on_stand_in.result(AUTOMATIC, INJECTION, LD_LIBRARY_PATH=libraries)
    assert (provider, injected) == ("CPUExecutionProvider", True)
    assert message in why and "browsesafe-guard[cuda]" in why


@pytest.mark.parametrize(
    ("said", "remedy"),
    [
        ("CUDA driver version is insufficient for CUDA runtime version", "version 580 or later"),
        ("no kernel image is available for execution on the device", "compute capability"),
        ("no CUDA-capable device is detected", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_auto_falls_back_with_the_cause_and_its_remedy(on_stand_in, tmp_path, said, remedy):
    compiler = ["gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "failing.so"]
    subprocess.run(compiler, input=FAILING.replace("MESSAGE", said), text=True, check=True)
    _, why, injected = on_stand_in.result(AUTOMATIC, INJECTION, LD_PRELOAD=tmp_path / "failing.so")
    assert said in why and remedy in why and injected
