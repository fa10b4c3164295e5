"""Expressions: values of one row that know no engine.

An expression may reach along foreign keys, to a parent, to children and to siblings. It is NULL
where there is no such row.
"""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from relift.database.schema import Link
from relift.encoding.notation import Notation

Operator = Literal[
    "+", "-", "*", "/", "%", "floor", "abs", "least", "greatest",
    "=", "!=", "<", "<=", ">", ">=", "and", "or", "not",
    "is_null", "coalesce", "if", "integer", "text", "length", "matches",
]  # fmt: skip


class Expression(Struct, frozen=True, cache_hash=True):
    @property
    def operands(self) -> tuple["Expression", ...]:
        """The expressions of the same row that this one is computed from."""
        return ()


class Cell(Expression, frozen=True):
    column: str


class Constant(Expression, frozen=True):
    value: int | float | str | None


class Apply(Expression, frozen=True):
    operator: Operator
    arguments: tuple[Expression, ...]

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.arguments


class Function(Expression, frozen=True):
    """A function of one operand, which is NULL where that is."""

    of: Expression

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (self.of,)


class Quantity(Function, frozen=True):
    """A number, date or time as a double, or NULL if it is not written in the notation."""

    notation: Notation


class Bin(Function, frozen=True):
    """How many of the rising edges are at most the value."""

    edges: tuple[float, ...]


class Lookup(Function, frozen=True):
    """The position of a text among `values`, from 0; their number if it is none of them."""

    values: tuple[str, ...]


class Recode(Function, frozen=True):
    """The entry of `codes` at a position."""

    codes: tuple[int, ...]


class Parent(Expression, frozen=True):
    """A value of the row that the link points at."""

    link: Link
    value: Expression


class Children(Expression, frozen=True):
    """An aggregate over the rows that point at this one; NULL, even for `count`, if none does."""

    link: Link
    aggregate: Literal["count", "sum", "min", "max"]
    value: Expression


class Siblings(Expression, frozen=True):
    """A value among the rows that share the `group`, taken in `order` with NULL last.

    `position` counts from 0, `previous` is the value of the row before, `earlier` the sum over all
    rows before. `count` and `sum` are over the whole group.
    """

    function: Literal["position", "previous", "earlier", "count", "sum"]
    group: tuple[Expression, ...]
    order: tuple[Expression, ...] = ()
    value: Expression = Constant(1)

    @property
    def operands(self) -> tuple[Expression, ...]:
        return (*self.group, *self.order, self.value)


def apply(operator: Operator, *arguments: Expression | int | float | str | None) -> Apply:
    return Apply(
        operator, tuple(a if isinstance(a, Expression) else Constant(a) for a in arguments)
    )


def flag(condition: Expression) -> Expression:
    """1 where the condition holds, and 0 where it fails or is NULL."""
    return apply("if", condition, 1, 0)


def degree(link: Link) -> Expression:
    return apply("coalesce", Children(link, "count", Constant(1)), 0)


def linked(link: Link) -> Expression:
    """Whether the foreign key finds its row."""
    return apply("not", apply("is_null", Parent(link, Constant(1))))


def cells(columns: tuple[str, ...]) -> tuple[Expression, ...]:
    return tuple(map(Cell, columns))


def parts(expression: Expression) -> Iterator[Expression]:
    """The expression and all within it, across links too."""
    yield expression
    across = (expression.value,) if isinstance(expression, Parent | Children) else ()
    for inner in (*expression.operands, *across):
        yield from parts(inner)
