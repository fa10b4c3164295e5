"""A family's conditional distribution, in its two forms."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from msgspec import Struct

from relift.model.terms import Term
from relift.tables.arrays import Floats, Ints

VETO = -200.0  # the log of a zero factor, where every value has one


class LogLinear(Struct, frozen=True, tag="log_linear"):
    """P(x | parents) ∝ prior[x] · Π factors[j][parent j, x].

    A zero marks a combination that never occurs. Where the zeros leave no value at all, the values
    with the fewest of them share the probability.
    """

    prior: Floats
    parents: tuple[Term, ...] = ()
    factors: tuple[Floats, ...] = ()

    def probabilities(self, parents: Sequence[Ints], rows: int) -> Floats:
        """A distribution for each of `rows` rows, given each parent's codes."""
        with np.errstate(divide="ignore"):
            logs = np.tile(np.log(self.prior, dtype=np.float64), (rows, 1))
            for factor, codes in zip(self.factors, parents, strict=True):
                logs += np.maximum(np.log(factor[codes], dtype=np.float64), VETO)
        weights: Floats = np.exp(logs - logs.max(axis=1, keepdims=True))
        normalised: Floats = weights / weights.sum(axis=1, keepdims=True)
        return normalised


class SparseTable(Struct, frozen=True, tag="sparse_table"):
    """The plain table of a term with many values, as its cells with a weight.

    `cells` has a column for each parent and a last one for the term. For a configuration that has
    no cell, the last parent is summed out, and so on.
    """

    parents: tuple[Term, ...]
    cells: Ints
    weights: Floats


Conditional: TypeAlias = LogLinear | SparseTable
