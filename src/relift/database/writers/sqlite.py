"""SQLite files. SQLite enforces no foreign key unless asked to, so all of them are declared."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from relift.database.contents import Contents
from relift.database.engine import listed, quoted
from relift.database.schema import Column, Schema, Storage, Table
from relift.database.types import duckdb_type
from relift.database.writers.staging import Staged, key_constraints

TYPES: dict[Storage, str] = {"text": "TEXT", "integer": "INTEGER", "float": "REAL"}
# A type comes from a model file, which may be a stranger's, so only a plain name goes in bare.
PLAIN_TYPE = re.compile(
    r"(?!.*\b(AS|CHECK|COLLATE|CONSTRAINT|DEFAULT|NOT|NULL|PRIMARY|REFERENCES|UNIQUE)\b)"
    r"[A-Z][A-Z0-9_ ]*(\( *\d+ *(, *\d+ *)?\))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class WithOffsets:
    """Contents whose timestamps keep their offset, as SQLite's text can and Parquet cannot."""

    contents: Contents

    @property
    def schema(self) -> Schema:
        return self.contents.schema

    def chunks(self, *, spelled: bool) -> Iterator[tuple[str, pa.Table]]:
        import pyarrow.compute as pc

        for name, rows in self.contents.chunks(spelled=spelled):
            for i, field in enumerate(rows.schema):
                if pa.types.is_timestamp(field.type) and field.type.tz:
                    text = pc.strftime(rows[i], "%Y-%m-%d %H:%M:%S%Ez")
                    text = pc.replace_substring_regex(text, r"\.0+([-+])", r"\1")
                    rows = rows.set_column(i, field.name, text)
            yield name, rows


def write_sqlite(staged: Staged, path: Path) -> None:
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA journal_mode = OFF")  # the draft is discarded on failure
        for table in staged.source.schema.tables:
            given = staged.as_given(table)
            database.execute(_definition(staged, table, given))
            cells = ", ".join(_cell(given[column.name]) for column in table.columns)
            insert = f"INSERT INTO {quoted(table.name)} VALUES ({', '.join('?' * len(given))})"
            rows = staged.engine.connection.execute(
                f"SELECT {cells} FROM {staged.engine.relation(table.name)}"
            )
            while batch := rows.fetchmany(10_000):
                database.executemany(insert, batch)
        database.commit()


def _definition(staged: Staged, table: Table, given: dict[str, Column]) -> str:
    required = staged.required(table)
    lines = [
        f"{quoted(c.name)} {_type(c, given[c.name], staged.source.schema.dialect)}".strip()
        + " NOT NULL" * (c.name in required)
        for c in table.columns
    ]
    lines += key_constraints(table, staged.unique_keys(table))
    lines += [
        f"FOREIGN KEY ({listed(link.columns)}) "
        f"REFERENCES {quoted(link.parent)} ({listed(link.parent_columns)})"
        for link in table.links
    ]
    return f"CREATE TABLE {quoted(table.name)} (\n  " + ",\n  ".join(lines) + "\n)"


def _type(column: Column, given: Column, dialect: str) -> str:
    if dialect == "sqlite" and column.sql_type:
        return column.sql_type if PLAIN_TYPE.fullmatch(column.sql_type) else quoted(column.sql_type)
    typed = given if column.storage == "untyped" or given.storage == "text" else column
    if column.storage == "text" and re.fullmatch(r"[A-Za-z ]*CHAR\(\d+\)", column.sql_type):
        return column.sql_type if PLAIN_TYPE.fullmatch(column.sql_type) else "TEXT"
    return TYPES.get(typed.storage) or duckdb_type(typed)


def _cell(given: Column) -> str:
    """A value of one of SQLite's own types; its column's affinity does the rest."""
    if given.storage in ("decimal", "date", "timestamp", "time") or given.sql_type == "UBIGINT":
        return f"CAST({quoted(given.name)} AS VARCHAR)"
    if given.sql_type == "FLOAT":  # by way of text, so that 0.1 gains no digits
        return f"CAST(CAST({quoted(given.name)} AS VARCHAR) AS DOUBLE)"
    return quoted(given.name)
