"""Move drawn degrees towards the number of rows that a table should have."""

import math

import numpy as np
from numpy.random import Generator

from relift.encoding.encoders import Bins
from relift.sampling.draws import allocate
from relift.tables.arrays import Ints

FAR_OFF = 0.03


def calibrate(degrees: Ints, bins: Bins, total: int, rng: Generator) -> None:
    """Within their bins first. Each later step bends the model more, and needs a large gap."""
    lows, highs = (np.nan_to_num(ends).astype(np.int64) for ends in bins.ranges())
    codes, least, most = bins.code(degrees), int(lows[1]), max(int(highs.max()), 1)

    def far_off() -> bool:
        return bool(abs(degrees.sum() - total) > FAR_OFF * total)

    _move(degrees, lows[codes], highs[codes], total, rng)
    if far_off():
        _move(degrees, np.minimum(degrees, 1), np.minimum(2 * degrees, most), total, rng)
    if far_off():  # too few parents have a row at all, or too many, or the heavy ones are missing
        ceilings = degrees.copy()
        smallest = np.lexsort((rng.random(len(degrees)), degrees))
        ceilings[smallest[: math.ceil(max(total - degrees.sum(), 0) / most)]] = most
        _move(degrees, np.minimum(degrees, least), ceilings, total, rng)


def _move(degrees: Ints, least: Ints, most: Ints, total: int, rng: Generator) -> None:
    excess = int(degrees.sum()) - total
    room = np.maximum(degrees - least if excess > 0 else most - degrees, 0)
    if moves := min(abs(excess), int(room.sum())):
        degrees -= np.sign(excess) * np.bincount(allocate(room, moves, rng), minlength=len(room))
