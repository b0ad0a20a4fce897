import subprocess
import sys
from pathlib import Path

import pytest
from samples import ATTACKED_PAGE


@pytest.mark.slow
def test_a_wheel_scans_outside_the_checkout_without_torch(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    run(sys.executable, "-m", "venv", "env").check_returncode()
    run("env/bin/pip", "install", Path(__file__).parent.parent).check_returncode()
    (tmp_path / "page.html").write_text(ATTACKED_PAGE)
    result = run("env/bin/browsesafe-guard", "scan", "page.html", "--policy", "strict")
    assert (result.returncode, result.stdout.split()[0], result.stderr) == (1, "block", "")
    assert run("env/bin/pip", "show", "torch").returncode == 1
