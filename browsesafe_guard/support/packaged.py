"""Find the data that the wheel packs inside the package and a checkout keeps beside it."""

from pathlib import Path


def packaged(relative: str) -> Path:
    package = Path(__file__).parents[1]
    installed = package / "data" / relative
    return installed if installed.exists() else package.parent / relative
