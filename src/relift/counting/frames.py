"""Tables and samples that are small enough to hold, so that each expression is computed once.

Planning a SELECT with hundreds of expressions takes DuckDB longer than running it on a hundred
thousand rows, and the learner asks for the same codes again and again.
"""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

import pyarrow as pa

from relift.counting import arrangement, kernels
from relift.counting.arrangement import Numbered
from relift.counting.expressions import (
    Cell,
    Children,
    Constant,
    Expression,
    Parent,
    Siblings,
    apply,
    cells,
)
from relift.counting.query import Rows
from relift.counting.scope import Crossing, beyond, compared_as_text
from relift.counting.select import Across, by_crossing, select_across, select_rows
from relift.database.engine import Source
from relift.database.schema import Link

MOST_ROWS = 1 << 20
Kept = TypeVar("Kept")


class Workspace:
    """Holds frames in about half of `room` bytes, and the latest results in the other half."""

    def __init__(self, source: Source, room: int) -> None:
        self.source = source
        self._room = room // 2
        self._frames: dict[Rows, Frame | None] = {}
        self._sizes: dict[str, int] = {}
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._result_bytes = 0

    def frame(self, rows: Rows, expressions: Sequence[Expression]) -> "Frame | None":
        """The rows, ready to give those expressions; None if they are too many."""
        if sum(frame.nbytes for frame in self._frames.values() if frame) > self._room:
            self._frames.clear()
            self._results.clear()
            self._result_bytes = 0
        if frame := self.held(rows):
            frame.prepare(expressions)
        return frame

    def held(self, rows: Rows) -> "Frame | None":
        if rows.share >= 1:
            rows = Rows(rows.table)
        if rows not in self._frames:
            self._frames[rows] = self._read(rows)
        return self._frames[rows]

    def remember(self, key: Hashable, compute: Callable[[], Kept]) -> Kept:
        if key in self._results:
            self._results.move_to_end(key)
        else:
            self._results[key] = fresh = compute()
            self._result_bytes += fresh.nbytes  # type: ignore[attr-defined]
            while self._result_bytes > self._room and len(self._results) > 1:
                self._result_bytes -= self._results.popitem(last=False)[1].nbytes
        result: Kept = self._results[key]
        return result

    def _read(self, rows: Rows) -> "Frame | None":
        engine = self.source.engine
        if rows.table not in self._sizes:
            counted = engine.fetch(f"SELECT COUNT(*) FROM {engine.relation(rows.table)} AS t")
            self._sizes[rows.table] = counted.column(0)[0].as_py()
        if not 0 < self._sizes[rows.table] * rows.share <= MOST_ROWS:
            return None
        names = tuple(column.name for column in self.source.schema.table(rows.table).columns)
        batches, room = [], self._room // 3
        for batch in engine.stream(select_rows(self.source, rows, cells(names))):
            batches.append(batch)
            if (room := room - batch.nbytes) < 0:
                return None
        if not any(map(len, batches)):
            return None
        columns = map(_plain, pa.Table.from_batches(batches).columns)
        return Frame(self, rows, dict(zip(cells(names), columns, strict=True)))


