"""Measure one private table, in terms of its estimated number of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relift.counting.expressions import Expression
from relift.counting.query import CountQuery, Rows
from relift.privacy.counter import Noisy, PrivateCounter
from relift.privacy.mechanisms import Purpose
from relift.tables.arrays import Floats, Ints

CROWDING = 0.35  # the chance, roughly, that two rows of a unit fall in one cell


def typical_norm(rows: Floats | Ints) -> Floats:
    """The L2 norm to expect of the counts of a unit with so many rows."""
    return np.sqrt(rows * (1 + CROWDING * (rows - 1.0)))


@dataclass(frozen=True)
class Gauge:
    """`rows`, and the `bound` on a unit's norm that keeps `kept` of them, are released values."""

    counter: PrivateCounter
    table: str
    rows: float
    bound: float = 1.0
    kept: float = 1.0

    @property
    def is_single(self) -> bool:
        return self.counter.units.is_single(self.table)

    @property
    def most_rows(self) -> float:
        """The number of rows at which a typical unit reaches the bound."""
        linear = 1 - CROWDING
        return float((np.sqrt(linear**2 + 4 * CROWDING * self.bound**2) - linear) / (2 * CROWDING))

    def deviation(self, rho: float) -> float:
        """The noise, as a share of the rows, in each cell of a table that costs ρ."""
        return float(self.bound / np.sqrt(2 * rho) / (self.rows * self.kept))

    def query(self, *sides: tuple[Expression, int]) -> CountQuery:
        return CountQuery(Rows(self.table), tuple(s[0] for s in sides), tuple(s[1] for s in sides))

    def measure(
        self, queries: Sequence[CountQuery], rhos: Sequence[float], stage: str, what: str
    ) -> list[Noisy]:
        """The tables, scaled up for what clipping took away."""
        if not queries:
            return []
        purpose = Purpose(stage, f"{self.table}: {what}")
        if self.is_single:
            return self.counter.measure(queries, rhos, self.bound, purpose)
        for_total = min(0.1 * sum(rhos), 0.5 * max(rhos))
        rest = [rho * (1 - for_total / sum(rhos)) for rho in rhos]
        *tables, total = self.counter.measure(
            [*queries, self.query()], [*rest, for_total], self.bound, purpose
        )
        # The batch's own total, held against the total that the units' sizes predict.
        predicted = self.rows * self.kept
        trust = 1 / (1 + (total.deviation / (0.15 * predicted)) ** 2)
        kept = predicted + trust * (float(total.counts) - predicted)
        scale = self.rows / max(kept, 0.3 * predicted)
        return [Noisy(table.counts * scale, table.deviation * scale) for table in tables]
