"""All of a generative model but its conditionals: what is drawn, and in which order."""

from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct

from relift.database.schema import Link, Schema
from relift.encoding.encoders import Bins, Categories, Encoder
from relift.model.terms import COHORT, POSITION_EDGES, Step, Term
from relift.tables.arrays import Floats, Ints


class Degree(Struct, frozen=True):
    """How many rows point at a row along one link. `total` is their sum at scale 1, or 0."""

    bins: Bins
    total: float = 0.0
    means: tuple[Term, ...] = ()  # of those rows' terms, drawn right after the degree

    @property
    def most(self) -> float:
        return max(self.bins.highs)


class Reach(Struct, frozen=True):
    """The row at the end of some links or, with a `column`, that row's value in a key column."""

    links: tuple[str, ...]
    column: str = ""


class Scope(Struct, frozen=True):
    """A diamond: what a row reaches by `near` is what its far end must reach by `far`."""

    near: Reach
    far: Reach


class FarLink(Struct, frozen=True):
    """A link to rows that exist already. A row draws the `wanted` terms, then takes such a row."""

    link: str
    wanted: tuple[Term, ...] = ()  # as the near row sees them, the most telling first
    optional: bool = False  # whether it may be empty; if so, the term `linked` is drawn first
    popularity: Floats | None = None  # a public table's rows are taken in these proportions
    scopes: tuple[Scope, ...] = ()
    distinct_with: tuple[str, ...] | None = None  # earlier links; with them this never repeats
    differs_from: tuple[str, ...] = ()  # earlier links to the same table, or "" for the row itself
    loyal: bool = False  # within a scope, siblings take the same far row
    acyclic: bool = False  # a table that references itself is a forest
    late: bool = False  # part of a cycle of keys, and so drawn after all tables

    @property
    def implied(self) -> bool:
        """Whether an earlier link leads to the far row itself."""
        return any(scope.far == Reach(()) for scope in self.scopes)

    @property
    def terms(self) -> tuple[Term, ...]:
        return (Term("linked", self.link),) * self.optional + self.wanted


class Gap(Struct, frozen=True):
    """A time that is drawn as its distance from another, where both are there."""

    anchor: Term
    bins: Bins


class Order(Struct, frozen=True):
    """A column never fails this comparison with one that is drawn before it."""

    operator: Literal["<", "<=", ">", ">="]
    other: Term


class Condition(Struct, frozen=True):
    """A comparison of a column with values."""

    term: Term
    operator: str
    values: tuple[str | float | None, ...]  # it holds if it does for any; None is the empty cell


class Fixed(Struct, frozen=True):
    """A quantity that another term fixes: one for each of its codes, or NaN."""

    by: Term
    quantities: Floats


class ColumnPlan(Struct, frozen=True, omit_defaults=True):
    name: str
    encoder: Encoder
    gap: Gap | None = None
    orders: tuple[Order, ...] = ()
    never: tuple[tuple[Condition, ...], ...] = ()
    fixed: Fixed | None = None
    function_of: Reach | None = None  # rows that agree there get one value, whichever is drawn

    @property
    def term(self) -> Term:
        return Term("column", self.name)

    @property
    def coarse(self) -> Term:
        """The term that stands for the column in dense tables."""
        grouped = isinstance(self.encoder, Categories) and self.encoder.groups
        return Term("group", self.name) if grouped else self.term

    @property
    def terms(self) -> tuple[Term, ...]:
        gap = (Term("gap", self.name),) if self.gap else ()
        return tuple(dict.fromkeys((*gap, self.coarse, self.term)))

    @property
    def sees(self) -> tuple[Term, ...]:
        """The other columns that this one's rules are about."""
        return (
            *((self.gap.anchor,) if self.gap else ()),
            *(order.other for order in self.orders),
            *(condition.term for conditions in self.never for condition in conditions),
        )


class Numbering(Struct, frozen=True):
    """A column that counts rows: all of the table's, or those of one owner.

    A key column that is neither drawn, nor numbered, nor a foreign key counts all rows from 1.
    """

    column: str
    within_owner: bool = False
    start: int = 1
    width: int = 0  # padded with zeros to this many digits


