"""Draw one term for many rows at once.

Rows are allocated to values systematically: rows that are alike get evenly spread points of [0, 1)
in place of independent ones, which removes most of the sampling noise.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from relift.model.conditionals import Conditional, SparseTable
from relift.model.terms import PREVIOUS, SIBLINGS, Term
from relift.sampling.frame import BLOCK, LONGEST_CHAIN, NO_ROW, Frame, sibling_rows
from relift.tables.arrays import Floats, Ints

GOLDEN = np.uint32(2_654_435_769)  # 2^32 over the golden ratio: its multiples spread most evenly
STRATA = 1 << 16  # up to here NumPy sorts in linear time
PLENTY = 250_000  # rows, whose sampling noise is too small to be worth a sort
SMALLEST_TOTAL = 1e-30


def spread(strata: Ints, rng: Generator) -> Floats:
    """A point of [0, 1) for each row: uniform for each alone, and even within every stratum."""
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata.astype(np.uint16)[shuffled], kind="stable")]
    turns = np.arange(len(strata), dtype=np.uint32) * GOLDEN + rng.integers(
        1 << 32, dtype=np.uint32
    )
    points = np.empty(len(strata), np.float32)
    points[order] = (turns >> 8) * np.float32(2.0**-24)
    return points


def allocate(weights: Floats | Ints, count: int, rng: Generator) -> Ints:
    """`count` indices in rising order, each as often as its weight asks, to within one."""
    bounds = np.floor(np.cumsum(weights, dtype=np.float64) / weights.sum() * count + rng.random())
    bounds[np.flatnonzero(weights)[-1] :] = count
    times = np.diff(np.minimum(bounds, count).astype(np.int64), prepend=0)
    return np.repeat(np.arange(len(weights), dtype=np.int32), times)


def draw(
    conditional: Conditional, frame: Frame, term: Term, rng: Generator, *, in_turn: bool = True
) -> Ints:
    """The term's code in every row of the frame.

    Siblings draw in turn, each seeing the new code of the one before; or else all at once, each
    seeing the code that the frame has already.
    """
    if isinstance(conditional, SparseTable):
        return _draw_sparse(conditional, [frame[p] for p in conditional.parents], len(frame), rng)
    if not conditional.parents:
        shuffled = allocate(conditional.prior, len(frame), rng).astype(np.intp)
        rng.shuffle(shuffled)  # faster on whole words than on smaller integers
        return shuffled
    factors = dict(zip(conditional.parents, conditional.factors, strict=True))
    chained = [p for step in SIBLINGS if in_turn and (p := term.via(step)) in factors]
    given = {parent: frame[parent] for parent in factors if parent not in chained}
    fixed = [(factors[parent], codes) for parent, codes in given.items()]
    if len(frame) < PLENTY:
        points = spread(_strata(fixed, len(frame)), rng)
    else:
        points = rng.random(len(frame), np.float32)
    merged = _merged(conditional.prior, fixed, len(frame))
    for parent in chained:
        given[parent] = np.empty(len(frame), np.int32)
        merged.append((factors[parent].astype(np.float32), given[parent]))
    codes = np.empty(len(frame) + 1, np.intp)
    codes[NO_ROW] = frame.size(term.via(PREVIOUS)) - 1

    def choose(rows: Ints | slice) -> None:
        weights = merged[0][0].take(merged[0][1][rows], axis=0)
        for factor, parent in merged[1:]:
            weights *= factor.take(parent[rows], axis=0)
        running = _running(weights)
        stuck = np.flatnonzero(~((running[-1] > SMALLEST_TOTAL) & (running[-1] < np.inf)))
        if len(stuck):
            parents = [given[parent][rows][stuck] for parent in factors]
            running[:, stuck] = conditional.probabilities(parents, len(stuck)).cumsum(axis=1).T
        codes[rows] = _pick(running, points[rows])

    with np.errstate(over="ignore", invalid="ignore"):
        if chained:
            for rows, position in frame.waves:
                for parent in chained:
                    before = sibling_rows(parent.path[0], rows, position)
                    if parent.path[0] == PREVIOUS and position[0] >= LONGEST_CHAIN:
                        before -= np.where(position % LONGEST_CHAIN, 0, position - LONGEST_CHAIN)
                    given[parent][rows] = codes[before]
                choose(rows)
        else:
            for start in range(0, len(frame), BLOCK):
                choose(slice(start, min(start + BLOCK, len(frame))))
    return codes[:-1]


def redraw(conditional: Conditional, frame: Frame, rows: Ints, rng: Generator) -> Ints:
    """New codes for a few rows, all else staying as it is."""
    parents = [frame.at(parent, rows) for parent in conditional.parents]
    if isinstance(conditional, SparseTable):
        return _draw_sparse(conditional, parents, len(rows), rng)
    running = conditional.probabilities(parents, len(rows)).cumsum(axis=1).T
    return _pick(running, rng.random(len(rows)))


def _running(weights: Floats) -> Floats:
    """Cumulative weights, a row for each value. A product of matrices is NumPy's fastest way."""
    return np.tri(weights.shape[1], dtype=weights.dtype) @ weights.T


