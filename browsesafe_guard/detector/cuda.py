"""What CUDA needs of a machine, and how ONNX Runtime is told to use it. docs/cuda.md has more."""

import ctypes
import os
import re

from browsesafe_guard.errors import InputError

EXTRA = "install browsesafe-guard[cuda]"
FOR_CUDA_12 = "pip install 'onnxruntime-gpu[cuda,cudnn]<1.27'"
_OLDEST_DRIVER = {12: 525, 13: 580}
# Flash, memory-efficient and unfused. Not cuDNN's, which keeps a graph for each shape and thread.
_ATTENTION_KERNELS = 1 | 2 | 16
_LONGEST_CAUSE = 600
# ONNX Runtime puts its source file and C++ signature first, and the cause after them.
_CAUSE = re.compile(r"(?:CUDA|CUDNN|CUBLAS|cuDNN) (?:failure|error).*|(?<=Status Message: ).*")


class CudaUnavailable(InputError):
    def __init__(self, reason: str) -> None:
        super().__init__(f"CUDA is not usable: {reason}")
        self.reason = reason


def provider_options(device_bytes: int | None) -> dict[str, str]:
    options = {
        "sdpa_kernel": str(_ATTENTION_KERNELS),
        "cudnn_conv_algo_search": "HEURISTIC",  # the default times every algorithm on each shape
        "arena_extend_strategy": "kSameAsRequested",  # the default doubles it
    }
    return options | ({"gpu_mem_limit": str(device_bytes)} if device_bytes else {})


def built_for() -> int:
    """The major version of CUDA that the installed ONNX Runtime was built with."""
    import onnxruntime

    return int(str(getattr(onnxruntime, "cuda_version", "") or "12").partition(".")[0])


def has_driver() -> bool:
    """Asking ONNX Runtime instead would cost time, and a page of errors on stderr."""
    return _loads("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")


def failure(error: BaseException) -> CudaUnavailable:
    """Names the requirement that is not met, if the error shows it, and then quotes the cause."""
    message = " ".join(str(error).split())
    found = _CAUSE.search(message)
    cause = found[0][:_LONGEST_CAUSE] if found else message[-_LONGEST_CAUSE:]
    unmet = _unmet(message)
    return CudaUnavailable(f"{unmet} ({cause})" if unmet else cause)


def _unmet(message: str) -> str | None:
    if "driver version is insufficient" in message:
        major = built_for()
        needed = _OLDEST_DRIVER.get(major, f"for CUDA {major}")
        instead = f", or use CUDA 12: {FOR_CUDA_12}" * (major > 12)
        return f"the NVIDIA driver is too old; install version {needed} or later{instead}"
    if "no kernel image" in message or "unsupported toolchain" in message:
        return "this ONNX Runtime has no code for the GPU's compute capability"
    if "no CUDA-capable device" in message:
        return "no GPU is visible; check CUDA_VISIBLE_DEVICES, or a container's --gpus"
    if not _loads("cudnn64_9.dll" if os.name == "nt" else "libcudnn.so.9"):
        return f"cuDNN 9 was not found; {EXTRA}"
    return None


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
