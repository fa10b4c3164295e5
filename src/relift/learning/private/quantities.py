"""Release the range, the bins and the spikes of numbers, dates and times."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from relift.counting.expressions import Expression
from relift.encoding.encoders import Bins
from relift.encoding.notation import Notation
from relift.learning.private.gauge import Gauge
from relift.learning.private.grids import grid, ticks_per_unit
from relift.learning.private.histograms import Histogram, cell_code, located
from relift.learning.private.margins import Margin
from relift.privacy.mechanisms import Purpose

# Of one column's budget. What a column does not need is left for the two-way tables.
LOCATING, SPIKES, NARROWING, FIRST_CUT, LAST_CUT = 0.08, 0.08, 0.04, 0.2, 0.6
RETRY = 4  # times the budget, where the first look showed nothing
MOST_SPIKES = 40
MOST_NARROWINGS = 4
CELL_SIGNAL = 9  # a cell is cut to hold about so many standard deviations of the noise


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


def release_quantities(
    gauge: Gauge, quantities: Sequence[Quantity], rho: float, delta: float, stage: str
) -> dict[str, tuple[Bins, Margin]]:
    """Find each quantity on a public grid, then cut where it is. Omits those that noise hides."""
    found = _locate(gauge, quantities, LOCATING * rho, stage)
    found |= _locate(
        gauge, [q for q in quantities if q not in found], RETRY * LOCATING * rho, stage
    )
    for quantity, histogram in found.items():
        if delta and not histogram.is_exact:
            spikes = _spikes(gauge, quantity, SPIKES * rho, delta, stage)
            found[quantity] = histogram.with_spikes(spikes)
    for _ in range(MOST_NARROWINGS):
        narrow = {q: h for q, h in found.items() if h.is_concentrated}
        found |= _cut(gauge, narrow, NARROWING * rho, stage)
    found |= _cut(gauge, {q: h for q, h in found.items() if not h.is_exact}, FIRST_CUT * rho, stage)
    released = {}
    for quantity, histogram in _cut(gauge, found, LAST_CUT * rho, stage).items():
        bins, counts, variances = histogram.bins()
        released[quantity.name] = bins, Margin.of_counts(counts, variances, gauge.rows)
    return released


def _names(quantities: Iterable[Quantity]) -> str:
    return ", ".join(quantity.name for quantity in quantities)


def _locate(
    gauge: Gauge, quantities: Sequence[Quantity], rho: float, stage: str
) -> dict[Quantity, Histogram]:
    grids = {q: grid(q.notation, q.low, q.high) for q in quantities}
    queries = [
        gauge.query((cell_code(q.value, tuple(edges[:-1]), q.notation), len(edges)))
        for q, edges in grids.items()
    ]
    tables = gauge.measure(queries, [rho] * len(grids), stage, f"range of {_names(grids)}")
    return {
        q: histogram
        for (q, edges), noisy in zip(grids.items(), tables, strict=True)
        if (histogram := located(q.notation, edges, noisy, declared=q.is_declared))
    }


def _cut(
    gauge: Gauge, found: dict[Quantity, Histogram], rho: float, stage: str
) -> dict[Quantity, Histogram]:
    """Cut each histogram as finely as the noise allows, and measure its new cells."""
    least = CELL_SIGNAL * gauge.deviation(rho) * gauge.rows
    cut = {q: h.refined(round(np.clip(h.filled / least, 6, 60))) for q, h in found.items()}
    queries = [gauge.query((h.code(q.value), h.size)) for q, h in cut.items()]
    tables = gauge.measure(queries, [rho] * len(cut), stage, f"histogram of {_names(cut)}")
    return {q: h.updated(noisy) for (q, h), noisy in zip(cut.items(), tables, strict=True)}


def _spikes(
    gauge: Gauge, quantity: Quantity, rho: float, delta: float, stage: str
) -> dict[int, float]:
    purpose = Purpose(stage, f"{gauge.table}: common values of {quantity.name}")
    values, votes = gauge.counter.discover(gauge.query((quantity.value, 0)), rho, delta, purpose)
    ticks = np.array(values, float) * ticks_per_unit(quantity.notation)
    commonest = np.argsort(-votes.counts)[:MOST_SPIKES]
    return {round(ticks[i]): votes.counts[i] for i in commonest if np.isfinite(ticks[i])}
