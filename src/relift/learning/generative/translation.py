"""The expression that gives each term's code in the data."""

from collections.abc import Mapping
from functools import reduce

from relift.counting import coding
from relift.counting.expressions import (
    Bin,
    Cell,
    Children,
    Expression,
    Parent,
    Quantity,
    Siblings,
    apply,
    cells,
    degree,
    flag,
    linked,
)
from relift.database.schema import Column
from relift.encoding.encoders import Bins, Categories
from relift.encoding.notation import SECONDS_PER_DAY, Notation
from relift.model.blueprint import Blueprint, mean_resolution
from relift.model.terms import POSITION_EDGES, Term

SCRAMBLE = 48_271, 2_147_483_647  # Park and Miller's multiplier and modulus


def key_order(column: Column) -> tuple[Expression, ...]:
    """Keys that are numbers in a text file are in numeric order, as they would be in a database."""
    cell = Cell(column.name)
    return (Quantity(cell, Notation()), cell) if column.storage == "untyped" else (cell,)


def row_number(sorted_by: tuple[str, ...]) -> Expression:
    return Siblings("position", (), cells(sorted_by))


class Translator:
    def __init__(
        self, blueprint: Blueprint, cohorts: Mapping[str, Expression] | None = None
    ) -> None:
        self._blueprint, self._cohorts = blueprint, cohorts or {}
        self._codes: dict[tuple[str, Term], Expression] = {}
        self._orders: dict[str, tuple[Expression, ...]] = {}

    def code(self, table: str, term: Term) -> Expression:
        """Never NULL, and below the term's size."""
        if (table, term) not in self._codes:
            if term.path:
                reached = self._reached(table, term)
                code: Expression = apply("coalesce", reached, self._blueprint.size(table, term) - 1)
            else:
                code = self._own(table, term)
            self._codes[table, term] = code
        return self._codes[table, term]

    def quantity(self, table: str, term: Term, notation: Notation | None = None) -> Expression:
        """A column's value, in the unit of `notation`."""
        if term.path:
            onward = self._blueprint.table_after(table, term.path[:1])
            value = self.quantity(onward, term.onward, notation)
            if term.path[0].way == "previous":
                return self._among_siblings(table, value)
            return Parent(self._blueprint.links[term.path[0].link], value)
        encoder = self._blueprint.column_of(table, term).encoder
        assert isinstance(encoder, Bins)
        value = coding.quantity(self._blueprint.schema.table(table).column(term.name), encoder)
        if notation is None or notation.kind == encoder.notation.kind:
            return value
        if notation.kind == "date":
            return apply("floor", apply("/", value, SECONDS_PER_DAY))
        return apply("*", value, SECONDS_PER_DAY)

    def difference(self, table: str, term: Term, other: Term) -> Expression:
        encoder = self._blueprint.column_of(table, term).encoder
        assert isinstance(encoder, Bins)
        return apply("-", self.quantity(table, term), self.quantity(table, other, encoder.notation))

    def position(self, table: str) -> Expression:
        return apply("coalesce", self._among_siblings(table, None), 0)

    def _reached(self, table: str, term: Term) -> Expression:
        step = term.path[0]
        onward = self._blueprint.table_after(table, (step,))
        code = self.code(onward, term.onward)
        if step.way == "parent":
            return Parent(self._blueprint.links[step.link], code)
        if step.way == "first":
            if self._blueprint.degrees[step.link].most > 1:
                code = apply("if", apply("=", self.position(onward), 0), code, None)
            return Children(self._blueprint.links[step.link], "max", code)
        if step.way == "previous":
            position = self.position(table)
            if step.sibling == "eldest":
                first = apply("if", apply("=", position, 0), code, 0)
                group = cells(
                    self._blueprint.links[self._blueprint.plans[table].owner or ""].columns
                )
                return apply(
                    "if", apply(">", position, 1), Siblings("sum", group, value=first), None
                )
            previous = self._among_siblings(table, code)
            only = apply("if", apply("=", position, 1), previous, None)
            return only if step.sibling == "only" else previous
        link = self._blueprint.links[step.link]
        resolution = mean_resolution(self._blueprint.size(onward, term.onward))
        total = apply("*", apply("integer", Children(link, "sum", code)), 2 * resolution)
        rounded = apply("/", apply("+", total, degree(link)), apply("*", degree(link), 2))
        return apply("integer", apply("floor", rounded))

    def _own(self, table: str, term: Term) -> Expression:
        blueprint = self._blueprint
        match term.kind:
            case "degree":
                return coding.bin_code(
                    degree(blueprint.links[term.name]), blueprint.degrees[term.name].bins
                )
            case "cohort":
                return self._cohorts[table]
            case "position":
                return Bin(self.position(table), POSITION_EDGES)
            case "linked":
                return flag(linked(blueprint.links[term.name]))
            case "row":
                return row_number(blueprint.public[table].sorted_by)
        plan, column = (
            blueprint.column_of(table, term),
            blueprint.schema.table(table).column(term.name),
        )
        if term.kind == "gap" and plan.gap:
            return coding.bin_code(
                self.difference(table, plan.term, plan.gap.anchor), plan.gap.bins
            )
        if term.kind == "group" and isinstance(plan.encoder, Categories):
            return coding.group(column, plan.encoder)
        return coding.code(column, plan.encoder)

    def _among_siblings(self, table: str, value: Expression | None) -> Expression:
        """The value in the previous sibling or, without one, the row's position."""
        plan = self._blueprint.plans[table]
        assert plan.owner
        owner = self._blueprint.links[plan.owner]
        if table not in self._orders:
            self._orders[table] = self._order(table, owner.columns)
        group, order = cells(owner.columns), self._orders[table]
        window = (
            Siblings("position", group, order)
            if value is None
            else Siblings("previous", group, order, value)
        )
        return apply("if", linked(owner), window, None) if plan.unowned else window

    def _order(self, name: str, owner: tuple[str, ...]) -> tuple[Expression, ...]:
        """By time or line number, then by key. Rows without a key are shuffled by their codes."""
        plan, table = self._blueprint.plans[name], self._blueprint.schema.table(name)
        order: list[Expression] = []
        if plan.ordered_by in self._blueprint.columns[name]:
            order.append(self.quantity(name, Term("column", plan.ordered_by or "")))
        elif plan.ordered_by:
            order += key_order(table.column(plan.ordered_by))
        order += [
            e for c in table.primary_key if c not in owner for e in key_order(table.column(c))
        ]
        if not table.primary_key:
            multiplier, modulus = SCRAMBLE
            codes = [
                apply(
                    "*",
                    apply("integer", self.code(name, column.term)),
                    pow(multiplier, i + 3, modulus),
                )
                for i, column in enumerate(plan.columns)
            ]
            while len(codes) > 1:  # summed as a tree, since engines limit the depth of expressions
                pairs = (codes[i : i + 2] for i in range(0, len(codes), 2))
                codes = [reduce(lambda a, b: apply("+", a, b), pair) for pair in pairs]
            order += [apply("%", total, modulus) for total in codes]
            order += [Cell(c) for link in table.links for c in link.columns if c not in owner]
            order += [
                self.quantity(name, column.term)
                for column in plan.columns
                if isinstance(column.encoder, Bins) and column.encoder.notation.kind != "number"
            ]
        return tuple(dict.fromkeys(order))
