"""Training, export and calibration. The only package that imports torch."""

from collections.abc import Callable

Report = Callable[[str], None]
