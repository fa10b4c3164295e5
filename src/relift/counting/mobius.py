"""Contingency tables with false relationships, by the inverse fast Möbius transform (8.1)."""

import math
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from relift.counting.patterns import Axis, Pattern, PatternCounter
from relift.errors import ReliftError
from relift.logic.nodes import FALSE, TRUE, Node, Variable, components, variables_of
from relift.tables.counts import Counts, code_type, count_type

MAX_LINKS = 12
MAX_BYTES = 3 * 2**30
ROW_BYTES = 40  # beside its codes, a row needs its count and some positions while it is built

Component: TypeAlias = tuple[tuple[Variable, ...], tuple[Node, ...]]


@dataclass(frozen=True)
class _Block:
    """The groundings in which a set of links is true.

    Those links join the variables into components, which are independent. So `counts` has an axis
    for each component, along the rows of its table, and starts as their outer product.
    """

    parts: dict[Component, Counts]
    counts: NDArray[Any]

    def subtract(self, when_true: "_Block") -> None:
        """Make one more link false, without reading the data: false = regardless − true."""
        position = np.zeros((1,) * len(when_true.parts), np.intp)
        for (variables, _), part in self.parts.items():
            axis, finer = next(
                (axis, finer)
                for axis, ((joined, _), finer) in enumerate(when_true.parts.items())
                if variables[0] in joined
            )
            shape = [-1 if i == axis else 1 for i in range(position.ndim)]
            position = position * len(part) + part.locate(finer).reshape(shape)
        np.subtract.at(self.counts.reshape(-1), position.reshape(-1), when_true.counts.reshape(-1))


def contingency_table(
    counter: PatternCounter,
    variables: Sequence[Variable],
    links: Sequence[Node],
    axes: Sequence[Axis],
    *,
    true: Collection[Node] = (),
) -> Counts:
    """The count of groundings for each combination of the axes' codes and the links' truth.

    The links in `true` are never false, which spares the largest parts of the table.
    """
    free = [link for link in links if link not in true]
    if len(free) > MAX_LINKS:
        raise ReliftError(
            f"A table may have at most {MAX_LINKS} relationships that can be false, and this one"
            f" has {len(free)}. Leave some out."
        )
    subsets = (subset for k in range(len(free) + 1) for subset in combinations(free, k))
    layout = {frozenset(s): components(variables, [*true, *s]) for s in subsets}
    tables = _positive_tables(counter, list(layout.values()), axes)
    one: NDArray[Any] = np.ones((), count_type(math.prod(map(counter.population, variables))))
    blocks = {
        subset: _Block(
            {part: tables[part] for part in parts},
            np.array(reduce(np.multiply.outer, (tables[p].counts for p in parts), one), one.dtype),
        )
        for subset, parts in layout.items()
    }
    for link in free:
        for subset, block in blocks.items():
            if link not in subset:
                block.subtract(blocks[subset | {link}])
    return _stacked({s.union(true): block for s, block in blocks.items()}, links, axes)


def _positive_tables(
    counter: PatternCounter, layout: Sequence[Sequence[Component]], axes: Sequence[Axis]
) -> dict[Component, Counts]:
    """Each component's table. The smallest come first, and tell whether the rest can be held."""
    row_bytes = ROW_BYTES + sum(code_type(axis.size).itemsize for axis in axes)
    tables: dict[Component, Counts] = {}
    rows = 0
    for parts in layout:
        for variables, links in (part for part in parts if part not in tables):
            owned = tuple(axis for axis in axes if axis.owner in (*variables, *links))
            pattern = Pattern(variables, links, owned)
            if links:
                _refuse_large(_most_rows(counter, pattern, MAX_BYTES // row_bytes), row_bytes)
            tables[variables, links] = counter.count(pattern).sorted()
        rows += math.prod(len(tables[part]) for part in parts)
        _refuse_large(rows, row_bytes)
    return tables


def _most_rows(counter: PatternCounter, pattern: Pattern, enough: int) -> int:
    """A bound on the rows of a pattern's table, which is tightened only while it is too high."""
    most = math.prod(axis.size for axis in pattern.axes)
    if most > enough:
        most = min(most, counter.count(replace(pattern, axes=())).total)
    if most > enough:
        distinct = 1
        for owner in {axis.owner for axis in pattern.axes}:
            owned = tuple(axis for axis in pattern.axes if axis.owner == owner)
            if isinstance(owner, Node):
                distinct *= len(counter.count(Pattern(variables_of([owner]), (owner,), owned)))
            else:
                distinct *= len(counter.count(Pattern((owner,), (), owned)))
        most = min(most, distinct)
    return most


def _refuse_large(rows: int, row_bytes: int) -> None:
    if rows * row_bytes > MAX_BYTES:
        raise ReliftError(
            f"The table would have about {rows:,} rows and need {rows * row_bytes // 2**30:,} GiB,"
            f" and the limit is {MAX_BYTES // 2**30} GiB. Leave out terms with many values, or name"
            " an individual in place of a variable."
        )


def _stacked(
    blocks: dict[frozenset[Node], _Block], links: Sequence[Node], axes: Sequence[Axis]
) -> Counts:
    """The blocks one below another, without their zeros."""
    sizes: dict[Hashable, int] = dict.fromkeys(links, 2)
    sizes.update((axis.name, axis.size) for axis in axes)
    length = sum(np.count_nonzero(block.counts) for block in blocks.values())
    columns = {name: np.empty(length, code_type(size)) for name, size in sizes.items()}
    counts = np.empty(length, next(iter(blocks.values())).counts.dtype)
    end = 0
    for true, block in blocks.items():
        occurs = np.flatnonzero(block.counts)
        span = slice(end, end := end + len(occurs))
        counts[span] = block.counts.reshape(-1)[occurs]
        for link in links:
            columns[link][span] = TRUE if link in true else FALSE
        for axis in axes:
            if isinstance(axis.owner, Node) and axis.owner not in true:
                columns[axis.name][span] = axis.size - 1
        for part in reversed(block.parts.values()):
            occurs, rows = np.divmod(occurs, max(len(part), 1))
            for name, codes in part.columns.items():
                np.take(codes, rows, out=columns[name][span], mode="wrap")
    return Counts(columns, sizes, counts)
