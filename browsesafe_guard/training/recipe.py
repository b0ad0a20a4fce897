"""The settings of a training run. models/recipe.yaml explains each."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from browsesafe_guard.support.settings import Settings, load_settings

Share = Annotated[float, Field(gt=0, le=1)]
_SIZES = {"vocabulary", "embedding", "channels", "layers"}


class Data(Settings):
    pairs: Path
    harmless: Path
    validation_pairs: Path
    pair_weights: dict[str, PositiveFloat] = {}
    injection_sources: dict[str, PositiveFloat]
    validation_sources: list[str] = []
    skip_languages: list[str] = []
    skip_harmless_sources: list[str] = []
    skip_pages: list[str] = []
    calibration_sites: Share
    rendered_sites: Share


class Stage(Settings):
    rounds: PositiveInt
    steps: PositiveInt
    twins: PositiveInt
    clean: PositiveInt
    learning_rate: PositiveFloat


class ScreenStage(Stage):
    embedding: PositiveInt = 64
    channels: PositiveInt = 96


class JudgeStage(Stage):
    layers: PositiveInt = 12
    frozen_layers: NonNegativeInt
    mined: PositiveInt


class Calibration(Settings):
    gate: Share
    excerpt_gate: Share | None = None
    screen_weight: Annotated[float, Field(ge=0, le=1)]
    injected: Annotated[float, Field(gt=0, le=0.01)]


class Recipe(Settings):
    version: Literal[1]
    name: str
    seed: int
    start: Path | None = None
    backbone: str = ""
    vocabulary: PositiveInt = 66_000
    window: PositiveInt
    stride: PositiveInt
    margin: PositiveFloat
    ranking_weight: float
    data: Data
    screen: ScreenStage
    judge: JudgeStage
    calibration: Calibration

    @model_validator(mode="after")
    def _windows_cover_all(self) -> Self:
        if self.stride > self.window:
            raise ValueError("stride: longer than the window, so text would be skipped")
        return self

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if bool(self.start) == bool(self.backbone):
            raise ValueError("give either a backbone, or a bundle to start from")
        sizes = self.model_fields_set | self.screen.model_fields_set | self.judge.model_fields_set
        if self.start and (given := sizes & _SIZES):
            raise ValueError(f"{', '.join(sorted(given))}: set by the bundle in `start`")
        return self


def load_recipe(path: Path) -> Recipe:
    """The recipe, with its paths taken from the folder that it lies in."""
    recipe = load_settings(Recipe, path)
    paths = {key: path.parent / value for key, value in recipe.data if isinstance(value, Path)}
    start = recipe.start and path.parent / recipe.start
    return recipe.model_copy(update={"data": recipe.data.model_copy(update=paths), "start": start})
