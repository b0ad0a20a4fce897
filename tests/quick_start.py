"""Take a quick start out of its page, and run it from built packages outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def quick_start(page):
    """The blocks of code in that section, which may not grow past ten lines each."""
    section = (ROOT / page).read_text().split("## Quick start\n")[1].split("\n## ")[0]
    blocks = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    assert blocks and all(len(block.splitlines()) <= 10 for block in blocks)
    return blocks


def built(folder, *projects):
    """An environment in which these come from their wheels, and their dependencies from here."""
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder]
    subprocess.run([*install, *(ROOT / project for project in projects)], check=True)
    path = os.pathsep.join([str(folder / "bin"), os.environ["PATH"]])
    return os.environ | {"PYTHONPATH": str(folder), "PATH": path}