def _pick(running: Floats, points: Floats) -> Ints:
    # Staying just inside the total keeps rounding from ever choosing a value of weight zero.
    passed = running[:-1] <= (points * np.float32(1 - 1e-6)) * running[-1]
    chosen: Ints = passed.sum(axis=0, dtype=np.uint8 if len(running) < 256 else np.int32)
    return chosen


def _strata(parents: Sequence[tuple[Floats, Ints]], rows: int) -> Ints:
    strata, size = np.zeros(rows, np.uint16), 1
    for factor, codes in parents:
        if size * len(factor) < STRATA:
            strata = strata * np.uint16(len(factor)) + codes.astype(np.uint16)
            size *= len(factor)
    return strata


def _merged(
    prior: Floats, parents: Sequence[tuple[Floats, Ints]], rows: int
) -> list[tuple[Floats, Ints]]:
    """Multiply small factors in advance, so that each row looks up fewer of them."""
    largest = min(rows // 8, 60_000 // len(prior))
    merged: list[tuple[Floats, Ints]] = [
        (prior.astype(np.float32)[None], np.zeros(rows, np.uint16))
    ]
    for factor, codes in parents:
        for i, (table, cells) in enumerate(merged):
            if len(table) * len(factor) <= largest:
                product = (table[:, None] * factor.astype(np.float32)).reshape(-1, len(prior))
                merged[i] = product, cells.astype(np.uint16) * np.uint16(len(factor)) + codes
                break
        else:
            merged.append((factor.astype(np.float32), codes))
    return merged


def _draw_sparse(table: SparseTable, parents: Sequence[Ints], rows: int, rng: Generator) -> Ints:
    cells = table.cells.astype(np.int64)
    order = np.lexsort(cells.T[::-1])
    cells, bounds = cells[order], np.append(0, np.cumsum(table.weights[order], dtype=np.float64))
    begin, end = np.zeros(rows, np.int64), np.full(rows, len(cells))
    listed, asked = np.zeros(len(cells), np.int64), np.zeros(rows, np.int64)
    for column, codes in zip(cells.T, parents, strict=False):
        radix = max(int(column.max()), int(codes.max(initial=0))) + 1
        listed, asked = listed * radix + column, asked * radix + codes
        low, high = np.searchsorted(listed, asked), np.searchsorted(listed, asked, side="right")
        begin, end = np.where(high > low, low, begin), np.where(high > low, high, end)
    place = bounds[begin] + spread(begin, rng) * (bounds[end] - bounds[begin])
    chosen = np.clip(np.searchsorted(bounds, place, side="right") - 1, begin, end - 1)
    return np.asarray(cells[chosen, -1])
