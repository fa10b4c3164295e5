"""The view of a stored table that everything else reads."""

import math

from relift.database.embedded import Embedded
from relift.database.engine import literal, quoted
from relift.database.schema import Column, Link, Schema, Table


def cleaned(engine: Embedded, table: Table, stored: str) -> str:
    """The table with NaN and its missing-value markers as NULL, and exotic types as text."""
    cells = {quoted(column.name): _cell(column) for column in table.columns}
    if all(name == cell for name, cell in cells.items()):
        return stored
    chosen = ", ".join(f"{cell} AS {name}" for name, cell in cells.items())
    return engine.create("VIEW", f"SELECT {chosen} FROM {stored}")


def _cell(column: Column) -> str:
    cell, markers = quoted(column.name), column.declared.missing
    if column.storage == "text" and column.sql_type != "VARCHAR":
        cell = f"CAST({cell} AS VARCHAR)"
    tests = [f"isnan({cell})"] if column.storage == "float" else []
    if column.storage in ("integer", "decimal", "float"):
        if numbers := [literal(marker) for marker in markers if _is_number(marker)]:
            kind = "FLOAT" if column.sql_type == "FLOAT" else "DOUBLE"
            tests += [f"{cell} = TRY_CAST({number} AS {kind})" for number in numbers]
    elif column.storage == "timestamp":
        tests += [f"{cell} = TRY_CAST({literal(marker)} AS TIMESTAMP)" for marker in markers]
    elif markers:
        tests.append(f"CAST({cell} AS VARCHAR) IN ({', '.join(map(literal, markers))})")
    return f"CASE WHEN {' OR '.join(tests)} THEN NULL ELSE {cell} END" if tests else cell


def _is_number(text: str) -> bool:
    try:
        return not math.isnan(float(text))
    except ValueError:
        return False


def respell_keys(engine: Embedded, schema: Schema, link: Link, stored: dict[str, str]) -> None:
    """Let `7.0` find the row `7`: pandas writes whole numbers so in a column with empty cells."""
    child = stored[link.child]
    for near, far in zip(link.columns, link.parent_columns, strict=True):
        if schema.table(link.child).column(near).storage != "untyped":
            continue
        cell = quoted(near)
        if engine.execute(f"SELECT 1 FROM {child} WHERE suffix({cell}, '.0') LIMIT 1"):
            key = f"CAST(p.{quoted(far)} AS VARCHAR)"
            keys = f"(SELECT {key} FROM {stored[link.parent]} AS p WHERE {key} IS NOT NULL)"
            engine.execute(
                f"UPDATE {child} SET {cell} = left({cell}, -2) WHERE suffix({cell}, '.0') "
                f"AND {cell} NOT IN {keys} AND left({cell}, -2) IN {keys}"
            )
