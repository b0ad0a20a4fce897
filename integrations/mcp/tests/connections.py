import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from mcp import Client, StdioServerParameters
from samples import INJECTION, SECRET

COMMAND = str(Path(sys.executable).with_name("browsesafe-guard-mcp"))
FAKE_COMMAND = [sys.executable, str(Path(__file__).with_name("fake_command.py"))]
TOY = [sys.executable, str(Path(__file__).with_name("toy_server.py"))]
ENVIRONMENT = {"POISON": INJECTION, "SHOP_TOKEN": SECRET, "TOY_TOKEN": "open-sesame"}


def guarded(server, *options):
    return [*FAKE_COMMAND, *map(str, options), "--", *server]


def connect(command, cwd=None, **options):
    server = StdioServerParameters(command=command[0], args=command[1:], env=ENVIRONMENT, cwd=cwd)
    return Client(server, **options)


@contextmanager
def listening(command, **environment):
    """Runs a program whose first line on stderr ends with its URL, and gives that."""
    environment = os.environ | ENVIRONMENT | environment
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()
            assert "Traceback" not in process.communicate(timeout=60)[1]
