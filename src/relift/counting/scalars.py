"""SQL, in DuckDB's dialect, for the expressions that stay within one row."""

from collections.abc import Sequence

from relift.counting.expressions import (
    Apply,
    Bin,
    Expression,
    Lookup,
    Quantity,
    Recode,
    Siblings,
)
from relift.counting.quantities import quantity_sql
from relift.database.engine import literal

INFIX = {"+", "-", "*", "%", "=", "!=", "<", "<=", ">", ">=", "and", "or"}
TEMPLATES = {
    "/": "(CAST({} AS DOUBLE) / NULLIF({}, 0))",
    "not": "(NOT {})",
    "is_null": "({} IS NULL)",
    "if": "CASE WHEN {} THEN {} ELSE {} END",
    "integer": "CAST({} AS BIGINT)",
    "text": "CAST({} AS TEXT)",
    "matches": "REGEXP_MATCHES({}, {})",
}
WINDOWS = {
    "position": "(ROW_NUMBER() OVER ({window}) - 1)",
    "previous": "LAG({value}) OVER ({window})",
    "earlier": "CAST(SUM({value}) OVER ({window} ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
    " AS BIGINT)",
    "count": "COUNT(*) OVER ({window})",
}
SHORT_LIST = 6  # up to here, comparing one value after another beats hashing


def constant_sql(value: int | float | str | None) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return literal(value)
    if isinstance(value, float):  # an exponent makes it a double, where 0.1 would be a decimal
        text = repr(float(value))
        return f"({text if 'e' in text else text + 'e0'})"
    return f"({int(value)})" if value < 0 else str(int(value))


def scalar_sql(expression: Expression, operands: Sequence[str]) -> str:
    """The SQL of an expression, given that of its operands."""
    match expression:
        case Apply(operator) if operator in INFIX:
            return "(" + f" {operator.upper()} ".join(operands) + ")"
        case Apply(operator) if operator in TEMPLATES:
            return TEMPLATES[operator].format(*operands)
        case Apply(operator):
            return f"{operator.upper()}({', '.join(operands)})"
        case Quantity(_, notation):
            return quantity_sql(operands[0], notation)
        case Bin(_, edges):
            return _unless_null(operands[0], _bisect(operands[0], edges, 0))
        case Lookup(_, values):
            return _unless_null(operands[0], _lookup(operands[0], values))
        case Recode(_, codes):
            return f"[{', '.join(map(str, codes))}][{operands[0]} + 1]"
        case Siblings(function, group):
            partition, order = operands[: len(group)], operands[len(group) : -1]
            window = f"PARTITION BY {', '.join(partition)}" if partition else ""
            if order:
                window += " ORDER BY " + ", ".join(f"{key} NULLS LAST" for key in order)
            return WINDOWS[function].format(value=operands[-1], window=window)
    raise TypeError(f"{type(expression).__name__} has no SQL within a row")


def _unless_null(operand: str, sql: str) -> str:
    return f"CASE WHEN {operand} IS NOT NULL THEN {sql} END"


def _bisect(operand: str, edges: tuple[float, ...], below: int) -> str:
    if not edges:
        return str(below)
    middle = len(edges) // 2
    lower = _bisect(operand, edges[:middle], below)
    upper = _bisect(operand, edges[middle + 1 :], below + middle + 1)
    return f"CASE WHEN {operand} < {constant_sql(edges[middle])} THEN {lower} ELSE {upper} END"


def _lookup(operand: str, values: tuple[str, ...]) -> str:
    if not values:
        return "0"
    if len(values) <= SHORT_LIST:
        branches = " ".join(f"WHEN {literal(value)} THEN {i}" for i, value in enumerate(values))
        return f"CASE {operand} {branches} ELSE {len(values)} END"
    member = f"TRY_CAST({operand} AS ENUM({', '.join(map(literal, values))}))"
    return f"COALESCE(CAST(ENUM_CODE({member}) AS INTEGER), {len(values)})"
