"""Install an integration as a user gets it, for the tests of the quick starts."""

import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def install(integration, folder, *more):
    """Builds the wheels, and puts them in a new environment. Gives its folder of programs."""

    def uv(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True, cwd=folder)

    for project in (ROOT, ROOT / "integrations" / integration):
        uv("build", "--wheel", "--out-dir", "wheels", project)
    uv("venv", "--python", sys.executable, "environment")
    uv("pip", "install", "--python", "environment", *(folder / "wheels").glob("*.whl"), *more)
    return folder / "environment/bin"


def quick_start(integration, heading, language):
    """The first block of that language under that heading of the README."""
    readme = (ROOT / "integrations" / integration / "README.md").read_text()
    block = re.search(rf"```{language}\n(.*?)```", readme.partition(heading)[2], re.DOTALL)[1]
    assert len(block.splitlines()) <= 10
    return block
