import os
import subprocess

import pytest
from built_packages import ROOT, install, quick_start
from samples import ATTACKED_PAGE, CANARY
from tool_samples import NOTICE

# In place of the provider's model: one that reads the page, and gives what it got as its answer.
MODEL = """
import browser_use
from browser_harness import _ipc
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

def answer(messages, info):
    if len(messages) > 1:
        return ModelResponse([TextPart(str(messages[2].parts[0].content))])
    code = "goto_url(%r); wait_for_load(); print(js('document.body.innerText'))"
    return ModelResponse([ToolCallPart("python", {"code": code})])

_ipc.owner = getattr(_ipc, "owner", lambda: "default")  # as in conftest.py
browser_use.ChatOpenAI = lambda name: FunctionModel(answer)
"""


@pytest.mark.slow
def test_the_quick_start_runs_from_built_packages(tmp_path, serve):
    overrides = ROOT / "integrations/browser-use/overrides.txt"
    programs = install("browser-use", tmp_path, "--override", overrides, "browser-use>=1")
    script = MODEL % serve(ATTACKED_PAGE) + quick_start("browser-use", "# browsesafe", "python")
    done = subprocess.run(
        [programs / "python", "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": ""},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert NOTICE in done.stdout, done.stderr
    assert CANARY not in done.stdout
