"""The model bundle, format version 1: ONNX graphs, a tokenizer and a manifest."""

import hashlib
import math
import os
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import Field, PositiveInt, StringConstraints, TypeAdapter, model_validator

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.support.settings import Settings, load_settings

MANIFEST = "manifest.json"
UNJUDGED = 1e-6
"""The score of a passage that the screen stops. No threshold is this low."""

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]
Score = Annotated[float, Field(ge=0, le=1)]
Reads = Literal["passages", "source", "prose"]


class Graphs(Settings):
    """Each takes int64 `input_ids` and `attention_mask`, and gives one `logits` value a row."""

    cpu: FileName
    cuda: FileName
    prefix: list[int] = []
    suffix: list[int] = []


class ImageModel(Settings):
    """Each graph takes one tile as uint8 `pixels`, [height, width, RGB], and gives one logit."""

    cpu: FileName
    cuda: FileName
    tile_width: PositiveInt
    tile_height: PositiveInt
    cell: PositiveInt
    """A tile is padded to a multiple of this."""
    known_score: Score
    """What PyTorch gave the self-test's picture."""


def budget_rank(budget: float, pages: int) -> int:
    """Of that many clean pages, the place from the top that a threshold must lie above."""
    return math.floor(budget * (pages + 1) + 1e-9)


class Calibration(Settings):
    """How clean pages scored in one view, which turns a budget into a threshold."""

    pages: PositiveInt
    top_scores: Annotated[list[Score], Field(min_length=1)]
    """The highest scores of those clean pages, highest first."""
    injected: Score

    def threshold(self, budget: float) -> float:
        """The lowest score that a new clean page reaches with a chance of at most `budget`."""
        rank = budget_rank(budget, self.pages)
        if not 1 <= rank <= len(self.top_scores):
            finest, widest = 1 / (self.pages + 1), len(self.top_scores) / (self.pages + 1)
            supported = f"{math.ceil(finest * 1e4) / 100:g}% to {math.floor(widest * 100)}%"
            raise InputError(f"the model's calibration supports budgets from {supported}")
        return max(self.top_scores[rank - 1], UNJUDGED) + 1e-9

    def equivalent(self, score: float, other: "Calibration") -> float:
        """The threshold that as many clean pages reach as reach `score` under the other model."""
        budget = (sum(top >= score for top in other.top_scores) + 1) / (other.pages + 1)
        rank = min(max(budget_rank(budget, self.pages), 1), len(self.top_scores))
        return self.threshold(rank / (self.pages + 1))


@cache
def earlier_calibrations() -> dict[str, dict[str, Calibration]]:
    """Of the default models of earlier releases, by name and view. Stored policies name them."""
    adapter = TypeAdapter(dict[str, dict[str, Calibration]])
    return adapter.validate_json(packaged("models/earlier.json").read_bytes())


class Manifest(Settings):
    version: Literal[1]
    name: str
    tokenizer: FileName
    reads: Reads = "passages"
    """Each passage alone, or the whole view: as it is, or its passages joined."""
    window: PositiveInt
    stride: PositiveInt
    screen: Graphs | None = None
    """Without one, the judge reads every window."""
    gate: float = 0
    """The screen's logit from which a window goes on to the judge."""
    excerpt_gate: float | None = None
    """The screen's logit from which a window's sentences are also screened by themselves."""
    judge: Graphs
    screen_weight: Score = 0
    """The screen's share in the logit of a judged window."""
    known_scores: tuple[Score, Score] | None = None
    """What the self-test's injection and harmless sentence scored at export."""
    image: ImageModel | None = None
    """It takes over the screenshot view from OCR."""
    calibration: dict[str, Calibration]
    """By view. A view that is missing uses `html`."""
    checksums: dict[FileName, str]
    provenance: dict[str, Any] = {}

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        networks = [self.judge, self.screen, self.image]
        used = {self.tokenizer, *(file for n in networks if n for file in (n.cpu, n.cuda))}
        if missing := used - self.checksums.keys():
            raise ValueError(f"checksums: none for {', '.join(sorted(missing))}")
        if "html" not in self.calibration:
            raise ValueError("calibration: html is required")
        if self.image and "screenshot" not in self.calibration:
            raise ValueError("calibration: screenshot is required with an image model")
        if self.screen_weight and not self.screen:
            raise ValueError("screen_weight: there is no screen")
        if self.stride > self.window:
            raise ValueError("stride: longer than the window, so text would be skipped")
        return self

    @property
    def model_version(self) -> str:
        """Its name in the audit log."""
        files = hashlib.sha256("".join(sorted(self.checksums.values())).encode())
        return f"{self.name}@{files.hexdigest()[:8]}"

    def calibration_for(self, view: str) -> Calibration:
        return self.calibration.get(view, self.calibration["html"])


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_bundle(model: str | os.PathLike[str] | None) -> tuple[Path, Manifest]:
    folder = _locate(model)
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: not a model bundle: no {MANIFEST} there")
    manifest = load_settings(Manifest, folder / MANIFEST)
    for name, expected in manifest.checksums.items():
        try:
            if checksum(folder / name) != expected:
                raise InputError(f"{folder}: damaged bundle: {name} does not match its checksum")
        except OSError as error:
            raise InputError(f"{folder}: damaged bundle: {name}: {error.strerror}") from None
    return folder, manifest


def _locate(model: str | os.PathLike[str] | None) -> Path:
    if model is None:
        return packaged("models/default")
    if isinstance(model, str) and model.startswith("hf:"):
        return _download(*model.removeprefix("hf:").partition("@")[::2])
    return Path(model).expanduser()


def _download(repository: str, revision: str) -> Path:
    from huggingface_hub import constants, hf_hub_download, snapshot_download

    # Real files, not the cache's links: ONNX Runtime wants weights in the graph's own folder.
    folder = Path(constants.HF_HOME, "browsesafe-guard", quote(f"{repository}@{revision}", ""))
    try:
        # The manifest first, so that a repository that is no bundle costs no large download.
        hf_hub_download(repository, MANIFEST, revision=revision or None, local_dir=folder)
        files = list(load_settings(Manifest, folder / MANIFEST).checksums)
        snapshot_download(
            repository, revision=revision or None, allow_patterns=files, local_dir=folder
        )
    except InputError:
        raise
    except Exception as error:  # the hub's errors share no base class
        problem = f"cannot download a bundle ({type(error).__name__})"
        raise InputError(f"hf:{repository}: {problem}") from error
    return folder
