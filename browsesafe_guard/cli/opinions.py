"""browsesafe-guard opinions"""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from browsesafe_guard.audit.lines import encode_line
from browsesafe_guard.cli.logs import LabelsOption, LogsArgument, marks_of, records_of, write_new
from browsesafe_guard.errors import InputError
from browsesafe_guard.tuning.opinions import lessons


def opinions(
    logs: LogsArgument,
    output: Annotated[Path, typer.Option(help="The file to write, for `train --labels`.")],
    labels: LabelsOption = None,
) -> None:
    """Export the logged answers of the second opinion as model-labelled examples."""
    found, left_out = lessons(records_of(logs), marks_of(logs, labels))
    counts = Counter(label.label if label.by else "own" for label in found)
    if not (counts["attack"] or counts["harmless"]):
        reasons = "; ".join(left_out) or "no second opinion gave one"
        raise InputError(f"this log has no answer to learn from: {reasons}")
    write_new(output, b"".join(map(encode_line, found)), mode=0o600)  # it holds page text
    print(f"Model-labelled: {counts['attack']:,} as attacks and {counts['harmless']:,} as harmless")
    print(f"Marked on the review page: {counts['own']:,}")
    for reason, count in left_out.most_common():
        print(f"Left out, because {reason}: {count:,}")
