"""How each column is read, so that it means the same in databases that store it otherwise."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from relift.counting.counter import SqlCounter
from relift.counting.quantities import quantity_sql
from relift.counting.query import Rows
from relift.database.engine import Source, quoted
from relift.database.schema import Column, Storage, Table
from relift.encoding.encoders import Bins, Placeholder
from relift.encoding.notation import Notation
from relift.errors import ReliftError, ReliftWarning, suggestion
from relift.learning.columns import fit_encoders

MOST_ROWS = 400_000  # that decide a column's kind
PREFIX = 200  # characters of a text that are compared
UNREADABLE = 1e308  # beyond every quantity; not all engines have an infinity
TEXTUAL = {"untyped", "text"}


@dataclass(frozen=True)
class Field:
    """A column that is no key: a quantity, a category, or a text that should never be copied."""

    table: str
    column: str
    notation: Notation | None
    placeholder: bool
    storages: frozenset[Storage]  # in all the databases compared

    @property
    def name(self) -> str:
        return f"{self.table}.{self.column}"


def check_alike(real: Source, other: Source, role: str) -> None:
    """Refuse a database that lacks a table or a column of the real one."""
    names = [table.name for table in other.schema.tables]
    remedy = "Both databases need the same tables and columns."
    for table in real.schema.tables:
        if table.name not in names:
            hint = suggestion(table.name, names)
            raise ReliftError(f"The {role} database has no table '{table.name}'.{hint} {remedy}")
        present = {column.name for column in other.schema.table(table.name).columns}
        if absent := [column.name for column in table.columns if column.name not in present]:
            raise ReliftError(
                f"Table '{table.name}' of the {role} database has no column '{absent[0]}'. {remedy}"
            )


def fit_fields(real: Source, others: Sequence[Source], sizes: Mapping[str, int]) -> list[Field]:
    """The real data alone decides what kind a column is."""
    wanted = [
        (_looked_at(table, sizes[table.name]), column)
        for table in real.schema.tables
        for column in real.schema.attributes(table.name)
    ]
    with warnings.catch_warnings(action="ignore", category=ReliftWarning):  # those are on learning
        encoders = fit_encoders(SqlCounter(real), wanted)
    return [
        Field(
            rows.table,
            column.name,
            encoder.notation if isinstance(encoder, Bins) else None,
            isinstance(encoder, Placeholder),
            frozenset(
                source.schema.table(rows.table).column(column.name).storage
                for source in (real, *others)
            ),
        )
        for (rows, column), encoder in zip(wanted, encoders, strict=True)
    ]


def _looked_at(table: Table, size: int) -> Rows:
    if size <= MOST_ROWS:
        return Rows(table.name)
    identity = table.primary_key or tuple(column.name for column in table.columns)
    return Rows(table.name, MOST_ROWS / size, identity)


def _without_zero_fraction(text: str) -> str:
    return f"REGEXP_REPLACE({text}, '[.]0+$', '')"


def key_sql(alias: str, column: Column) -> str:
    """A key as text. A data frame turns whole keys into floats as soon as one is empty."""
    text = f"CAST({alias}.{quoted(column.name)} AS TEXT)"
    return _without_zero_fraction(text) if column.storage in ("float", "decimal") else text


def text_sql(alias: str, field: Field) -> str:
    text = f"NULLIF(CAST({alias}.{quoted(field.column)} AS TEXT), '')"
    if field.placeholder:
        return f"SUBSTRING({text}, 1, {PREFIX})"
    if "boolean" in field.storages:
        return (
            f"CASE WHEN LOWER({text}) IN ('true', 't', 'yes', 'y', '1') THEN 'true'"
            f" WHEN LOWER({text}) IN ('false', 'f', 'no', 'n', '0') THEN 'false' ELSE {text} END"
        )
    return _without_zero_fraction(text) if field.storages & {"float", "decimal"} else text


def value_sql(alias: str, field: Field, storage: Storage) -> str:
    """A double for a quantity, which is UNREADABLE where it cannot be read, and else a text."""
    if field.notation is None:
        return text_sql(alias, field)
    cell = f"{alias}.{quoted(field.column)}"
    readings = [quantity_sql(cell, replace(field.notation, format="", tokens=()))]
    if storage in TEXTUAL:
        readings.insert(0, quantity_sql(cell, field.notation))
    quantity = f"COALESCE({', '.join(dict.fromkeys(readings))}, {UNREADABLE})"
    filled = f"TRIM({cell}) <> ''" if storage in TEXTUAL else f"{cell} IS NOT NULL"
    return f"CASE WHEN {filled} THEN {quantity} END"