def _plain(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    return kernels.narrowed(column.combine_chunks())


class Frame:
    """Rows in memory. `given` has their cells, and what came from tables too large to hold."""

    def __init__(self, workspace: Workspace, rows: Rows, given: dict[Expression, pa.Array]) -> None:
        self._workspace = workspace
        self._rows = rows
        self._given = given
        self.length = len(next(iter(given.values())))
        self._far: dict[Expression, Frame] = {}
        self._origins: dict[Expression, frozenset[Expression]] = {}
        self._distinct: dict[Expression, Frame] = {}

    @property
    def nbytes(self) -> int:
        return sum(values.nbytes for values in self._given.values())

    def prepare(self, expressions: Sequence[Expression]) -> None:
        """Find where each value across a link comes from, with at most one SELECT per link."""
        source = self._workspace.source
        for crossing, wanted in by_crossing(expressions).items():
            leaves = [leaf for leaf in wanted if leaf not in self._far and leaf not in self._given]
            if not leaves:
                continue
            values = [leaf.value for leaf in leaves]
            scope = beyond(source.schema, self._rows, crossing, values)
            far = self._workspace.held(Rows(crossing.table))
            if far is None and isinstance(scope, Rows):
                far = self._workspace.held(scope)
            if far is None:
                self._fetch(crossing, leaves)
            else:
                far.prepare(values)
                self._far.update(dict.fromkeys(leaves, far))

    def values(self, expression: Expression) -> pa.Array:
        if expression in self._given:
            return self._given[expression]
        return self._workspace.remember((self, expression), lambda: self._compute(expression))

    def numbered(self, expression: Expression) -> Numbered:
        def number() -> Numbered:
            if (cell := self._only_cell(expression)) is None:
                return arrangement.numbered(self.values(expression))
            few = self._of_distinct(cell).numbered(expression)
            return Numbered(few.places[self.numbered(cell).places], few.distinct)

        return self._workspace.remember((self, "numbered", expression), number)

    def ranked(self, expression: Expression) -> Numbered:
        key = (self, "ranked", expression)
        return self._workspace.remember(key, lambda: self.numbered(expression).sorted())

    def _compute(self, expression: Expression) -> pa.Array:
        match expression:
            case Constant(value):
                return pa.repeat(kernels.constant(value), self.length)
            case Cell(column):  # there is none of that name, which the schema knows how to say
                self._workspace.source.schema.table(self._rows.table).column(column)
            case Parent(link, value):
                parents = self._far[expression]
                return parents.values(value).take(self._parents(link, parents))
            case Children(link, aggregate, value):
                children = self._far[expression]
                owners = children._parents(link, self)
                totals = arrangement.aggregated(
                    aggregate, children.values(value), owners, self.length
                )
                return kernels.narrowed(totals)
            case Siblings(function, group, order, value):
                families = self._workspace.remember(
                    (self, group, order),
                    lambda: arrangement.families(
                        [self.numbered(e) for e in group],
                        [self.ranked(e) for e in order],
                        self.length,
                    ),
                )
                return kernels.narrowed(families.window(function, self.values(value)))
        if (cell := self._only_cell(expression)) is not None:
            return self._of_distinct(cell).values(expression).take(self.numbered(cell).places)
        operands = [
            kernels.constant(e.value) if isinstance(e, Constant) else self.values(e)
            for e in expression.operands
        ]
        if all(isinstance(operand, pa.Scalar) for operand in operands):
            operands[0] = self.values(expression.operands[0])
        return kernels.compute(expression, operands)

    def _only_cell(self, expression: Expression) -> Expression | None:
        """The cell that alone decides the expression, if computing it per value saves work."""
        origins = self._origins_of(expression)
        if len(origins) != 1 or expression in origins or self._rows.share == 0:
            return None
        (cell,) = origins
        return cell if isinstance(cell, Cell) and cell in self._given else None

    def _origins_of(self, expression: Expression) -> frozenset[Expression]:
        if expression not in self._origins:
            leaf = isinstance(expression, Cell | Across | Siblings)
            inner = [{expression}] if leaf else map(self._origins_of, expression.operands)
            self._origins[expression] = frozenset().union(*inner)
        return self._origins[expression]

    def _of_distinct(self, cell: Expression) -> "Frame":
        """A frame with one row for each value of the cell. Its share of 0 marks it as such."""
        if cell not in self._distinct:
            given = {cell: self.numbered(cell).distinct}
            self._distinct[cell] = Frame(self._workspace, Rows(self._rows.table, 0), given)
        return self._distinct[cell]

    def _parents(self, link: Link, parents: "Frame") -> pa.Array:
        keys = [parents.values(cell) for cell in cells(link.parent_columns)]
        return self._workspace.remember(
            (self, link, parents), lambda: self._matches(Crossing(link, upward=True), keys)
        )

    def _matches(self, crossing: Crossing, keys: Sequence[pa.Array]) -> pa.Array:
        as_text = compared_as_text(self._workspace.source.schema, crossing.link)
        ours, theirs = [], []
        for near, far, text in zip(cells(crossing.near), keys, as_text, strict=True):
            ends = [self.values(near), far]
            if text:
                ends = [kernels.compute(apply("text", near), [end]) for end in ends]
            if ends[0].type != ends[1].type:
                ends = kernels.comparable(ends)
            ours.append(ends[0])
            theirs.append(ends[1])
        return arrangement.matches(ours, theirs)

    def _fetch(self, crossing: Crossing, leaves: Sequence[Across]) -> None:
        source = self._workspace.source
        table = source.engine.fetch(select_across(source, self._rows, crossing, leaves))
        columns = [_plain(column) for column in table.columns]
        keys, values = columns[: len(crossing.far)], columns[len(crossing.far) :]
        found = self._matches(crossing, keys)
        self._given.update((leaf, v.take(found)) for leaf, v in zip(leaves, values, strict=True))
