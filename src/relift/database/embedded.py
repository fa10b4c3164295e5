"""The engine for files and frames: DuckDB in this process."""

from collections.abc import Iterator

import duckdb
import pyarrow as pa

BATCH_ROWS = 1 << 17


class Embedded:
    dialect = "duckdb"

    def __init__(self, connection: duckdb.DuckDBPyConnection, relations: dict[str, str]) -> None:
        self._connection = connection
        self._relations = relations

    def relation(self, table: str) -> str:
        return self._relations[table]

    def fetch(self, sql: str) -> pa.Table:
        return self._connection.cursor().sql(sql).to_arrow_table()

    def stream(self, sql: str) -> Iterator[pa.RecordBatch]:
        yield from self._connection.cursor().sql(sql).to_arrow_reader(BATCH_ROWS)

    def close(self) -> None:
        self._connection.close()
