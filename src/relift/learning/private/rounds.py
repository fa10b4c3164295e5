"""Select the two-way tables that the model gets most wrong, and measure them."""

import collections
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relift.counting.expressions import Expression, Recode
from relift.counting.query import CountQuery
from relift.learning.generative.translation import Translator
from relift.learning.private.factors import Observation
from relift.learning.private.families import Estimate
from relift.learning.private.gauge import SCORED_ROWS
from relift.learning.private.split import FOR_SELECTION, SELECTION, TABLES
from relift.model.terms import Term
from relift.privacy.counter import PrivateCounter
from relift.privacy.mechanisms import Purpose
from relift.privacy.selection import Candidate
from relift.tables.arrays import Ints

T = lambda name, default: eval(os.environ.get(name, repr(default)))
ROUNDS = T("ROUNDS", 3)
MOST_CELLS = 20  # along one side of a table


@dataclass(frozen=True)
class Pair:
    table: str
    parent: Term
    term: Term

    @property
    def kind(self) -> str:
        """The kind of relationship. Each kind matters as much, however many pairs it has."""
        path = (*self.parent.path, *self.term.path)
        if {self.parent.kind, self.term.kind} & {"degree", "position"}:
            return "degree"
        if any(step.way != "parent" for step in path):
            return "siblings"
        return ("row", "link", "two links")[min(len(path), 2)]

    def __str__(self) -> str:
        return f"{self.parent} × {self.term}"


@dataclass(frozen=True)
class Option:
    """A pair at one resolution."""

    pair: Pair
    parent_cells: Ints
    term_cells: Ints
    candidate: Candidate


@dataclass(frozen=True)
class Terms:
    """The terms on which one pool's tables are offered for selection."""

    for_selecting: float  # ρ for each pick
    for_measuring: float
    one_each: bool  # whether a term gets at most one new parent


def spend_round(counter: PrivateCounter, estimate: Estimate, rho: float) -> None:
    """Tables of one row for each unit compete for one budget; each other table has its own."""
    weights = _weights(estimate)
    pools: dict[str, list[Pair]] = collections.defaultdict(list)
    for pair in weights:
        pools["" if estimate.gauges[pair.table].is_single else pair.table].append(pair)
    claims = {
        name: _claim(estimate, pairs, weights) * (T("MULTI", 1) if name else 1)
        for name, pairs in pools.items()
    }
    translator, hunches = Translator(estimate.blueprint), _hunches(estimate, list(weights))
    for name, pairs in pools.items():
        share = rho * claims[name] / sum(claims.values()) * (1 - 1e-9)
        gauge = max((estimate.gauges[pair.table] for pair in pairs), key=lambda gauge: gauge.rows)
        terms = len({(pair.table, pair.term) for pair in pairs})
        picks = _picks(terms, len(pairs), gauge.deviation(share / terms))
        each = share / picks
        offer = Terms(
            each * FOR_SELECTION, each * (1 - FOR_SELECTION), picks <= T("ONE", 1) * terms
        )
        heaviest = max(weights[pair] for pair in pairs)
        options = [
            option
            for pair in pairs
            for option in _options(
                estimate,
                translator,
                pair,
                offer,
                (weights[pair] / heaviest) ** T("IMP", 0.2),
                hunches[pair],
            )
        ]
        purpose = Purpose(SELECTION, f"{name or 'tables of one row a unit'}: a table to measure")
        candidates = [option.candidate for option in options]
        left = counter.rho_left - share
        chosen = counter.select(candidates, picks, share * FOR_SELECTION, SCORED_ROWS, purpose)
        _measure(estimate, [options[i] for i in chosen], (counter.rho_left - left) * (1 - 1e-9))


def _hunches(estimate: Estimate, pairs: Sequence[Pair]) -> dict[Pair, float]:
    """A log prior, which keeps the many unlikely pairs from winning by noise.

    Near terms are likelier parents than far ones, and so are terms that explain others already.
    """
    strengths = estimate.strengths()
    return {
        pair: T("HUB", 1.5) * math.log(0.3 + strengths[estimate.origin(pair.table, pair.parent)])
        - T("DIST", 0.8) * len(pair.parent.path)
        for pair in pairs
    }


