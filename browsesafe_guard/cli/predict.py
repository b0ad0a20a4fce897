"""browsesafe-guard predict"""

from pathlib import Path
from typing import Annotated, Literal

import typer

from browsesafe_guard.cli import common
from browsesafe_guard.cli.detectors import KINDS, ViewsOption, chosen_views, load_detectors
from browsesafe_guard.errors import InputError

_UNDECIDED = {"abstain": None, "injected": True, "clean": False}


def predict(
    source: Annotated[str, typer.Option(help="A folder or hf:org/name@rev that has test/data.")],
    output: Annotated[Path, typer.Option(help="The file. Its other views are kept.")],
    views: ViewsOption = None,
    detector: Annotated[str | None, typer.Option(help=f"{KINDS}.")] = None,
    undecided: Annotated[
        Literal["abstain", "injected", "clean"],
        typer.Option(case_sensitive=False, help="What to write for a page with no decision."),
    ] = "abstain",
    policy: common.PolicyOption = "balanced",
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
    audit: common.AuditOption = None,
) -> None:
    """Write a BrowseSafe++ leaderboard file for the unlabelled test pages."""
    common.require_extra("bench")
    from browsesafe_guard.benchmark.data import UnlabelledPages
    from browsesafe_guard.benchmark.leaderboard import write_leaderboard

    if detector and model:
        raise InputError("give --detector or --model, not both")
    wanted, pages = chosen_views(views), UnlabelledPages(source)
    [contender] = load_detectors([detector] if detector else [], model, policy, device, audit)
    readable = [view for view in wanted if view in contender.views]
    if views and readable != wanted:
        raise InputError(f"{contender.name} reads only {', '.join(contender.views)}")
    reasons = write_leaderboard(
        pages, contender, readable, output, _UNDECIDED[undecided], common.with_progress
    )
    for view, counts in reasons.items():
        print(f"{view}: {len(pages) - counts.total()} of {len(pages)} pages decided")
        for reason, count in counts.most_common(5):
            print(common.printable(f"  {count} {reason}"))
    print(f"Wrote {output}")
    if undecided == "abstain" and (partial := [view for view in reasons if reasons[view]]):
        raise InputError(
            f"the leaderboard will not publish {', '.join(partial)}, where some pages have no "
            "decision: run again to retry them, or choose with --undecided"
        )
