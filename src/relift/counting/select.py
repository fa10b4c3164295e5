"""Compile expressions to one SELECT that gives their values for each row of a table."""

from collections import defaultdict
from collections.abc import Sequence

from relift.counting.expressions import Cell, Children, Constant, Expression, Parent, cells
from relift.counting.query import Rows
from relift.counting.scalars import constant_sql, scalar_sql
from relift.database.engine import Source, quoted
from relift.database.schema import Link

HASH_RANGE = 2_147_483_647  # a prime, small enough that a square fits in 64 bits


def select_rows(source: Source, rows: Rows, expressions: Sequence[Expression]) -> str:
    """A SELECT whose column `e0`, `e1`, … is each expression.

    Every distinct subexpression is computed once: the first layer reads the cells and makes one
    join per link, and each further layer adds what can be computed from the layers before.
    """
    depths: dict[Expression, int] = {}
    for expression in expressions:
        _measure(expression, depths)
    names = {expression: f"v{i}" for i, expression in enumerate(depths)}
    layers: dict[int, list[Expression]] = defaultdict(list)
    for expression, depth in depths.items():
        layers[depth].append(expression)

    def reference(expression: Expression) -> str:
        if isinstance(expression, Constant):
            return constant_sql(expression.value)
        return names[expression]

    sql = _first_layer(source, rows, {leaf: names[leaf] for leaf in layers.pop(0, [])})
    for depth in sorted(layers):
        computed = (
            f"{scalar_sql(e, [reference(operand) for operand in e.operands])} AS {names[e]}"
            for e in layers[depth]
        )
        sql = f"SELECT *, {', '.join(computed)} FROM ({sql}) AS s"
    chosen = [f"{reference(e)} AS e{i}" for i, e in enumerate(expressions)] or ["1 AS one"]
    return f"SELECT {', '.join(chosen)} FROM ({sql}) AS s"


def _measure(expression: Expression, depths: dict[Expression, int]) -> int:
    if isinstance(expression, Constant):
        return 0
    if expression not in depths:
        below = [_measure(operand, depths) for operand in expression.operands]
        depths[expression] = 1 + max(below) if below else 0
    return depths[expression]


def _first_layer(source: Source, rows: Rows, leaves: dict[Expression, str]) -> str:
    chosen = []
    parents: dict[Link, list[Parent]] = defaultdict(list)
    children: dict[Link, list[Children]] = defaultdict(list)
    for leaf, name in leaves.items():
        if isinstance(leaf, Cell):
            chosen.append(f"t.{quoted(leaf.column)} AS {name}")
        elif isinstance(leaf, Parent):
            parents[leaf.link].append(leaf)
        elif isinstance(leaf, Children):
            children[leaf.link].append(leaf)

    joins: list[str] = []

    def join(link: Link, near: tuple[str, ...], sql: str, values: Sequence[Expression]) -> None:
        alias = f"j{len(joins)}"
        on = keys_equal(
            source,
            link,
            [f"t.{quoted(column)}" for column in near],
            [f"{alias}.e{i}" for i in range(len(near))],
        )
        joins.append(f" LEFT JOIN ({sql}) AS {alias} ON {on}")
        chosen.extend(f"{alias}.e{i} AS {leaves[v]}" for i, v in enumerate(values, len(near)))

    for link, values in parents.items():
        wanted = [*cells(link.parent_columns), *(value.value for value in values)]
        join(link, link.columns, select_rows(source, Rows(link.parent), wanted), values)
    for link, aggregates in children.items():
        join(link, link.parent_columns, _aggregate(source, rows, link, aggregates), aggregates)
    where = f" WHERE {_sampled(source, rows)}" if rows.share < 1 else ""
    relation = source.engine.relation(rows.table)
    return f"SELECT {', '.join(chosen) or '1 AS one'} FROM {relation} AS t{''.join(joins)}{where}"


def _aggregate(source: Source, parents: Rows, link: Link, aggregates: list[Children]) -> str:
    rows = Rows(link.child)
    if parents.sampled_by == link.parent_columns and _same_storage(source, link):
        rows = Rows(link.child, parents.share, link.columns)
    inner = select_rows(source, rows, [*cells(link.columns), *(a.value for a in aggregates)])
    keys = ", ".join(f"e{i}" for i in range(len(link.columns)))
    values = ", ".join(
        f"{aggregate.aggregate.upper()}(e{i}) AS e{i}"
        for i, aggregate in enumerate(aggregates, len(link.columns))
    )
    return f"SELECT {keys}, {values} FROM ({inner}) AS c GROUP BY {keys}"


def _same_storage(source: Source, link: Link) -> bool:
    child, parent = source.schema.table(link.child), source.schema.table(link.parent)
    return all(
        child.column(near).storage == parent.column(far).storage
        for near, far in zip(link.columns, link.parent_columns, strict=True)
    )


def keys_equal(source: Source, link: Link, left: Sequence[str], right: Sequence[str]) -> str:
    """The join condition of a link, whose two ends are compared as text if their types differ."""
    child, parent = source.schema.table(link.child), source.schema.table(link.parent)
    conditions = []
    for a, b, near, far in zip(left, right, link.columns, link.parent_columns, strict=True):
        types = {child.column(near).storage, parent.column(far).storage}
        comparable = len(types) == 1 or types <= {"integer", "decimal", "float"}
        conditions.append(f"{a} = {b}" if comparable else f"CAST({a} AS TEXT) = CAST({b} AS TEXT)")
    return " AND ".join(conditions)


def _sampled(source: Source, rows: Rows) -> str:
    """Keep a row by a hash made of arithmetic and MD5, which all engines compute alike."""
    state = "CAST(1 AS BIGINT)"
    for name in rows.sampled_by:
        cell = f"t.{quoted(name)}"
        if source.schema.table(rows.table).column(name).storage == "integer":
            number = f"ABS(CAST({cell} AS BIGINT) % {HASH_RANGE})"
        else:
            number = f"CAST('0x' || SUBSTRING(MD5(CAST({cell} AS TEXT)), 1, 7) AS BIGINT)"
        state = f"(({state} + COALESCE({number}, 0)) * 1327217885 % {HASH_RANGE})"
    return f"({state} * {state} % {HASH_RANGE}) < {int(rows.share * HASH_RANGE)}"
