"""Take the sampling noise out of a table of two columns of one row.

A family that reproduced this noise would give the rows that it was learned from more often than
others of their kind. Each table is therefore drawn towards what is foreseen without it, as far as
the counts themselves advise.
"""

import numpy as np

from relift.learning.generative.scores import deviance, held_out_gain
from relift.tables.arrays import Floats, Ints

LEAST_TRUST = 0.15
PRIOR_ROWS = (0.5, 2.0, 8.0, 32.0, 128.0)
NOVELTY = 0.02  # the share of rows in a cell of their own, below which a table counts as complete


def denoised(counts: Ints, foreseen: Floats, *, ordered: bool) -> Floats:
    """James and Stein's estimate. Between `ordered` bins, neighbouring cells share their trend."""
    expected = foreseen * counts.sum(axis=1, keepdims=True)
    if ordered:
        inner = expected[1:, 1:]
        inner *= (_blurred(counts[1:, 1:]) + 0.1) / (_blurred(inner) + 0.1)
        expected *= counts.sum(axis=1, keepdims=True) / (expected.sum(axis=1, keepdims=True) + 1e-9)
    statistic, freedom = deviance(counts, expected)
    trust = max(LEAST_TRUST, 1 - freedom / max(statistic, 1e-9))
    return np.asarray(trust * counts + (1 - trust) * expected)


def is_complete(counts: Ints) -> bool:
    """Whether more rows would hardly fill a new cell, by Good and Turing's estimate."""
    repeated = counts[counts.sum(axis=1) > 1]
    return bool(np.count_nonzero(repeated == 1) <= NOVELTY * repeated.sum())


def backed_off(counts: Ints, foreseen: Floats) -> Floats:
    """A sparse table, with as many foreseen rows added to each of its rows as predict best."""
    cells = np.nonzero(counts)
    rows = max(PRIOR_ROWS, key=lambda n: held_out_gain(cells[0], counts[cells], foreseen[cells], n))
    return counts + rows * foreseen


def _blurred(table: Floats | Ints) -> Floats:
    padded = np.pad(table.astype(np.float64), 1)
    down = padded[:-2] + padded[1:-1] + padded[2:]
    result: Floats = down[:, :-2] + down[:, 1:-1] + down[:, 2:]
    return result
