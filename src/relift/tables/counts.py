"""A sparse table of counts, exact at any size."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relift.tables.arrays import Floats, Ints, Mask

INT64_LIMIT = 2**63


@dataclass(frozen=True, eq=False)
class Counts:
    """A row for each combination of codes that occurs, with a column for each variable.

    `counts` holds Python integers wherever their sum could pass 2^63.
    """

    columns: Mapping[Hashable, Ints]
    sizes: Mapping[Hashable, int]
    counts: NDArray[Any]

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def total(self) -> int:
        return int(self.counts.sum())

    def take(self, rows: Ints | Mask | slice) -> "Counts":
        columns = {variable: codes[rows] for variable, codes in self.columns.items()}
        return Counts(columns, self.sizes, self.counts[rows])

    def sorted(self) -> "Counts":
        """In the order of the codes, with the first variable slowest."""
        return self.take(np.argsort(_row_numbers([self], list(self.columns))[0]))

    def shuffled(self) -> "Counts":
        """In an arbitrary order that depends on the rows alone, not on how an engine sent them."""
        hashes = np.zeros(len(self), np.uint64)
        for codes in self.columns.values():
            hashes = (hashes + codes + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(29)
        return self.take(np.argsort(hashes))

    def cells(self, variables: Sequence[Hashable]) -> Ints:
        """Each row's position in the flattened dense table over some variables."""
        cells = np.zeros(len(self), np.intp)
        for variable in variables:
            cells *= self.sizes[variable]
            cells += self.columns[variable]
        return cells

    def dense(self, variables: Sequence[Hashable]) -> Floats:
        """The sum over all other variables, in floating point."""
        shape = [self.sizes[variable] for variable in variables]
        weights = self.counts.astype(np.float64, copy=False)
        table = np.bincount(self.cells(variables), weights, math.prod(shape))
        return table.astype(np.float64, copy=False).reshape(shape)

    def locate(self, finer: "Counts") -> Ints:
        """For each row of a table with these variables and more, the row here that it refines."""
        own, wanted = _row_numbers([self, finer], list(self.columns))
        order = np.argsort(own)
        return order[np.searchsorted(own[order], wanted)]


def code_type(size: int) -> np.dtype[Any]:
    return np.min_scalar_type(size)


def count_type(most: int) -> type:
    return np.int64 if most < INT64_LIMIT else object


def _row_numbers(tables: Sequence[Counts], variables: Sequence[Hashable]) -> list[Ints]:
    """Numbers that order the rows of all tables by their codes, and are equal where those are."""
    numbers, span = np.zeros(sum(map(len, tables)), np.int64), 1
    for variable in variables:
        size = tables[0].sizes[variable]
        if span * size >= INT64_LIMIT:
            distinct, numbers = np.unique(numbers, return_inverse=True)
            span = len(distinct)
        numbers = numbers * size + np.concatenate([table.columns[variable] for table in tables])
        span *= size
    return list(np.split(numbers, np.cumsum([len(table) for table in tables[:-1]], dtype=np.intp)))
