"""Sort inputs of any length into batches of a few fixed shapes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray


def ladder(largest: int, ratio: int, smallest: int) -> list[int]:
    """Sizes from small to large, each `ratio` times the one before."""
    sizes = [largest]
    while sizes[0] // ratio >= smallest:
        sizes.insert(0, sizes[0] // ratio)
    return sizes


def rung(sizes: Sequence[int], needed: int) -> int:
    """The first of the sizes that is large enough, or else the last."""
    return next((size for size in sizes if size >= needed), sizes[-1])


def fixed_batches(
    lengths: NDArray[np.int64], rows_by_width: Mapping[int, Sequence[int]]
) -> Iterator[tuple[NDArray[np.intp], int]]:
    """Each batch's indices and width. Some indices are repeated, to fill the batch."""
    widths = sorted(rows_by_width)
    places = np.searchsorted(widths, lengths)
    assert not len(places) or places.max() < len(widths)
    for place, width in enumerate(widths):
        members, sizes = np.flatnonzero(places == place), rows_by_width[width]
        for start in range(0, len(members), sizes[-1]):
            batch = members[start : start + sizes[-1]]
            yield np.resize(batch, rung(sizes, len(batch))), width
