"""Measure how often a row repeats its previous sibling.

That one share is most of what a table of the two would say, for a small part of its noise.
"""

import numpy as np

from relift.counting.expressions import Recode, apply
from relift.learning.generative.translation import Translator
from relift.learning.private.axes import Axis
from relift.learning.private.factors import Observation
from relift.learning.private.families import Estimate
from relift.learning.private.split import TABLES
from relift.model.terms import PREVIOUS
from relift.tables.arrays import Ints

SAME, NEAR, FAR, FIRST = range(4)
NEAR_RANKS = 0.2


def measure_likeness(estimate: Estimate, rho: float, *, most: float) -> None:
    """For every term that has a previous sibling, at ρ each, but at `most` in all."""
    rho = min(rho, most / max(len(estimate.families), 1))
    translator = Translator(estimate.blueprint)
    for table, gauge in estimate.gauges.items():
        cells = {
            term: _cells(estimate.axes[table, term], has_na=bool(term.path))
            for (name, term), family in estimate.families.items()
            if name == table and term.via(PREVIOUS) in family.predicted
        }
        queries = []
        for term, classes in cells.items():
            before, own = (translator.code(table, t) for t in (term.via(PREVIOUS), term))
            pair = apply("+", apply("*", before, classes.shape[1]), own)
            queries.append(gauge.query((Recode(pair, tuple(classes.ravel().tolist())), FIRST + 1)))
        what = f"likeness of siblings in {', '.join(map(str, cells))}"
        tables = gauge.measure(queries, [rho] * len(cells), TABLES, what)
        for term, noisy in zip(cells, tables, strict=True):
            shares = np.append(noisy.counts, [0, 0]).reshape(2, FIRST) / gauge.rows
            seen = Observation(shares, noisy.deviation / gauge.rows, cells[term])
            estimate.observe(table, term.via(PREVIOUS), term, seen)


def _cells(axis: Axis, *, has_na: bool) -> Ints:
    """The class of each pair of the previous sibling's code, `na` last, and the row's own."""
    near = np.abs(np.subtract.outer(axis.ranks, axis.ranks)) < NEAR_RANKS * axis.ordered
    classes = np.where(near & ~np.logical_or.outer(axis.special, axis.special), NEAR, FAR)
    np.fill_diagonal(classes, SAME)
    return np.vstack([classes[: axis.size - has_na], np.full(axis.size, FIRST)])
