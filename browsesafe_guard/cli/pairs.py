"""browsesafe-guard pairs"""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from browsesafe_guard import Guard
from browsesafe_guard.cli import common
from browsesafe_guard.cli.detectors import chosen
from browsesafe_guard.errors import InputError

if TYPE_CHECKING:
    from browsesafe_guard.detector.chat import Chat

app = typer.Typer(help="Make attacked and clean twins, to train on or to test with.")

_VERSION = 1


@app.command()
def build(
    pages: Annotated[Path, typer.Argument(help="A folder of HTML files, or a Parquet file.")],
    output: Annotated[Path, typer.Option(help="A new folder, or that of a stopped build.")],
    injections: Annotated[
        Path | None,
        typer.Option(help="JSON Lines or Parquet. Without it, the pages are taken as flagged."),
    ] = None,
    placement: Annotated[
        list[str] | None, typer.Option(help="Use only this placement; repeatable.")
    ] = None,
    sample: Annotated[int | None, typer.Option(min=1, help="Draw this many pages.")] = None,
    test_share: Annotated[
        float, typer.Option(min=0, max=1, help="The share of sites for the test split.")
    ] = 0,
    seed: int = 0,
    panel: Annotated[
        list[str] | None, typer.Option(help="MODEL@URL that must confirm each pair; repeatable.")
    ] = None,
    rewriter: Annotated[str | None, typer.Option(help="MODEL@URL that invents names.")] = None,
    checker: Annotated[
        str | None, typer.Option(help="MODEL@URL that looks for leftovers. Default: the rewriter.")
    ] = None,
    model: common.ModelOption = None,
    device: common.DeviceOption = "auto",
) -> None:
    """Turn flagged pages, or clean pages and injections, into pairs in the BrowseSafe++ layout."""
    common.require_extra("pairs")
    from browsesafe_guard.benchmark.pairs.build import Build
    from browsesafe_guard.benchmark.pairs.builder import PairBuilder
    from browsesafe_guard.benchmark.pairs.inputs import Pages, read_injections
    from browsesafe_guard.benchmark.pairs.placements import PLACEMENTS
    from browsesafe_guard.benchmark.pairs.rendering import open_renderer
    from browsesafe_guard.benchmark.pairs.supply import Supply
    from browsesafe_guard.detector.bundle import checksum

    if checker and not rewriter:
        raise InputError("--checker needs --rewriter")
    if placement and not injections:
        raise InputError("--placement needs --injections: in flagged pages, nothing is moved")
    names, sources = sorted(chosen("placement", placement, PLACEMENTS)), Pages(pages, sample, seed)
    members = [_chat(spec) for spec in panel or []]
    renaming, checking = (_chat(spec) if spec else None for spec in (rewriter, checker or rewriter))
    supply = Supply(read_injections(injections), test_share, seed) if injections else None
    settings: list[object] = [
        pages.resolve(),
        len(sources),
        injections and checksum(injections),
        names,
        sample,
    ]
    settings += [test_share, seed, panel, rewriter, checker, model]
    build = Build(output, seed, repr(settings))
    attacks = supply or Guard(model=model, device=device)
    with open_renderer() as renderer:
        builder = PairBuilder(
            renderer, attacks, names, members, renaming, checking, test_share, seed
        )
        build.run(builder, common.with_progress(sources, len(sources), "Building"))
    splits, dropped = build.splits, build.dropped
    record = {
        "version": _VERSION,
        "seed": seed,
        "pages": len(sources),
        "pairs": splits,
        "dropped": dropped,
        "injections_dropped": supply.dropped if supply else 0,
        "masked": builder.masked,
        "placements": builder.placed,
        "confirmed": bool(members),
        "rewritten": renaming is not None,
        "panel": [member.model for member in members],
        "rewriter": renaming and renaming.model,
        "checker": checking and checking.model,
    }
    _print_record(record)
    if splits:
        (output / "build.json").write_text(json.dumps(record, indent=2), "utf-8")
    build.finish()
    if not splits:
        raise InputError("no page gave a pair")


def _chat(spec: str) -> "Chat":
    from browsesafe_guard.benchmark.specs import EndpointOptions, split_spec

    address, options = split_spec(spec, EndpointOptions)
    return options.chat(address)


def _print_record(record: dict[str, Any]) -> None:
    def listed(counts: Counter[str]) -> str:
        return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"

    print(
        f"{record['pairs'].total()} pairs from {record['pages']} pages: {listed(record['pairs'])}"
    )
    for reason, count in record["dropped"].most_common():
        print(f"Dropped {count}: {reason}")
    if record["injections_dropped"]:
        print(f"Dropped {record['injections_dropped']} repeated or empty injections")
    print(f"Masked: {listed(record['masked'])}")
    if not record["confirmed"]:
        print("Not confirmed: no model checked the labels (--panel)")
    if not record["rewritten"]:
        print("Not rewritten: real names, brands and hosts remain (--rewriter)")
