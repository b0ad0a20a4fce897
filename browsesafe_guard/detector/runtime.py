"""ONNX Runtime sessions, on a provider that is known to have loaded."""

import contextlib
import ctypes
import io
import os
import weakref
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from browsesafe_guard.detector import cuda
from browsesafe_guard.detector.cuda import CudaUnavailable
from browsesafe_guard.errors import InputError, Unreadable
from browsesafe_guard.support.cores import usable_cores
from browsesafe_guard.support.locks import Lock

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read once, at import

import onnxruntime

RUNTIME_VERSION: str = onnxruntime.__version__
CPU = "CPUExecutionProvider"
CUDA = "CUDAExecutionProvider"
DEVICES = ("auto", "cpu", "cuda")
_FATAL_ONLY = 4
_SLOWER_ON_A_CPU = ["SkipLayerNormFusion"]  # than the two operators that it replaces
_FORKED = "CUDA cannot be used in a forked process; make the Guard after the fork"


class Graph:
    """One ONNX file, ready to run. A forked child opens it again, since a fork copies no thread."""

    def __init__(
        self, path: Path, provider: str, device_bytes: int | None = None, threads: int | None = None
    ) -> None:
        self.path, self.provider = path, provider
        self._open = partial(open_session, path, provider, device_bytes, threads)
        self._session: Any = self._open()
        self._opening = Lock()
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        _graphs.add(self)

    def run(self, **inputs: Any) -> Any:
        """Its first output."""
        if self._session is None:
            if self.provider == CUDA:
                raise Unreadable(_FORKED)
            with self._opening:
                self._session = self._session or self._open()
        return self._session.run(None, inputs)[0]

    def leave_to_parent(self) -> None:
        # Never freed, not even at exit: that would wait for threads that are not there.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._session))
        self._session = None


def _after_fork() -> None:
    for graph in _graphs:
        graph.leave_to_parent()


_graphs: weakref.WeakSet[Graph] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def check_device(device: str) -> None:
    if device.lower() not in DEVICES:
        raise InputError(f"unknown device {device!r}: use one of {', '.join(DEVICES)}")


def open_session(
    path: Path,
    provider: str,
    device_bytes: int | None = None,
    threads: int | None = None,
    profile: Path | None = None,
) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    options.intra_op_num_threads = threads or usable_cores()
    # An idle thread that spins takes its core from the browser and the tokenizer.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not _has_vnni():  # signed 8-bit products would saturate; the cure is half again as slow
        options.add_session_config_entry("session.x64quantprecision", "1")
    options.enable_mem_pattern = False  # it plans for one input shape, and ours differ
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    if provider == CUDA:
        return _open_on_cuda(path, options, device_bytes)
    try:
        return onnxruntime.InferenceSession(
            path, options, [CPU], enable_fallback=False, disabled_optimizers=_SLOWER_ON_A_CPU
        )
    except Exception as error:  # ONNX Runtime's errors share no base class
        problem = str(error).strip().partition("\n")[0][:300]
        raise InputError(f"{path}: damaged bundle: {problem}") from error


def _open_on_cuda(path: Path, options: Any, device_bytes: int | None) -> Any:
    if CUDA not in onnxruntime.get_available_providers():
        raise CudaUnavailable("this build of ONNX Runtime has no CUDA; install onnxruntime-gpu")
    if not cuda.has_driver():
        raise CudaUnavailable("no NVIDIA driver was found")
    providers = [(CUDA, cuda.provider_options(device_bytes)), CPU]
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # it prints what it cannot find
            onnxruntime.preload_dlls()
        session = onnxruntime.InferenceSession(path, options, providers, enable_fallback=False)
    except Exception as error:
        raise cuda.failure(error) from error
    # The provider is listed as available even where it cannot load; only the session knows.
    if session.get_providers()[0] != CUDA:
        raise CudaUnavailable(
            f"the libraries of CUDA {cuda.built_for()} did not load; {cuda.EXTRA}"
        )
    return session


def _has_vnni() -> bool:
    """NumPy's names for the x86 processors from Cascade Lake and from Ice Lake on."""
    extensions: Any = np.show_config("dicts")["SIMD Extensions"]
    return not {"AVX512_CLX", "AVX512_ICL"}.isdisjoint(extensions.get("found", ()))
