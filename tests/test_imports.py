import subprocess
import sys

OPTIONAL = {
    "mitmproxy",
    "ray",
    "torch",
    "pyarrow",
    "matplotlib",
    "PIL",
    "cv2",
    "pypdf",
    "scrubadub",
}


def test_the_library_and_the_command_start_without_any_extra():
    program = "import sys, browsesafe_guard.cli, browsesafe_guard.playwright; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert OPTIONAL.isdisjoint(loaded.stdout.decode().split())
