"""The settings of a run on pairs. The files in models/recipes explain each."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from browsesafe_guard.errors import InputError
from browsesafe_guard.support.packaged import packaged
from browsesafe_guard.support.settings import ANY_CASE, Settings, load_settings
from browsesafe_guard.training.recipe import Recipe, load_recipe

TextViews = Annotated[
    list[Annotated[Literal["html", "markdown", "accessibility"], ANY_CASE]], Field(min_length=1)
]
TileSide = Annotated[int, Field(ge=64, multiple_of=32)]


class _Common(Settings):
    version: Literal[1]
    kind: Annotated[str, ANY_CASE]
    name: str
    seed: int
    sample: PositiveInt | None
    held_out: Annotated[float, Field(ge=0, lt=1)]
    epochs: PositiveFloat
    min_steps: PositiveInt
    pairs_per_step: PositiveInt
    pairs_per_batch: PositiveInt
    learning_rate: PositiveFloat
    margin: PositiveFloat
    ranking_weight: NonNegativeFloat
    frozen_layers: NonNegativeInt
    precision: Annotated[Literal["auto", "bf16", "fp16", "fp32"], ANY_CASE]
    checkpoint_every: PositiveInt

    @model_validator(mode="before")
    @classmethod
    def _over_the_packaged_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        defaults = yaml.safe_load(_packaged(given["kind"].lower()).read_bytes())
        del defaults["version"]
        return {**defaults, **given}


class _Large(_Common):
    backbone: str
    head_learning_rate: PositiveFloat
    gradient_checkpointing: bool


class TextRecipe(_Large):
    views: TextViews
    reads: Annotated[Literal["source", "prose"], ANY_CASE]
    crop: Annotated[int, Field(ge=16)]
    window: PositiveInt

    @model_validator(mode="after")
    def _crop_fits(self) -> Self:
        if self.crop > self.window:
            raise ValueError("crop: longer than the window")
        return self


class ImageRecipe(_Large):
    tile_width: TileSide
    tile_height: TileSide

    @property
    def views(self) -> list[str]:
        return ["screenshot"]


class TuningRecipe(_Common):
    views: TextViews
    replay: NonNegativeInt
    screen_learning_rate: PositiveFloat


PairRecipe = TextRecipe | ImageRecipe | TuningRecipe
KINDS: dict[str, type[PairRecipe]] = {
    "guard-text": TextRecipe,
    "guard-multimodal": ImageRecipe,
    "fine-tune": TuningRecipe,
}


class _Kind(Settings):
    model_config = ConfigDict(extra="ignore")
    kind: Annotated[str | None, ANY_CASE] = None


def find_recipe(name: str) -> PairRecipe | Recipe:
    """A packaged recipe's name, or a file. With no `kind`, it builds a model like the default."""
    path = _packaged(name.lower()) if name.lower() in KINDS else Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{name}: no such recipe: give a file, or one of {', '.join(KINDS)}")
    kind = load_settings(_Kind, path).kind
    if kind is None:
        return load_recipe(path)
    if kind not in KINDS:
        raise InputError(f"{path}: kind: use one of {', '.join(KINDS)}")
    return load_settings(KINDS[kind], path)


def _packaged(kind: str) -> Path:
    return packaged("models/recipes") / f"{kind}.yaml"
