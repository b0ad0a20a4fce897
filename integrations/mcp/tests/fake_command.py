"""`browsesafe-guard-mcp`, with the fake detector in place of the model."""

import sys
from pathlib import Path

from browsesafe_guard_mcp import command

from browsesafe_guard import Guard

sys.path.append(str(Path(__file__).parents[3] / "tests"))


def with_fake(policy, model, device, audit):
    from samples import FAKE

    return Guard(policy, FAKE, device, audit=audit)


command.Guard = with_fake
command.app()
