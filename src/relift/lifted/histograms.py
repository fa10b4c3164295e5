"""The values of a counting variable: how many of n individuals take each of k values.

Histograms are listed in descending order: [2, 0], [1, 1], [0, 2].
"""

import math

import numpy as np

from relift.tables.arrays import Floats, Ints
from relift.tables.ordering import check_cells


def histogram_count(individuals: int, values: int) -> int:
    return math.comb(individuals + values - 1, values - 1)


def histograms(individuals: int, values: int) -> Ints:
    """All of them, one a row."""
    check_cells(histogram_count(individuals, values) * values)
    columns: list[Ints] = []
    left = np.array([individuals])
    for _ in range(values - 1):
        parent = np.repeat(np.arange(len(left)), left + 1)
        still_left = np.arange(len(parent)) - (np.cumsum(left + 1) - left - 1)[parent]
        columns = [*(column[parent] for column in columns), left[parent] - still_left]
        left = still_left
    return np.stack([*columns, left], axis=1)


def rank(counts: Ints, individuals: int) -> Ints:
    """The position of each histogram, given along the last axis, in the list of them all."""
    position = np.zeros(counts.shape[:-1], dtype=np.int64)
    left = np.zeros_like(position)
    # before[r]: the ways to leave fewer than r individuals to the values seen so far.
    before = np.minimum(np.arange(individuals + 1), 1)
    for value in range(counts.shape[-1] - 1, 0, -1):
        left = left + counts[..., value]
        before = np.cumsum(before)
        position = position + before[left]
    return position


def log_multiplicities(individuals: int, values: int) -> Floats:
    """ln of the number of assignments that have each histogram."""
    if values == 1:
        return np.zeros(1)
    counts = histograms(individuals, values)
    log_factorials = np.array([math.lgamma(count + 1) for count in range(individuals + 1)])
    return np.asarray(log_factorials[-1] - log_factorials[counts].sum(axis=1))


def representatives(individuals: int, values: int) -> Ints:
    """For each histogram, the row-major number of one assignment that has it."""
    ends = histograms(individuals, values).cumsum(axis=1)
    assignments = (ends[:, :, None] <= np.arange(individuals)).sum(axis=1)
    return np.asarray(assignments @ values ** np.arange(individuals)[::-1])


def of_assignments(individuals: int, values: int) -> Ints:
    """For each assignment, in row-major order, the position of its histogram."""
    positions: Ints = np.zeros(1, dtype=np.int64)
    for placed in range(individuals):
        grown = histograms(placed, values)[:, None, :] + np.eye(values, dtype=np.int64)
        positions = rank(grown, placed + 1)[positions].ravel()
    return positions
