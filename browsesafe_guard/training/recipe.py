"""The settings of the recipe that builds the default bundle. models/recipe.yaml explains each."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from browsesafe_guard.support.settings import Settings, load_settings

Share = Annotated[float, Field(gt=0, le=1)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Data(Settings):
    """Which text is trained on, and which is kept for validation and calibration."""

    pairs: Path
    harmless: Path
    validation_pairs: Path
    checked: Path | None = None
    injection_sources: list[str]
    weights: dict[str, PositiveFloat] = {}
    leave_out: list[str] = []
    skip_languages: list[str] = []
    skip_harmless_sources: list[str] = []
    skip_pages: list[str] = []
    calibration_sites: Share
    calibration_groups: Share
    calibration_sources: list[str] = []
    rendered_sites: Share


class Stage(Settings):
    """How one network is trained. Each round begins by mining false alarms."""

    rounds: PositiveInt
    steps: PositiveInt
    twins: PositiveInt
    clean_per_twin: PositiveInt
    learning_rate: PositiveFloat


class ScreenStage(Stage):
    embedding: PositiveInt
    channels: PositiveInt


class EncoderStage(Stage):
    backbone: str
    frozen_layers: NonNegativeInt


class Exits(Settings):
    """Heads on the finished judge's lower layers, which learn its scores."""

    bars: Annotated[dict[PositiveInt, float], Field(min_length=1)]
    steps: PositiveInt
    windows: PositiveInt
    learning_rate: PositiveFloat

    @property
    def stage(self) -> str:
        """Its checkpoint's name. The bars can change after training, and the layers cannot."""
        return " ".join(["exits", *map(str, sorted(self.bars))])


class Distillation(Settings):
    """In each round, the teacher scores lessons made from so many twins, and the judge learns."""

    rounds: PositiveInt
    twins: PositiveInt
    teacher_share: Share
    steps: PositiveInt


class Gates(Settings):
    """How much the screen passes on to the judge, and how much say it keeps."""

    gate: Share
    screen_weight: Fraction


class Recipe(Settings):
    version: Literal[1]
    name: str
    seed: int
    vocabulary: PositiveInt
    window: PositiveInt
    stride: PositiveInt
    margin: PositiveFloat
    ranking_weight: NonNegativeFloat
    mined: dict[Literal["pages", "harmless", "talk"], PositiveInt]
    talk_twins: Fraction
    data: Data
    screen: ScreenStage
    judge: EncoderStage
    teacher: EncoderStage | None = None
    distillation: Distillation | None = None
    exits: Exits | None = None
    calibration: Gates

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.stride > self.window:
            raise ValueError("stride: longer than the window, so text would be skipped")
        if bool(self.teacher) != bool(self.distillation):
            raise ValueError("give both teacher and distillation, or neither")
        return self

    @property
    def last_stage(self) -> tuple[str, int]:
        """The name of the stage that leaves the finished judge, and its number of steps."""
        if settings := self.distillation:
            return "distilled judge", settings.rounds * settings.steps
        return "judge", self.judge.rounds * self.judge.steps


def load_recipe(path: Path) -> Recipe:
    """The recipe, with its paths taken from the folder that it lies in."""
    recipe = load_settings(Recipe, path)
    paths = {key: path.parent / value for key, value in recipe.data if isinstance(value, Path)}
    return recipe.model_copy(update={"data": recipe.data.model_copy(update=paths)})