class TablePlan(Struct, frozen=True, omit_defaults=True):
    """A table is generated under its owner: each parent row draws a degree and gets so many rows.

    A row then draws its cohort, its far links, and its columns.
    """

    name: str
    columns: tuple[ColumnPlan, ...] = ()
    owner: str | None = None
    unowned: float = 0.0  # rows without an owner at scale 1: all of a root table
    far: tuple[FarLink, ...] = ()
    cohorts: tuple[str, ...] = ()  # each in words; none if the table is one cohort
    numberings: tuple[Numbering, ...] = ()
    siblings: bool = False  # whether a row may depend on those before it under its owner
    ordered_by: str | None = None  # the time or the numbering that siblings are in the order of
    exports: tuple[Term, ...] = ()  # what later tables may see of an owner's first row here

    def column(self, name: str) -> ColumnPlan:
        return next(column for column in self.columns if column.name == name)

    @property
    def terms(self) -> tuple[Term, ...]:
        """What a row draws, in order, but for its degrees and late links."""
        return (
            *(COHORT,) * bool(self.cohorts),
            *(term for far in self.far if not far.late for term in far.terms),
            *(term for column in self.columns for term in column.terms),
        )


class Catalogue(Struct, frozen=True):
    """A public table as the networks see it: the codes of its rows, in the order of `sorted_by`."""

    name: str
    rows: int
    columns: tuple[ColumnPlan, ...]
    sorted_by: tuple[str, ...]
    terms: tuple[Term, ...]
    codes: tuple[Ints, ...]
    keys: dict[str, Ints] = {}  # a number for each value of a column that two foreign keys share
    quantities: dict[str, Floats] = {}


class Blueprint(Struct, frozen=True, dict=True):
    schema: Schema
    tables: tuple[TablePlan, ...]  # in the order of generation
    catalogues: tuple[Catalogue, ...]
    degrees: dict[str, Degree]  # for each link to a table that is generated, unless it is implied

    @cached_property
    def links(self) -> dict[str, Link]:
        return {link.name: link for link in self.schema.links}

    @cached_property
    def plans(self) -> dict[str, TablePlan]:
        return {plan.name: plan for plan in self.tables}

    @cached_property
    def public(self) -> dict[str, Catalogue]:
        return {catalogue.name: catalogue for catalogue in self.catalogues}

    @cached_property
    def columns(self) -> dict[str, dict[str, ColumnPlan]]:
        tables: tuple[TablePlan | Catalogue, ...] = (*self.tables, *self.catalogues)
        return {table.name: {column.name: column for column in table.columns} for table in tables}

    def rows(self, plan: TablePlan) -> float:
        """About how many rows a table has at scale 1."""
        if not plan.owner:
            return plan.unowned
        degree = self.degrees[plan.owner]
        if degree.total:
            return plan.unowned + degree.total
        middles = np.add(degree.bins.lows, degree.bins.highs) / 2
        parents = self.rows(self.plans[self.links[plan.owner].parent])
        return plan.unowned + parents * float(np.average(middles, weights=degree.bins.weights))

    def table_after(self, table: str, path: tuple[Step, ...]) -> str:
        for step in path:
            if step.link:
                link = self.links[step.link]
                table = link.parent if step.way == "parent" else link.child
        return table

    def column_of(self, table: str, term: Term) -> ColumnPlan:
        return self.columns[self.table_after(table, term.path)][term.name]

    def size(self, table: str, term: Term) -> int:
        """The number of a term's codes, `na` included."""
        if not term.path:
            return self._base_size(table, term)
        size = self.size(self.table_after(table, term.path[:1]), term.onward)
        if term.path[0].way == "mean":
            return (size - 1) * mean_resolution(size) + 2
        return size + (len(term.path) == 1)

    def _base_size(self, table: str, term: Term) -> int:
        match term.kind:
            case "degree":
                return self.degrees[term.name].bins.size
            case "cohort":
                return len(self.plans[table].cohorts)
            case "position":
                return len(POSITION_EDGES) + 1
            case "linked":
                return 2
            case "row":
                return self.public[table].rows
        column = self.columns[table][term.name]
        if term.kind == "gap" and column.gap:
            return column.gap.bins.size
        if term.kind == "group" and isinstance(column.encoder, Categories):
            return max(column.encoder.groups) + 1
        return column.encoder.size


def mean_resolution(size: int) -> int:
    """Into how many levels a mean cuts the distance between two codes."""
    return max(1, 24 // size)
