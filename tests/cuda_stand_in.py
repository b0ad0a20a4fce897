"""Libraries that let ONNX Runtime's CUDA provider place nodes and choose kernels without a GPU.

No kernel runs, so scores and times mean nothing. $CUDA_STAND_IN names the folder of its source.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = Path(os.environ.get("CUDA_STAND_IN", Path(__file__).parents[2] / "shared/cuda-stand-in"))
PLACEMENT = """
import json, sys, numpy
from pathlib import Path
from browsesafe_guard.detector.cuda_report import placement
ones = numpy.ones((4, 40), "int64")
on_device, off_device = placement(Path(sys.argv[1]), input_ids=ones, attention_mask=ones)
assert on_device
print(json.dumps(off_device))
"""
# cuDNN's convolutions are not imitated, so a graph that has some can be placed but not run.
COPIES = """
import sys, onnxruntime
options = onnxruntime.SessionOptions()
options.optimized_model_filepath = sys.argv[2]
session = onnxruntime.InferenceSession(sys.argv[1], options, ["CUDAExecutionProvider"])
assert session.get_providers()[0] == "CUDAExecutionProvider"
print(open(sys.argv[2], "rb").read().count(b"MemcpyToHost"))
"""


class StandIn:
    def __init__(self, libraries):
        self.libraries = libraries

    def run(self, *arguments, **variables):
        """Python, on what seems to be an H100."""
        env = os.environ | {"SM": "90", "LD_LIBRARY_PATH": str(self.libraries)} | variables
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=600)

    def result(self, code, *arguments, **variables):
        done = self.run("-c", code, *arguments, **variables)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def off_device(self, graph):
        return self.result(PLACEMENT, graph)

    def copies_to_host(self, graph):
        return self.result(COPIES, graph, self.libraries.parent / "placed.onnx")


def build(folder):
    if not (SOURCE / "build.py").exists():
        pytest.skip("needs the CUDA stand-in in the folder $CUDA_STAND_IN")
    headers, libraries = folder / "headers", folder / "libraries"
    uv = Path(__file__).parents[1] / ".venv/bin/uv"
    install = [uv, "pip", "install", "--python", sys.executable, "--target", headers]
    subprocess.run([*install, "nvidia-cuda-runtime<14", "nvidia-cuda-crt<14"], check=True)
    subprocess.run([sys.executable, SOURCE / "build.py", headers, libraries], check=True)
    return StandIn(libraries)
