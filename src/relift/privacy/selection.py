"""Score a table by how badly a model predicts it, in integers so that the sensitivity is exact."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from relift.counting.query import CountQuery
from relift.privacy.bounds import Bounded
from relift.tables.arrays import Floats, Ints

SCORE_SENSITIVITY = 1000
GRAIN = 1024  # probabilities are multiples of its inverse


@dataclass(frozen=True)
class Candidate:
    """A two-way table that could be measured. All but its true counts is already public.

    Its score is `importance` × (the L1 error of `predicted` − `penalty`), with errors in rows and
    an importance of at most 1. Choosing one candidate of a `family` rules out the others.
    """

    query: CountQuery
    predicted: Floats
    penalty: float
    importance: float
    family: Hashable


def score(candidate: Candidate, counts: Ints, bounded: Bounded) -> int:
    """Moves by at most SCORE_SENSITIVITY when the counts move by the L1 sensitivity."""
    predicted = np.clip(np.nan_to_num(candidate.predicted), 0, 1e12)
    if bounded.full_weight == 1:
        expected = np.rint(GRAIN * predicted).astype(np.int64)
        moves = GRAIN * int(bounded.sensitivity)
    else:
        # Weights thin out the heavy units, so only the conditional shares are compared. A row
        # then moves its own cell, and by as much again the expected cells beside it.
        shares = predicted / (predicted.sum(axis=-1, keepdims=True) * (1 + 1e-9) + 1e-9)
        expected = counts.sum(axis=-1, keepdims=True) * np.floor(GRAIN * shares).astype(np.int64)
        moves = 2 * GRAIN * int(bounded.sensitivity)
    error = int(np.abs(GRAIN * counts.astype(np.int64) - expected).sum())
    penalty = round(GRAIN * bounded.full_weight * candidate.penalty)
    slope = round(SCORE_SENSITIVITY * min(max(candidate.importance, 0.0), 1.0))
    return slope * (error - penalty) // moves
