"""The two-way tables that could be measured next, and what is already known in their favour."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from relift.counting.expressions import Recode
from relift.learning.generative.translation import Translator
from relift.learning.private.families import Estimate
from relift.model.terms import Term
from relift.privacy.selection import Candidate
from relift.tables.arrays import Ints

CELL_SIGNAL = 3  # a cell holds about so many standard deviations of its noise
RESOLUTIONS = (0.6, 1.2)  # of the number of cells a side that this gives
ORDERED, UNORDERED = 0.85, 1.4  # between an ordered term's cells the fit interpolates
MOST_CELLS = 20  # a side
NOISE_KEPT = 0.4  # the error that measuring leaves in a cell, in standard deviations
PROVEN, DISTANT = 1.5, 0.8  # in the log prior of a parent: for its strength, and for each step


@dataclass(frozen=True)
class Pair:
    table: str
    parent: Term
    term: Term

    @property
    def kind(self) -> str:
        path = (*self.parent.path, *self.term.path)
        if {self.parent.kind, self.term.kind} & {"degree", "position"}:
            return "degree"
        if any(step.way != "parent" for step in path):
            return "siblings"
        return ("row", "link", "two links")[min(len(path), 2)]

    def __str__(self) -> str:
        return f"{self.parent} × {self.term}"


@dataclass(frozen=True)
class Merit:
    """`weight` makes each kind of relationship matter as much, however many pairs it has.

    `hunch` is a log prior that keeps the many unlikely pairs from winning by noise: near terms are
    likelier parents than far ones, and so are terms that explain others already.
    """

    weight: float
    hunch: float


@dataclass(frozen=True)
class Pick:
    """What one choice and its table may cost."""

    for_selecting: float
    for_measuring: float


@dataclass(frozen=True)
class Option:
    """A pair at one resolution."""

    pair: Pair
    parent_cells: Ints
    term_cells: Ints
    candidate: Candidate


def open_pairs(estimate: Estimate) -> dict[Pair, Merit]:
    pairs = [
        Pair(table, parent, term)
        for (table, term), family in estimate.families.items()
        for parent, predicted in family.predicted.items()
        if np.count_nonzero(predicted.sum(axis=1)) > 1
    ]
    kinds, strengths = Counter(pair.kind for pair in pairs), estimate.strengths()
    return {
        pair: Merit(
            1 / (kinds[pair.kind] + 10),
            PROVEN * math.log(0.3 + strengths[estimate.origin(pair.table, pair.parent)])
            - DISTANT * len(pair.parent.path),
        )
        for pair in pairs
    }


def options_of(estimate: Estimate, merits: dict[Pair, Merit], pick: Pick) -> list[Option]:
    """Each pair as finely as the noise allows, and more coarsely."""
    translator, options = Translator(estimate.blueprint), {}
    heaviest = max(merit.weight for merit in merits.values())
    for pair, merit in merits.items():
        gauge = estimate.gauges[pair.table]
        deviation = gauge.deviation(pick.for_measuring)
        predicted = estimate.families[pair.table, pair.term].predicted[pair.parent]
        importance = (merit.weight / heaviest) ** 0.2  # a table also helps the other kinds
        bonus = merit.hunch * gauge.selection_noise(pick.for_selecting) / importance
        family = pair.table, pair.term  # several new parents at once would mostly tell the same
        for resolution in RESOLUTIONS:
            side = resolution / math.sqrt(CELL_SIGNAL * deviation)
            cells = [_cells(estimate, pair.table, t, side) for t in (pair.parent, pair.term)]
            query = gauge.query(
                *(
                    (Recode(translator.code(pair.table, t), tuple(c.tolist())), int(c.max()) + 1)
                    for t, c in zip((pair.parent, pair.term), cells, strict=True)
                )
            )
            rows, columns = (np.eye(n)[c] for n, c in zip(query.shape, cells, strict=True))
            coarse = rows.T @ predicted @ columns * gauge.sampled_rows
            noise = NOISE_KEPT * deviation * coarse.size * gauge.sampled_rows * gauge.scored
            candidate = Candidate(query, coarse, noise - bonus, importance, family)
            options[pair, query.shape] = Option(pair, cells[0], cells[1], candidate)
    return list(options.values())


def _cells(estimate: Estimate, table: str, term: Term, side: float) -> Ints:
    axis = estimate.axes[table, term]
    wanted = round(side * (ORDERED if axis.ordered and not axis.nominal else UNORDERED))
    return axis.cells(min(max(wanted, 2), MOST_CELLS))
