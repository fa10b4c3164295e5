"""Open a source for reading."""

import json
from pathlib import Path

import duckdb

from relift.database.embedded import Embedded
from relift.database.engine import Source, literal, quoted
from relift.database.schema import Column, Link, Schema, Table


def open_source(location: str | Path, schema_file: str | Path) -> Source:
    connection = duckdb.connect()
    tables = []
    for name, keys in json.loads(Path(schema_file).read_text())["tables"].items():
        path = literal(str(Path(location) / f"{name}.csv"))
        connection.execute(
            f"CREATE TABLE {quoted(name)} AS FROM read_csv({path}, all_varchar=true)"
        )
        columns = tuple(Column(c, "untyped") for c in connection.table(quoted(name)).columns)
        links = tuple(
            Link(name, tuple(key["columns"]), key["references"], tuple(key["referenced_columns"]))
            for key in keys["foreign_keys"]
        )
        tables.append(Table(name, columns, tuple(keys["primary_key"]), links))
    relations = {table.name: quoted(table.name) for table in tables}
    return Source(Schema(tuple(tables)), Embedded(connection, relations))
