"""browsesafe-guard review"""

from contextlib import suppress
from typing import Annotated

import typer

from browsesafe_guard.audit.labels import labels_beside
from browsesafe_guard.cli import common
from browsesafe_guard.cli.logs import LabelsOption, LogsArgument, replayable
from browsesafe_guard.policy.schema import load_policy
from browsesafe_guard.tuning.replay import Replayer, load_manifest


def review(
    logs: LogsArgument,
    labels: LabelsOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Default: any free one.")] = 0,
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
) -> None:
    """Serve a page on loopback to read a log, label its findings and export a policy."""
    from browsesafe_guard.tuning.review.review import Review
    from browsesafe_guard.tuning.review.server import ReviewServer
    from browsesafe_guard.tuning.review.summary import LogSummary

    replayer = Replayer(load_policy(policy), load_manifest(model))
    summary = LogSummary(replayable(logs, replayer, is_base=True), replayer)
    log = Review(summary, replayer, labels or labels_beside(logs[0]))
    with ReviewServer(log, port) as server, suppress(KeyboardInterrupt):
        print(f"Open {server.url}")
        print(f"Labels are saved to {common.printable(str(log.labels_path))}", flush=True)
        server.serve_forever()
