"""Runs a convolutional network piece by piece, where a whole frame would not fit in memory."""

import itertools
import math
from collections.abc import Callable

from torch import Tensor


def run_tiled(
    network: Callable[[Tensor], Tensor], inputs: Tensor, halo: int, period: int, most_pixels: int
) -> Tensor:
    """Equal to `network(inputs)` if no output depends on input more than `halo` pixels away.

    Tiles start at multiples of `period`, which must divide `halo`.
    """
    frames, _, height, width = inputs.shape
    most_pixels //= frames
    if height * width <= most_pixels:
        return network(inputs)
    # Strips waste least on halos, until they get so thin that squares do better.
    as_strips = most_pixels // width >= 6 * halo
    columns = width if as_strips else max(math.isqrt(most_pixels) - 2 * halo, halo)
    rows = max(most_pixels // min(width, columns + 2 * halo) - 2 * halo, halo)
    result = None
    for (top, bottom), (left, right) in itertools.product(
        _spans(height, rows, period), _spans(width, columns, period)
    ):
        above, before = min(top, halo), min(left, halo)
        tile = network(inputs[..., top - above : bottom + halo, left - before : right + halo])
        if result is None:
            result = tile.new_empty(frames, tile.shape[1], height, width)
        kept = tile[..., above : above + bottom - top, before : before + right - left]
        result[..., top:bottom, left:right] = kept
    assert result is not None
    return result


def _spans(length: int, longest: int, period: int) -> list[tuple[int, int]]:
    count = math.ceil(length / longest)
    starts = [length * index // count // period * period for index in range(count)]
    return list(itertools.pairwise([*starts, length]))
