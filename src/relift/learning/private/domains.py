"""Release what is not declared of each column's values, and how common each value is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relift.counting import coding
from relift.counting.expressions import Expression
from relift.database.schema import Column
from relift.encoding.encoders import EMPTY, OTHER, Bins, Categories, Encoder, Placeholder
from relift.encoding.literals import quantity_of
from relift.encoding.notation import Notation
from relift.errors import warn
from relift.learning.private.gauge import Gauge
from relift.learning.private.grids import grid, ticks_per_unit
from relift.learning.private.histograms import Histogram, cell_code, located
from relift.learning.private.margins import EVIDENT, Margin
from relift.learning.private.notations import STAGE, read_columns
from relift.privacy.mechanisms import Purpose
from relift.tables.arrays import Floats

# Of one column's budget. What a column does not need is left for the two-way tables.
READING, DECLARED, DISCOVERY, RECOUNT, EMPTINESS = 0.035, 0.6, 0.8, 0.15, 0.1
LOCATING, SPIKES, NARROWING, FIRST_CUT, LAST_CUT = 0.08, 0.08, 0.04, 0.2, 0.6
MOST_SPIKES = 40
MOST_CATEGORIES = 2000
MOST_NARROWINGS = 4


@dataclass(frozen=True)
class Domain:
    encoder: Encoder
    margin: Margin


@dataclass(frozen=True)
class Quantity:
    """Something to be binned: a column, or a time's distance from another."""

    name: str
    value: Expression
    notation: Notation
    low: float | None = None
    high: float | None = None

    @property
    def is_declared(self) -> bool:
        return self.low is not None and self.high is not None


def release_domains(
    gauge: Gauge, columns: Sequence[Column], rho: float, delta: float
) -> dict[str, Domain]:
    """The domains of one table's columns, at about ρ and at most δ for each."""
    readings = read_columns(gauge, columns, READING * rho)
    quantities = {c: _quantity(c, r) for c, r in readings.items() if isinstance(r, Notation)}
    domains = release_quantities(gauge, list(quantities.values()), rho, delta)
    for column, quantity in quantities.items():
        if column.name not in domains:
            domains[column.name] = _hidden(gauge, column, quantity.notation)
    listed = {c: r for c, r in readings.items() if isinstance(r, Categories | Placeholder)}
    domains |= _count_listed(gauge, listed, rho)
    domains |= _discover(gauge, [c for c, r in readings.items() if r == "text"], rho, delta)
    return {column.name: _without_empty(column, domains[column.name]) for column in columns}


def release_quantities(
    gauge: Gauge, quantities: Sequence[Quantity], rho: float, delta: float
) -> dict[str, Domain]:
    """Find each quantity on a public grid, then cut where it is. Omits those that noise hides."""
    found: dict[Quantity, Histogram] = {}
    for share in (LOCATING, 5 * LOCATING):
        grids = {q: grid(q.notation, q.low, q.high) for q in quantities if q not in found}
        queries = [
            gauge.query((cell_code(q.value, tuple(edges[:-1]), q.notation), len(edges)))
            for q, edges in grids.items()
        ]
        tables = gauge.measure(
            queries, [share * rho] * len(grids), STAGE, _named("range", [*grids])
        )
        for (quantity, edges), noisy in zip(grids.items(), tables, strict=True):
            if histogram := located(quantity.notation, edges, noisy, declared=quantity.is_declared):
                found[quantity] = histogram
    for quantity, histogram in found.items():
        if delta and not histogram.is_exact:
            found[quantity] = _with_spikes(gauge, quantity, histogram, SPIKES * rho, delta)
    for _ in range(MOST_NARROWINGS):
        found |= _cut(gauge, {q: h for q, h in found.items() if h.is_concentrated}, NARROWING * rho)
    found |= _cut(gauge, {q: h for q, h in found.items() if not h.is_exact}, FIRST_CUT * rho)
    domains = {}
    for quantity, histogram in _cut(gauge, found, LAST_CUT * rho).items():
        bins, counts, variances = histogram.bins()
        domains[quantity.name] = Domain(bins, Margin.of_counts(counts, variances, gauge.rows, (0,)))
    return domains


def _named(what: str, things: Sequence[Quantity | Column]) -> str:
    return f"{what} of {', '.join(thing.name for thing in things)}"


def _quantity(column: Column, notation: Notation) -> Quantity:
    value = coding.quantity(column, Bins(notation, (), (), (), (), ()))
    low, high = (
        None if end is None else quantity_of(end, notation)
        for end in (column.declared.min, column.declared.max)
    )
    return Quantity(column.name, value, notation, low, high)


def _cut(gauge: Gauge, found: dict[Quantity, Histogram], rho: float) -> dict[Quantity, Histogram]:
    """Cut each histogram as finely as the noise allows, and measure its new cells."""
    noise = gauge.deviation(rho) * gauge.rows
    cut = {q: h.refined(round(np.clip(h.filled / (9 * noise), 6, 60))) for q, h in found.items()}
    queries = [gauge.query((h.code(q.value), h.size)) for q, h in cut.items()]
    tables = gauge.measure(queries, [rho] * len(cut), STAGE, _named("histogram", [*cut]))
    return {q: h.updated(noisy) for (q, h), noisy in zip(cut.items(), tables, strict=True)}