def _weights(estimate: Estimate) -> dict[Pair, float]:
    pairs = [
        Pair(table, parent, term)
        for (table, term), family in estimate.families.items()
        for parent, predicted in family.predicted.items()
        if np.count_nonzero(predicted.sum(axis=1)) > 1
    ]
    kinds = collections.Counter(pair.kind for pair in pairs)
    return {pair: 1 / (kinds[pair.kind] + 10) for pair in pairs}


def _claim(estimate: Estimate, pairs: Sequence[Pair], weights: dict[Pair, float]) -> float:
    """An error that falls with the root of ρ is least when ρ goes with its 2/3 power."""
    errors: dict[tuple[str, Term], float] = collections.defaultdict(float)
    for pair in pairs:
        errors[pair.table, pair.term] += weights[pair] * min(
            estimate.gauges[pair.table].deviation(1), 1e-3
        )
    return float(sum(error ** T("POW", 2 / 3) for error in errors.values()))


def _picks(terms: int, pairs: int, deviation: float) -> int:
    """More tables where even a share of the budget leaves little noise."""
    each = np.clip(T("PICKS", 0.8) * (0.005 / deviation) ** T("PPOW", 0.4), 0.2, 2.0)
    return int(np.clip(round(terms * each), 1, pairs))


def _options(
    estimate: Estimate,
    translator: Translator,
    pair: Pair,
    offer: Terms,
    importance: float,
    hunch: float,
) -> list[Option]:
    gauge = estimate.gauges[pair.table]
    deviation = gauge.deviation(offer.for_measuring)
    predicted = estimate.families[pair.table, pair.term].predicted[pair.parent]
    bonus = hunch * gauge.selection_noise(offer.for_selecting) / importance
    axes = [estimate.axes[pair.table, term] for term in (pair.parent, pair.term)]
    options: dict[tuple[int, ...], Option] = {}
    for finer in T("LEVELS", (0.6, 1.2)):
        side = finer * (T("RES", 4) * deviation) ** -0.5
        # Between the cells of an ordered term the fit interpolates, so it needs fewer.
        rows, columns = (
            axis.cells(
                round(
                    np.clip(
                        side * (T("ORD", 0.85) if axis.ordered else T("NOM", 1.4)), 2, MOST_CELLS
                    )
                )
            )
            for axis in axes
        )
        query = _query(estimate, translator, pair, rows, columns)
        coarse = np.eye(query.shape[0])[:, rows] @ predicted @ np.eye(query.shape[1])[columns]
        penalty = T("PEN", 0.4) * deviation * coarse.size * gauge.rows * gauge.scored - bonus
        family = (pair.table, pair.term) if offer.one_each else pair
        candidate = Candidate(query, coarse * gauge.rows, penalty, importance, family)
        options[query.shape] = Option(pair, rows, columns, candidate)
    return list(options.values())


def _query(
    estimate: Estimate, translator: Translator, pair: Pair, rows: Ints, columns: Ints
) -> CountQuery:
    def side(term: Term, cells: Ints) -> tuple[Expression, int]:
        return Recode(translator.code(pair.table, term), tuple(cells.tolist())), int(
            cells.max()
        ) + 1

    return estimate.gauges[pair.table].query(side(pair.parent, rows), side(pair.term, columns))


def _measure(estimate: Estimate, options: Sequence[Option], rho: float) -> None:
    """A table of more cells gets more of the budget."""
    claims = np.array([option.candidate.predicted.size for option in options]) ** T("CPOW", 0.5)
    rhos = rho * claims / claims.sum()
    for table in dict.fromkeys(option.pair.table for option in options):
        gauge = estimate.gauges[table]
        places = [i for i, option in enumerate(options) if option.pair.table == table]
        batch = [options[i] for i in places]
        what = "; ".join(str(option.pair) for option in batch)
        tables = gauge.measure(
            [o.candidate.query for o in batch], rhos[places].tolist(), TABLES, what
        )
        for option, noisy in zip(batch, tables, strict=True):
            pair, shares = option.pair, noisy.counts / gauge.rows
            deviation, (height, width) = noisy.deviation / gauge.rows, shares.shape
            rows, columns = option.parent_cells, option.term_cells
            cells = rows[:, None] * width + columns
            estimate.observe(table, pair.parent, pair.term, Observation(shares, deviation, cells))
            estimate.observe_totals(table, pair.parent, rows, shares.sum(1), width * deviation**2)
            estimate.observe_totals(table, pair.term, columns, shares.sum(0), height * deviation**2)
