"""How much a two-way table of counts says, beyond what chance would."""

import numpy as np

from relift.encoding.encoders import EMPTY
from relift.tables.arrays import Floats, Ints

SLIPS = 0.01  # the share of rows that may break a pattern, which is then kept all the same


def independent(counts: Ints | Floats) -> Floats:
    """The counts that the margins would give."""
    shares: Floats = counts.sum(axis=0) / max(float(counts.sum()), 1e-9)
    return np.outer(counts.sum(axis=1), shares)


def deviance(counts: Ints, expected: Floats) -> tuple[float, float]:
    """The G statistic against the expected counts, and its degrees of freedom."""
    seen = counts > 0
    observed, foreseen = counts[seen], expected[seen] + 1e-3
    # A cell that neither has nor expects a row is no freedom.
    cells = float(np.minimum(np.maximum(expected, seen), 1).sum())
    freedom = max(cells - int(seen.any(axis=1).sum()), 1)
    return 2 * float(observed @ np.log(observed / foreseen)), freedom


def dependence(counts: Ints, penalty: float) -> float:
    """The G statistic against independence, less `penalty` for each degree of freedom."""
    statistic, freedom = deviance(counts, independent(counts))
    return statistic - penalty * freedom


def held_out_gain(parents: Ints, counts: Ints, foreseen: Floats, prior_rows: float = 2.0) -> float:
    """Twice the gain in leave-one-out log-likelihood of a sparse table's cells.

    `foreseen` is each cell's conditional probability without this parent. A parent that merely
    identifies rows gains nothing.
    """
    others = np.bincount(parents, counts)[parents] - 1
    foreseen = np.maximum(foreseen, 1e-6)
    held_out = (counts - 1 + prior_rows * foreseen) / (others + prior_rows)
    return 2 * float(counts @ np.log(held_out / foreseen))


def is_nearly_function(parents: Ints, codes: Ints, counts: Ints) -> bool:
    """Whether the parent fixes the term, but for its empty cell and for a few slips."""
    order = np.argsort(-counts[parents != EMPTY], kind="stable")
    parents, codes, counts = (part[parents != EMPTY][order] for part in (parents, codes, counts))
    usual = np.unique(parents, return_index=True)[1]
    if not len(usual) or counts[usual].sum() < (1 - SLIPS) * counts.sum():
        return False
    return is_function(parents[usual], codes[usual], counts[usual])


def is_function(parents: Ints, codes: Ints, counts: Ints) -> bool:
    """Whether the parent fixes the term, on evidence that chance would hardly give."""
    if len(np.unique(parents)) < len(parents):
        return False
    shares = np.bincount(codes, counts) / counts.sum()
    return float((counts - 1) @ -np.log(shares[codes])) > 12
