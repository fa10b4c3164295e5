"""Count queries over several population variables, joined by relationships that are true."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import pyarrow as pa

from relift.counting.expressions import Expression, Siblings, apply
from relift.counting.query import Rows
from relift.counting.vocabulary import Vocabulary
from relift.logic.nodes import Functor, Node, Variable
from relift.tables.counts import Counts

ROW_NUMBER = apply("+", Siblings("position", ()), 1)

Owner: TypeAlias = Variable | Node  # an individual's row, or the row that makes a link true


@dataclass(frozen=True, eq=False)
class Axis:
    """An expression of its owner's row, as a code below `size`.

    With `values`, the code is the position of the expression's value among them. If the owner is a
    link, the last code is kept for `na`.
    """

    name: Hashable
    owner: Owner
    expression: Expression
    size: int
    values: pa.Array | None = None


@dataclass(frozen=True)
class Pattern:
    """The groundings of connected variables in which every link is true, by their codes.

    `samples` replaces an owner's table with some of its rows.
    """

    variables: tuple[Variable, ...]
    links: tuple[Node, ...] = ()
    axes: tuple[Axis, ...] = ()
    samples: Mapping[Owner, Rows] = field(default_factory=dict)


class PatternCounter(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def keeps_order(self) -> bool:
        """Whether a table's rows come in the same order every time."""

    def count(self, pattern: Pattern) -> Counts:
        """The table of the pattern's axes, with its rows in any order."""

    def rows(self, table: str) -> int: ...

    def population(self, variable: Variable) -> int: ...

    def values(self, table: str, expression: Expression) -> pa.Array:
        """The distinct values in a table, sorted with NULL last."""

    def repeats(self, relationship: Functor, share: float = 1.0) -> bool:
        """Whether two rows of its table, or of a sample of it, join the same individuals."""


def table_of(owner: Owner) -> str:
    return owner.table if isinstance(owner, Variable) else owner.functor.table


def has_own_row(vocabulary: Vocabulary, link: Node) -> bool:
    """False for a class's foreign key, which lies in the row of its first argument."""
    return link.functor.kind != "foreign key" or not vocabulary.is_class(link.functor.table)
