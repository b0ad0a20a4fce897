"""The 95% interval of a share."""

import math

_Z = 1.959964


def wilson(hits: float, total: int) -> tuple[float, float]:
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0, centre - spread), min(1, centre + spread)