def _with_spikes(
    gauge: Gauge, quantity: Quantity, histogram: Histogram, rho: float, delta: float
) -> Histogram:
    purpose = Purpose(STAGE, f"{gauge.table}: common values of {quantity.name}")
    values, votes = gauge.counter.discover(gauge.query((quantity.value, 0)), rho, delta, purpose)
    unit = ticks_per_unit(quantity.notation)
    commonest = np.argsort(-votes.counts)[:MOST_SPIKES]
    return histogram.with_spikes(
        {round(np.clip(float(values[i]) * unit, -1e18, 1e18)): votes.counts[i] for i in commonest}
    )


def _hidden(gauge: Gauge, column: Column, notation: Notation) -> Domain:
    outcome = "is left empty" if column.nullable else "holds one made-up value"
    warn(
        f"Column '{gauge.table}.{column.name}' {outcome}: too few people have a value in any one "
        "range. Declare its min and max in the schema file."
    )
    shares = np.array([1.0, 0.0] if column.nullable else [0.0, 1.0])
    return Domain(
        Bins(notation, (0,), (0.0,), (0.0,), (1.0,), (1.0,)), Margin(shares, np.zeros((2, 2)))
    )


def _count_listed(
    gauge: Gauge, encoders: dict[Column, Categories | Placeholder], rho: float
) -> dict[str, Domain]:
    queries = [
        gauge.query((coding.code(c, encoder), encoder.size)) for c, encoder in encoders.items()
    ]
    rhos = [rho * (DECLARED if isinstance(e, Categories) else EMPTINESS) for e in encoders.values()]
    tables = gauge.measure(queries, rhos, STAGE, _named("frequencies", [*encoders]))
    return {
        column.name: Domain(
            encoder,
            Margin.of_counts(n.counts, np.full(encoder.size, n.deviation**2), gauge.rows, (EMPTY,)),
        )
        for (column, encoder), n in zip(encoders.items(), tables, strict=True)
    }


def _discover(gauge: Gauge, columns: list[Column], rho: float, delta: float) -> dict[str, Domain]:
    """Categories that enough people share; the rest are counted together as `(other)`."""
    encoders, votes = {}, {}
    for_votes = DISCOVERY if gauge.is_single else 0.5  # votes are counts only of single rows
    for column in columns:
        purpose = Purpose(STAGE, f"{gauge.table}: categories of {column.name}")
        query = gauge.query((coding.as_text(column), 0))
        values, noisy = gauge.counter.discover(query, for_votes * rho, delta, purpose)
        commonest = np.argsort(-noisy.counts)[:MOST_CATEGORIES]
        kept = sorted(i for i in commonest if values[i] != OTHER)
        encoders[column] = Categories((*(values[i] for i in kept), OTHER), has_other=True)
        votes[column] = noisy.counts[kept], noisy.deviation
    queries = [
        gauge.query((coding.code(c, encoder), encoder.size)) for c, encoder in encoders.items()
    ]
    rhos = [(DISCOVERY + RECOUNT - for_votes) * rho] * len(columns)
    tables = gauge.measure(queries, rhos, STAGE, _named("frequencies", columns))
    estimates = {}
    for (column, encoder), noisy in zip(encoders.items(), tables, strict=True):
        counts, variances = noisy.counts.copy(), np.full(encoder.size, noisy.deviation**2)
        if gauge.is_single:
            voted, deviation = votes[column]
            trust = noisy.deviation**2 / (noisy.deviation**2 + deviation**2)
            counts[1:-1] += trust * (voted - counts[1:-1])
            variances[1:-1] *= 1 - trust
        estimates[column] = counts, variances
    rows = np.mean([gauge.rows, *(counts.sum() for counts, _ in estimates.values())])
    gauge = replace(gauge, rows=max(float(rows), 1.0))
    return {c.name: _with_other(gauge, c, encoders[c], *estimates[c]) for c in columns}


def _with_other(
    gauge: Gauge, column: Column, encoder: Categories, counts: Floats, variances: Floats
) -> Domain:
    """Keep `(other)` only where the released counts show that something was suppressed."""
    total = (gauge.rows - counts.sum()) / variances.sum()
    other = counts[-1] + variances[-1] * total
    doubt = np.sqrt(variances[-1] * (1 - variances[-1] / variances.sum()))
    if other < EVIDENT * doubt and encoder.size > 2:
        encoder, counts, variances = Categories(encoder.values[:-1]), counts[:-1], variances[:-1]
    else:
        share = np.clip(other / max(gauge.rows - counts[EMPTY], other, 1), 0, 1)
        amount = f"About {share:.0%}" if encoder.size > 2 else "All"
        warn(
            f"{amount} of the values of '{gauge.table}.{column.name}' are too rare to release, and "
            f"come out as {OTHER}. Declare the column's values in the schema file to keep them."
        )
    return Domain(encoder, Margin.of_counts(counts, variances, gauge.rows, (EMPTY,)))


def _without_empty(column: Column, domain: Domain) -> Domain:
    if column.nullable:
        return domain
    shares, covariance = domain.margin.shares.copy(), domain.margin.covariance.copy()
    shares[EMPTY] = covariance[EMPTY] = covariance[:, EMPTY] = 0
    return Domain(domain.encoder, Margin(shares, covariance, (EMPTY,)))
