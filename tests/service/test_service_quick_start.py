import json
import os
import signal
import subprocess
import sys

import pytest
from proxying import free_port
from quick_start import ROOT, quick_start


@pytest.mark.slow
def test_the_quick_start_with_only_the_light_extra(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    port = free_port()
    script = quick_start("docs/service.md")[0].replace("'.[", f"--quiet '{ROOT}[")
    script = script.replace("serve &", f"serve --listen {port} &").replace(":8000", f":{port}")
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
    with (tmp_path / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", f". env/bin/activate\n{script}"],
            cwd=tmp_path,
            env=environment,
            stdout=output,
            start_new_session=True,
        )
    try:
        assert shell.wait(900) == 0
    finally:
        os.killpg(shell.pid, signal.SIGTERM)
    verdict = json.loads((tmp_path / "output").read_text().splitlines()[-1])
    assert (verdict["action"], verdict["injected"]) == ("block", True)
    assert not list(tmp_path.glob("env/lib/*/site-packages/ray"))
