"""browsesafe-guard review"""

import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.cli.logs import LabelsOption, LogsArgument, marks_of
from browsesafe_guard.tuning.replay import Replayer, load_manifest
from browsesafe_guard.tuning.writing import PolicyFile


def review(
    logs: LogsArgument,
    labels: LabelsOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
) -> None:
    """Serve a page on loopback to investigate a log, mark its findings and export a policy."""
    from browsesafe_guard.tuning.review.review import reviewing
    from browsesafe_guard.tuning.review.server import ReviewServer

    base, marks = PolicyFile(policy), marks_of(logs, labels)
    replayer = Replayer(base.policy, load_manifest(model))
    print("Reading the log...", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a temporary index must be removed
    with (
        suppress(KeyboardInterrupt),
        reviewing(logs, marks, base, replayer) as log,
        ReviewServer(log, port) as server,
    ):
        print(f"Open {server.url}")
        print(f"Labels are saved to {common.printable(str(marks.path))}", flush=True)
        server.serve_forever()
