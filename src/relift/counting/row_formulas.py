"""Formulas about one row: its own columns, its parents' and its one-to-one children's."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from relift.database.schema import Link, Schema
from relift.errors import suggestion
from relift.logic.formulas import Comparison, Operator, Place, Term, Value
from relift.logic.parser import parse_formula

Path: TypeAlias = tuple[tuple[Literal["parent", "child"], Link], ...]


@dataclass(frozen=True)
class RowColumn:
    """A column of the row that the path leads to; an empty path stays at the row itself."""

    table: str
    column: str
    path: Path = ()


@dataclass(frozen=True)
class RowComparison:
    """`right` is another column, or values: one, unless the operator is `in`."""

    left: RowColumn
    operator: Operator
    right: RowColumn | tuple[Value, ...]
    place: Place = field(default=Place(), compare=False, repr=False)


def row_formula(schema: Schema, table: str, text: str) -> tuple[RowComparison, ...]:
    """The comparisons of a formula, in which a bare column is that of the nearest table."""
    columns = _reachable(schema, table)
    return tuple(_resolve(c, table, columns) for c in parse_formula(text).comparisons())


def _reachable(schema: Schema, table: str) -> list[RowColumn]:
    paths: dict[str, Path] = {table: ()}
    queue = [table]
    for name in queue:
        steps: list[tuple[str, Path]] = [
            (link.child, (("child", link),))
            for link in schema.links_to(name)
            if set(link.columns) == set(schema.table(link.child).primary_key)
        ]
        steps += [(link.parent, (("parent", link),)) for link in schema.table(name).links]
        for other, step in steps:
            if other not in paths:
                paths[other] = paths[name] + step
                queue.append(other)
    return [RowColumn(t, c.name, path) for t, path in paths.items() for c in schema.attributes(t)]


def _resolve(comparison: Comparison, table: str, columns: list[RowColumn]) -> RowComparison:
    left, right = _column(comparison.left, table, columns), comparison.right
    if isinstance(right, Term):
        if not right.is_word or any(column.column == right.name for column in columns):
            other = _column(right, table, columns)
            return RowComparison(left, comparison.operator, other, comparison.left.place)
        right = Value("text", right.name, right.place)
    values = right if isinstance(right, tuple) else (right,)
    return RowComparison(left, comparison.operator, values, comparison.left.place)


def _column(term: Term, table: str, columns: list[RowColumn]) -> RowColumn:
    named = [c for c in columns if c.column == term.name and term.table in ("", c.table)]
    if not named:
        written = f"{term.table}.{term.name}" if term.table else term.name
        known = (f"{c.table}.{c.column}" if term.table else c.column for c in columns)
        raise term.place.error(
            f"'{written}' is no attribute of '{table}', of its parents or of their one-to-one"
            f" tables.{suggestion(written, known)}"
        )
    nearest = [column for column in named if len(column.path) == len(named[0].path)]
    if len(nearest) > 1:
        choices = " or ".join(f"{column.table}.{column.column}" for column in nearest)
        raise term.place.error(f"'{term.name}' is ambiguous. Write {choices}.")
    return nearest[0]
