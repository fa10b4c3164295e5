"""Cut a bin where another column changes abruptly, as marital status does at some age."""

from collections.abc import Mapping

import numpy as np
from msgspec import structs

from relift.counting.expressions import Bin, apply
from relift.counting.query import Counter, CountQuery, Rows
from relift.encoding.encoders import Bins
from relift.learning.generative.rules import with_each_column
from relift.learning.generative.survey import thinned
from relift.learning.generative.translation import Translator
from relift.model.blueprint import Blueprint, ColumnPlan, TablePlan
from relift.model.terms import Step, Term
from relift.tables.arrays import Floats, Ints

SEARCH_ROWS = 50_000
MOST_VALUES = 200
MOST_PARTNERS = 40
MOST_CUTS = 8
LEAST_INFORMATION = 0.15  # nats for each row of the bin
LEAST_GAIN = 25.0


def find_thresholds(
    counter: Counter, blueprint: Blueprint, samples: Mapping[str, Rows], sizes: Mapping[str, int]
) -> Blueprint:
    translator = Translator(blueprint)
    queries: dict[tuple[str, str], list[CountQuery]] = {}
    for plan in blueprint.tables:
        rows = thinned(samples[plan.name], sizes[plan.name], SEARCH_ROWS)
        homes: list[tuple[TablePlan, tuple[Step, ...]]] = [(plan, ())]
        if plan.owner:
            homes.append(
                (blueprint.plans[blueprint.links[plan.owner].parent], (Step("parent", plan.owner),))
            )
        for home, path in homes:
            for column in home.columns:
                values = _values(column)
                if len(values):
                    quantity = translator.quantity(plan.name, Term("column", column.name, path))
                    place = apply(
                        "coalesce", Bin(quantity, tuple(values[1:].tolist())), len(values)
                    )
                    partners = [c.coarse for c in plan.columns if c is not column][:MOST_PARTNERS]
                    queries.setdefault((home.name, column.name), []).extend(
                        CountQuery(
                            rows,
                            (place, translator.code(plan.name, term)),
                            (len(values) + 1, blueprint.size(plan.name, term)),
                        )
                        for term in partners
                    )
    flat = [query for each in queries.values() for query in each]
    tables = dict(zip(flat, counter.tabulate(flat), strict=True))

    def cut(plan: TablePlan, column: ColumnPlan) -> ColumnPlan:
        bins, asked = column.encoder, queries.get((plan.name, column.name))
        if not asked or not isinstance(bins, Bins):
            return column
        values, counts = _values(column), [tables[query][:-1] for query in asked]
        for _ in range(MOST_CUTS):
            gains = np.max([_gains(table, bins.code(values)) for table in counts], axis=0)
            if gains.max() < LEAST_GAIN:
                break
            bins = bins.cut_at(float(values[np.argmax(gains)]))
        return structs.replace(column, encoder=bins)

    return with_each_column(blueprint, cut)


def _values(column: ColumnPlan) -> Floats:
    """All whole numbers in the column's range, if they are few and share their bins."""
    bins = column.encoder
    if not isinstance(bins, Bins) or bins.notation.decimals != 0 or bins.notation.tokens:
        return np.zeros(0)
    low, high = min(bins.lows), max(bins.highs)
    return np.arange(low, high + 1) if bins.has_ranges and high - low < MOST_VALUES else np.zeros(0)


def _gains(counts: Ints, codes: Ints) -> Floats:
    """For each value, the log-likelihood that a bin beginning there gains, if that is abrupt."""
    running = np.vstack([np.zeros(counts.shape[1]), np.cumsum(counts, axis=0)])
    begin, end = (
        running[np.searchsorted(codes, codes)],
        running[np.searchsorted(codes, codes, "right")],
    )
    gains = (
        _likelihood(running[:-1] - begin)
        + _likelihood(end - running[:-1])
        - _likelihood(end - begin)
    )
    gains -= np.count_nonzero(end - begin, axis=1)
    return np.where(gains > LEAST_INFORMATION * (end - begin).sum(axis=1), gains, 0)


def _likelihood(counts: Floats) -> Floats:
    shares = np.maximum(counts, 1) / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    result: Floats = (counts * np.log(shares)).sum(axis=1)
    return result
