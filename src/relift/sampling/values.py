"""Draw a column's values so that they keep the rules."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from relift.encoding.comparison import TESTS, share
from relift.encoding.encoders import EMPTY, Bins, Categories
from relift.encoding.literals import quantity_of
from relift.model.blueprint import ColumnPlan, Condition, Reach
from relift.model.conditionals import Conditional
from relift.model.terms import PREVIOUS, Term
from relift.sampling.draws import draw, redraw, spread
from relift.sampling.frame import Frame
from relift.sampling.matching import identities, repeats
from relift.tables.arrays import Floats, Ints, Mask

ORDER_TRIES = 3  # after these a value is moved between its bounds
LIKELY_TRIES = 16  # after these a row that breaks a rule tries all values alike
TRIES = 64


def draw_column(
    frame: Frame,
    column: ColumnPlan,
    conditional_of: Callable[[Frame, Term], Conditional],
    rng: Generator,
) -> Mask:
    """Fill in the column, and tell which rows found no value that keeps the rules."""
    conditionals = {}
    for term in column.terms:
        conditionals[term] = conditional_of(frame, term)
        frame[term] = _codes(frame, column, term, conditionals[term], rng)
    everyone = np.arange(len(frame))
    if isinstance(column.encoder, Bins):
        frame.quantities[column.name] = np.empty(len(frame))
        _set_quantities(frame, column, column.encoder, everyone, rng)
        if frame.blueprint.plans[frame.table].ordered_by == column.name:
            _put_in_order(frame, column, column.encoder, rng)
    broken = np.zeros(len(frame), bool)
    for attempt in range(TRIES + 1):
        if isinstance(column.encoder, Bins) and column.orders:
            broken = _out_of_order(frame, column, column.encoder)
            if attempt >= ORDER_TRIES:
                _confine(frame, column, column.encoder, np.flatnonzero(broken), rng)
                broken[:] = False
        else:
            broken[:] = False
        broken |= _forbidden(frame, column)
        rows = np.flatnonzero(broken)
        if not len(rows) or attempt == TRIES:
            break
        for term, conditional in conditionals.items():
            frame[term][rows] = redraw(conditional, frame, rows, rng)
        if attempt >= LIKELY_TRIES:
            _any_value(frame, column, rows, rng)
        if isinstance(column.encoder, Bins):
            _set_quantities(frame, column, column.encoder, rows, rng)
    return broken


def _codes(
    frame: Frame, column: ColumnPlan, term: Term, conditional: Conditional, rng: Generator
) -> Ints:
    """Where an anchor and a gap will give nearly every value, only the other rows draw a bin."""
    if term == column.term and column.gap and column.gap.anchor.path != (PREVIOUS,):
        anchors = frame.quantity(column.gap.anchor, np.arange(len(frame)))
        rows = np.flatnonzero((frame[Term("gap", column.name)] == EMPTY) | np.isnan(anchors))
        if len(rows) < len(frame) // 10:
            frame[term] = np.full(len(frame), EMPTY)
            frame[term][rows] = redraw(conditional, frame, rows, rng)
            return frame[term]
    return draw(conditional, frame, term, rng)


def holds(frame: Frame, condition: Condition) -> Mask:
    """An empty cell, and a row that is not there, equal the empty cell and nothing else."""
    if condition.operator == "!=":
        return ~holds(frame, Condition(condition.term, "=", condition.values))
    encoder = frame.blueprint.column_of(frame.table, condition.term).encoder
    result = np.zeros(len(frame), bool)
    for value in condition.values:
        shares = share(encoder, condition.operator, value)
        if isinstance(encoder, Bins) and value is not None:
            quantities = frame.quantity(condition.term, np.arange(len(frame)))
            result |= TESTS[condition.operator](quantities, quantity_of(value, encoder.notation))
        else:
            result |= np.append(shares, shares[EMPTY])[frame[condition.term]] > 0
    return result


def _set_quantities(
    frame: Frame, column: ColumnPlan, bins: Bins, rows: Ints, rng: Generator
) -> None:
    codes = frame[column.term][rows]
    values = np.full(len(rows), np.nan)
    if codes.any():
        values = bins.draw(codes, _points(codes, bins, rng))
    replaced = None
    if column.gap and column.gap.anchor.path != (PREVIOUS,):
        gaps = frame[Term("gap", column.name)][rows]
        replaced = frame.quantity(column.gap.anchor, rows, bins.notation)
        replaced += column.gap.bins.draw(gaps, _points(gaps, column.gap.bins, rng))
        replaced = np.clip(bins.rounded(replaced), min(bins.lows), max(bins.highs))
    if column.fixed:
        replaced = column.fixed.quantities[frame.at(column.fixed.by, rows)]
    if replaced is not None:
        known = ~np.isnan(replaced)
        values[known] = replaced[known]
        frame[column.term][rows[known]] = bins.code(replaced[known])
    frame.quantities[column.name][rows] = values


def _points(codes: Ints, bins: Bins, rng: Generator) -> Floats:
    """Even points matter where a few rows share a bin; among many, plain ones are as good."""
    if len(codes) > 500 * bins.size:
        return rng.random(len(codes))
    return spread(codes, rng) + rng.random(len(codes)) * 2.0**-24


def _put_in_order(frame: Frame, column: ColumnPlan, bins: Bins, rng: Generator) -> None:
    """Make the times of siblings rise."""
    values = frame.quantities[column.name]
    everyone = np.arange(len(frame))
    if column.gap and column.gap.anchor.path == (PREVIOUS,):
        gaps = column.gap.bins.draw(frame[Term("gap", column.name)], rng.random(len(frame)))
        gaps[(frame.position == 0) | np.isnan(values)] = np.nan
        start = np.maximum.accumulate(np.where(np.isnan(gaps), everyone, 0))
        elapsed = np.nancumsum(gaps)
        chained = bins.rounded(values[start] + elapsed - elapsed[start])
        values[:] = np.where(np.isnan(chained), values, np.minimum(chained, max(bins.highs)))
        known = ~np.isnan(values)
        frame[column.term][known] = bins.code(values[known])
    order = np.lexsort((values, everyone - frame.position))
    values[:] = values[order]
    for term in column.terms:
        frame[term] = frame[term][order]


def _out_of_order(frame: Frame, column: ColumnPlan, bins: Bins) -> Mask:
    values, everyone = frame.quantities[column.name], np.arange(len(frame))
    broken = np.zeros(len(frame), bool)
    for order in column.orders:
        other = frame.quantity(order.other, everyone, bins.notation)
        broken |= ~TESTS[order.operator](values, other) & ~np.isnan(values + other)
    return broken


def _confine(frame: Frame, column: ColumnPlan, bins: Bins, rows: Ints, rng: Generator) -> None:
    """Move values between their bounds, staying in their bin if any of it lies there."""
    low, high = np.full(len(rows), -np.inf), np.full(len(rows), np.inf)
    decimals = bins.notation.decimals
    unit = 10.0 ** -(6 if decimals is None else decimals)
    for order in column.orders:
        ticks = np.round(frame.quantity(order.other, rows, bins.notation) / unit, 3)
        if order.operator in (">", ">="):
            low = np.fmax(low, np.floor(ticks) + 1 if order.operator == ">" else np.ceil(ticks))
        else:
            high = np.fmin(high, np.ceil(ticks) - 1 if order.operator == "<" else np.floor(ticks))
    high = np.maximum(high, low)
    least, most = (np.round(ends[frame[column.term][rows]] / unit) for ends in bins.ranges())
    apart = ((least > high) | (most < low)) & np.isfinite(high - low)
    least = np.where(apart, low, np.clip(least, low, high))
    most = np.where(apart, high, np.clip(most, low, high))
    values = bins.rounded((least + np.floor(rng.random(len(rows)) * (most - least + 1))) * unit)
    frame.quantities[column.name][rows] = values
    frame[column.term][rows] = bins.code(values)


def _forbidden(frame: Frame, column: ColumnPlan) -> Mask:
    forbidden = np.zeros(len(frame), bool)
    for conditions in column.never:
        forbidden |= np.all([holds(frame, condition) for condition in conditions], axis=0)
    key = frame.blueprint.schema.table(frame.table).primary_key
    drawn = [
        other.name for other in frame.blueprint.plans[frame.table].columns if other.name in key
    ]
    if drawn[-1:] == [column.name]:
        parts = [frame.reach(Reach((), name)) for name in key]
        forbidden |= repeats(identities(parts, len(frame))) | (frame[column.term] == EMPTY)
    return forbidden


def _any_value(frame: Frame, column: ColumnPlan, rows: Ints, rng: Generator) -> None:
    for term in column.terms:
        frame[term][rows] = EMPTY
    codes = rng.integers(
        rng.random() < 0.9 and column.encoder.size > 1, column.encoder.size, len(rows)
    )
    frame[column.term][rows] = codes
    if isinstance(column.encoder, Categories) and column.encoder.groups:
        frame[column.coarse][rows] = np.take(column.encoder.groups, codes)
