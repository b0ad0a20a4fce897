import sys
from pathlib import Path

from mcp import Client, StdioServerParameters
from samples import INJECTION

COMMAND = str(Path(sys.executable).with_name("browsesafe-guard-mcp"))
TOY = [sys.executable, str(Path(__file__).with_name("toy_server.py"))]
NOTICE = "browsesafe-guard blocked this content"


def guarded(server, *options):
    return [COMMAND, "--device", "cpu", *map(str, options), "--", *server]


def connect(command, cwd=None, **options):
    environment = {"POISON": INJECTION}
    server = StdioServerParameters(command=command[0], args=command[1:], env=environment, cwd=cwd)
    return Client(server, **options)
