import ast
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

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


PUBLIC = {
    "browsesafe_guard": (
        "Channel ChatJudge ContentBlocked Finding Guard ModelReply Outgoing Policy SecondOpinion"
        " Session Verdict"
    ),
    "browsesafe_guard.playwright": "Refusal aobserve aprotect observe protect",
    "browsesafe_guard.testing": "BLOCK FakeDetector REDACT WARN",
    "browsesafe_guard.toolcalls": (
        "Blocked ModelOpinions REMOVED ResultChecker ToolCall check_block check_blocks"
        " check_description check_parts default_guard in_thread requested_url text_block"
    ),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_public_names(name):
    module = import_module(name)
    assert " ".join(sorted(module.__all__)) == PUBLIC[name]
    assert all(hasattr(module, exported) for exported in module.__all__)


def test_the_integrations_import_public_names_only():
    imported = set()
    for file in Path(__file__).parents[1].glob("integrations/*/browsesafe_guard_*/*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {(getattr(node, "module", a.name), a.name) for a in node.names}
    ours = {pair for pair in imported if pair[0].partition(".")[0] == "browsesafe_guard"}
    public = {(module, name) for module, names in PUBLIC.items() for name in names.split()}
    assert ours and ours <= public
