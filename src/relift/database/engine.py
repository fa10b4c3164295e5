"""Where a database's SQL runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import pyarrow as pa

from relift.database.schema import Schema


class Engine(Protocol):
    """Runs SELECT statements, written in DuckDB's dialect, and never changes the source."""

    @property
    def dialect(self) -> str:
        """SQLGlot's name for the engine."""

    def relation(self, table: str) -> str:
        """What stands after FROM to read a table, with its missing-value markers as NULL."""

    def fetch(self, sql: str) -> pa.Table: ...

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Source:
    """A database that is open for reading."""

    schema: Schema
    engine: Engine


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
