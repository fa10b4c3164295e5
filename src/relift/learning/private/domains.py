"""Release what is not declared of each column's values, and how common each value is."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from msgspec import structs

from relift.counting import coding
from relift.database.schema import Column
from relift.encoding.encoders import EMPTY, OTHER, Bins, Categories, Encoder, Placeholder
from relift.encoding.groups import groups_of
from relift.encoding.literals import quantity_of
from relift.encoding.notation import Notation
from relift.errors import warn
from relift.learning.private.gauge import Gauge
from relift.learning.private.margins import EVIDENT, Margin, shrunk
from relift.learning.private.notations import read_columns
from relift.learning.private.quantities import Quantity, release_quantities
from relift.learning.private.split import DOMAINS, Split
from relift.privacy.counter import Noisy
from relift.privacy.mechanisms import Purpose
from relift.tables.arrays import Floats

Domain: TypeAlias = tuple[Encoder, Margin]
# Of one column's budget.
READING, DECLARED, DISCOVERY, RECOUNT, EMPTINESS = 0.035, 0.6, 0.8, 0.15, 0.1
MOST_CATEGORIES = 5000


def release_domains(gauge: Gauge, split: Split) -> dict[str, Domain]:
    """The domains of one table's columns. A part of its key that only counts rows has none."""
    columns, rho = split.columns[gauge.table], split.for_column_of(gauge.table)
    delta = split.column_delta
    key = split.units.schema.table(gauge.table).primary_key
    readings = read_columns(gauge, columns, key, READING * rho, DOMAINS)
    quantities = {c: _quantity(c, r) for c, r in readings.items() if isinstance(r, Notation)}
    domains: dict[str, Domain] = {}
    domains |= release_quantities(gauge, list(quantities.values()), rho, delta, DOMAINS)
    for column, quantity in quantities.items():
        if column.name not in domains and column.name not in key:
            domains[column.name] = _hidden(gauge, column, quantity.notation)
    listed = {c: r for c, r in readings.items() if isinstance(r, Categories | Placeholder)}
    domains |= _count_listed(gauge, listed, rho)
    domains |= _discover(gauge, [c for c, r in readings.items() if r == "text"], key, rho, delta)
    return {
        column.name: _finished(*domains[column.name], column.nullable and column.name not in key)
        for column in columns
        if column.name in domains
    }


def _finished(encoder: Encoder, margin: Margin, nullable: bool) -> Domain:
    if isinstance(encoder, Categories) and (groups := groups_of(margin.shares[1:])):
        encoder = structs.replace(encoder, groups=groups)
    return encoder, margin if nullable else margin.never_empty()


def _names(columns: Iterable[Column]) -> str:
    return ", ".join(column.name for column in columns)


def _quantity(column: Column, notation: Notation) -> Quantity:
    value = coding.quantity(column, Bins(notation, (), (), (), (), ()))
    low, high = (
        None if end is None else quantity_of(end, notation)
        for end in (column.declared.min, column.declared.max)
    )
    return Quantity(column.name, value, notation, low, high)


def _hidden(gauge: Gauge, column: Column, notation: Notation) -> Domain:
    outcome = "is left empty" if column.nullable else "holds one made-up value"
    warn(
        f"Column '{gauge.table}.{column.name}' {outcome}: too few people have a value in any one "
        "range. Declare its min and max in the schema file."
    )
    shares = np.array([1.0, 0.0] if column.nullable else [0.0, 1.0])
    return Bins(notation, (0,), (0.0,), (0.0,), (1.0,), (1.0,)), Margin.certain(shares)


def _frequencies(
    gauge: Gauge, encoders: Mapping[Column, Encoder], rhos: list[float]
) -> list[Noisy]:
    queries = [gauge.query((coding.code(column, e), e.size)) for column, e in encoders.items()]
    return gauge.measure(queries, rhos, DOMAINS, f"frequencies of {_names(encoders)}")


def _count_listed(
    gauge: Gauge, encoders: Mapping[Column, Encoder], rho: float
) -> dict[str, Domain]:
    rhos = [rho * (DECLARED if isinstance(e, Categories) else EMPTINESS) for e in encoders.values()]
    domains = {}
    for column, noisy in zip(encoders, _frequencies(gauge, encoders, rhos), strict=True):
        counts, variances = noisy.counts, np.full(len(noisy.counts), noisy.deviation**2)
        if groups_of(counts[1:]):  # the noise of a long list of rare values would add up
            evenly = np.full(len(counts) - 1, max(gauge.rows - counts[EMPTY], 1) / len(counts))
            counts = np.append(counts[EMPTY], shrunk(counts[1:], noisy.deviation, evenly))
            variances[1:] = np.minimum(variances[1:], counts[1:] ** 2)
        domains[column.name] = encoders[column], Margin.of_counts(counts, variances, gauge.rows)
    return domains


def _discover(
    gauge: Gauge, columns: list[Column], key: tuple[str, ...], rho: float, delta: float
) -> dict[str, Domain]:
    """Categories that enough people share; the rest are counted together as `(other)`."""
    encoders, votes = {}, {}
    for_votes = DISCOVERY if gauge.is_single else 0.6  # votes are counts only of single rows
    for column in columns:
        purpose = Purpose(DOMAINS, f"{gauge.table}: categories of {column.name}")
        query = gauge.query((coding.as_text(column), 0))
        values, noisy = gauge.counter.discover(query, for_votes * rho, delta, purpose)
        commonest = np.argsort(-noisy.counts)[:MOST_CATEGORIES]
        kept = sorted(i for i in commonest if values[i] != OTHER)
        if kept or column.name not in key:
            encoders[column] = Categories((*(values[i] for i in kept), OTHER), has_other=True)
            votes[column] = Noisy(noisy.counts[kept], noisy.deviation)
    rhos = [(DISCOVERY + RECOUNT - for_votes) * rho] * len(encoders)
    estimates = {}
    for column, noisy in zip(encoders, _frequencies(gauge, encoders, rhos), strict=True):
        counts, variances = noisy.counts.copy(), np.full(len(noisy.counts), noisy.deviation**2)
        if gauge.is_single:
            trust = noisy.deviation**2 / (noisy.deviation**2 + votes[column].deviation ** 2)
            counts[1:-1] += trust * (votes[column].counts - counts[1:-1])
            variances[1:-1] *= 1 - trust
        estimates[column] = counts, variances
    rows = np.mean([gauge.rows, *(counts.sum() for counts, _ in estimates.values())])
    gauge = replace(gauge, rows=max(float(rows), 1.0))
    return {c.name: _with_other(gauge, c, encoders[c], *estimates[c]) for c in encoders}


def _with_other(
    gauge: Gauge, column: Column, encoder: Categories, counts: Floats, variances: Floats
) -> Domain:
    """Keep `(other)` only where the released counts show that something was suppressed."""
    part = variances[-1] / variances.sum()
    other = counts[-1] + part * (gauge.rows - counts.sum())
    if other < EVIDENT * np.sqrt(variances[-1] * (1 - part)) and encoder.size > 2:
        encoder, counts, variances = Categories(encoder.values[:-1]), counts[:-1], variances[:-1]
    else:
        share = np.clip(other / max(gauge.rows - counts[EMPTY], other, 1), 0.01, 1)
        amount = f"About {share:.0%}" if encoder.size > 2 else "All"
        warn(
            f"{amount} of the values of '{gauge.table}.{column.name}' are too rare to release, and "
            f"come out as {OTHER}. Declare the column's values in the schema file to keep them."
        )
    return encoder, Margin.of_counts(counts, variances, gauge.rows)
