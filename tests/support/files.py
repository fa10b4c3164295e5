"""Small databases on disk, for the tests of readers and writers."""

import sqlite3
from contextlib import closing

from relift.database.copying import SourceContents


def folder_of(path, **tables):
    path.mkdir(exist_ok=True)
    for name, text in tables.items():
        (path / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def sqlite_of(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def rows_of(source, table):
    rows = source.engine.fetch(SourceContents(source).select(table))
    return [tuple(row.values()) for row in rows.to_pylist()]


def names_of(source, table):
    return [column.name for column in source.schema.table(table).columns]


def links_of(schema):
    return {(link.name, link.parent, link.parent_columns) for link in schema.links}


def snapshot(path):
    return {str(p.relative_to(path)): p.is_file() and p.read_bytes() for p in path.rglob("*")}
