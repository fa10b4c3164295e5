"""Put the schema file's rules into a blueprint. This reads no data."""

from typing import Literal

from msgspec import structs

from relift.counting.row_formulas import RowColumn, RowComparison, row_formula
from relift.database.schema import Table
from relift.encoding.encoders import Placeholder
from relift.errors import ReliftError
from relift.learning.generative.rules import comparable
from relift.model.blueprint import Blueprint, ColumnPlan, Order, Reach, TablePlan
from relift.model.terms import Step, Term
from relift.sampling.given import condition_of

MIRRORED: dict[str, Literal["<", "<=", ">", ">="]] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def with_declared_rules(blueprint: Blueprint) -> Blueprint:
    """Each rule goes to the last drawn of its columns, which is then drawn so as to keep it."""
    plans = []
    for plan in blueprint.tables:
        table = blueprint.schema.table(plan.name)
        plan = _with_functions(table, plan)
        for add, texts in ((_with_order, table.rules), (_with_never, table.never)):
            for text in texts:
                try:
                    plan = add(blueprint, plan, row_formula(blueprint.schema, plan.name, text))
                except ReliftError as error:
                    raise ReliftError(f"In a rule of table '{plan.name}': {error}") from error
        plans.append(plan)
    return structs.replace(blueprint, tables=tuple(plans))


def _with_functions(table: Table, plan: TablePlan) -> TablePlan:
    """Draw each column after the one that it is declared `fixed_by`."""
    columns = {column.name: column for column in plan.columns}
    ordered: dict[str, ColumnPlan] = {}

    def place(name: str, waiting: frozenset[str]) -> None:
        fixer, column = table.column(name).declared.fixed_by, columns[name]
        made_up = fixer in columns and isinstance(columns[fixer].encoder, Placeholder)
        if fixer and fixer not in waiting and not made_up:
            if fixer in columns:
                place(fixer, waiting | {name})
            column = structs.replace(column, function_of=Reach((), fixer))
        ordered.setdefault(name, column)

    for name in columns:
        place(name, frozenset({name}))
    return structs.replace(plan, columns=tuple(ordered.values()))


def _with_order(
    blueprint: Blueprint, plan: TablePlan, comparisons: tuple[RowComparison, ...]
) -> TablePlan:
    for comparison in comparisons:
        if isinstance(comparison.right, tuple) or comparison.operator not in MIRRORED:
            raise comparison.place.error(
                "Compare two columns with <, <=, > or >=; other rules go under `never`."
            )
        left, right = (
            _term(blueprint, plan, c, comparison) for c in (comparison.left, comparison.right)
        )
        if not comparable(
            *(blueprint.column_of(plan.name, term).encoder for term in (left, right))
        ):
            raise comparison.place.error(
                "An order is between two numbers, dates or times. Declare the columns' kind."
            )
        index = _last(plan, (left, right), comparison)
        column, mirrored = plan.columns[index], MIRRORED[comparison.operator]
        order = Order(MIRRORED[mirrored], right) if column.term == left else Order(mirrored, left)
        plan = _with_column(plan, index, orders=(*column.orders, order))
    return plan


def _with_never(
    blueprint: Blueprint, plan: TablePlan, comparisons: tuple[RowComparison, ...]
) -> TablePlan:
    conditions = tuple(
        structs.replace(condition_of(blueprint, c), term=_term(blueprint, plan, c.left, c))
        for c in comparisons
    )
    index = _last(plan, tuple(condition.term for condition in conditions), comparisons[0])
    return _with_column(plan, index, never=(*plan.columns[index].never, conditions))


def _term(blueprint: Blueprint, plan: TablePlan, column: RowColumn, where: RowComparison) -> Term:
    late = {far.link for each in blueprint.tables for far in each.far if far.late}
    if any(
        way != "parent" or link.name in late or link.child in blueprint.public
        for way, link in column.path
    ):
        raise where.place.error(
            f"'{column.table}.{column.column}' is not known when a row of '{plan.name}' is drawn. "
            "A rule names a table's own columns and its parents'."
        )
    if column.column not in blueprint.columns[column.table]:
        raise where.place.error(f"'{column.column}' numbers lines, and so takes no rule.")
    return Term(
        "column", column.column, tuple(Step("parent", link.name) for _, link in column.path)
    )


def _last(plan: TablePlan, terms: tuple[Term, ...], where: RowComparison) -> int:
    places = [index for index, column in enumerate(plan.columns) if column.term in terms]
    if not places:
        raise where.place.error(
            f"The rule names no column of '{plan.name}'. Move it to its own table."
        )
    return places[-1]


def _with_column(plan: TablePlan, index: int, **changes: object) -> TablePlan:
    columns = list(plan.columns)
    columns[index] = structs.replace(columns[index], **changes)
    return structs.replace(plan, columns=tuple(columns))
