"""ONNX Runtime sessions, on a provider that is known to have loaded."""

import contextlib
import ctypes
import io
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from browsesafe_guard.detector.bundle import Graphs
from browsesafe_guard.detector.windows import Window, batches, pad
from browsesafe_guard.errors import InputError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import

import onnxruntime

RUNTIME_VERSION: str = onnxruntime.__version__
CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
DEVICES = ("auto", "cpu", "cuda")
_FATAL_ONLY = 4
_SLOWER_ON_A_CPU = ["SkipLayerNormFusion"]  # than the two operators that it replaces


class CudaUnavailable(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"CUDA is not usable: {reason}")
        self.reason = reason


class Network:
    """One graph, scoring windows in batches of similar length."""

    def __init__(self, path: Path, graphs: Graphs, provider: str, batch_tokens: int) -> None:
        self._graphs = graphs
        self._batch_tokens = batch_tokens
        self._slack = 2.0 if provider == CUDA else 1.3
        self.session = open_session(path, provider)

    def __call__(self, windows: Sequence[Window]) -> NDArray[np.float64]:
        prefix, suffix = self._graphs.prefix, self._graphs.suffix
        if prefix or suffix:
            windows = [prefix + window + suffix for window in windows]
        lengths = np.fromiter(map(len, windows), np.int64, len(windows))
        logits = np.empty(len(windows))
        for batch in batches(lengths, self._batch_tokens, self._slack):
            ids, mask = pad([windows[index] for index in batch.tolist()])
            logits[batch] = self.session.run(None, {"input_ids": ids, "attention_mask": mask})[0]
        if not np.isfinite(logits).all():
            raise FloatingPointError("the graph gave a score that is not a number")
        return logits


def check_device(device: str) -> None:
    if device.lower() not in DEVICES:
        raise InputError(f"unknown device {device!r}: use one of {', '.join(DEVICES)}")


def open_session(path: Path, provider: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = min(_usable_cores(), 4)  # these graphs gain little from more
    # An idle thread that spins takes its core from the browser and the tokenizer.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not _has_vnni():  # signed 8-bit products would saturate; the cure is half again as slow
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.enable_mem_pattern = False  # it plans for one input shape, and ours all differ
    if provider == CUDA:
        return _open_on_cuda(path, options)
    try:
        return onnxruntime.InferenceSession(
            path, options, [CPU], enable_fallback=False, disabled_optimizers=_SLOWER_ON_A_CPU
        )
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise InputError(f"{path}: damaged bundle: {_first_line(error)}") from error


def _open_on_cuda(path: Path, options: Any) -> Any:
    if CUDA not in onnxruntime.get_available_providers():
        raise CudaUnavailable("this build of ONNX Runtime has no CUDA; install onnxruntime-gpu")
    if not _has_driver():
        raise CudaUnavailable("no NVIDIA driver was found")
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints what it cannot find
            onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(path, options, [CUDA, CPU], enable_fallback=False)
    except Exception as error:
        raise CudaUnavailable(_first_line(error)) from error
    # The provider is listed as available even where it cannot load; only the session knows.
    if session.get_providers()[0] != CUDA:
        raise CudaUnavailable("its libraries did not load; install browsesafe-guard[cuda]")
    return session


def _has_driver() -> bool:
    """Asking ONNX Runtime instead would cost time, and a page of errors on stderr."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True


def _has_vnni() -> bool:
    """NumPy's names for the x86 processors from Cascade Lake and from Ice Lake on."""
    extensions: Any = np.show_config("dicts")["SIMD Extensions"]
    return not {"AVX512_CLX", "AVX512_ICL"}.isdisjoint(extensions.get("found", ()))


def _usable_cores() -> int:
    if (share := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():  # Ray sets it for a replica
        return max(1, int(share))
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300]
