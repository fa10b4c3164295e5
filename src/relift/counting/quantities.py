"""SQL, in DuckDB's dialect, that reads a number, date or time as a double."""

from relift.encoding.notation import SECONDS_PER_DAY, Notation


def quantity_sql(operand: str, notation: Notation) -> str:
    if notation.kind == "number":
        return f"TRY_CAST({operand} AS DOUBLE)"
    if notation.kind == "time":
        return f"EPOCH(TRY_CAST({operand} AS TIME))"
    seconds = f"EPOCH(TRY_CAST({operand} AS TIMESTAMP))"
    return f"FLOOR({seconds} / {SECONDS_PER_DAY})" if notation.kind == "date" else seconds
