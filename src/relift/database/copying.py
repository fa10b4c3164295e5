"""A source as contents to write, and contents as a source to count in."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from relift.database.contents import Contents
from relift.database.embedded import Embedded
from relift.database.engine import Engine, Source, listed, quoted
from relift.database.schema import Schema
from relift.database.types import duckdb_type


@dataclass(frozen=True)
class SourceContents:
    source: Source

    @property
    def schema(self) -> Schema:
        return self.source.schema

    def select(self, name: str) -> str:
        columns = listed(column.name for column in self.schema.table(name).columns)
        return f"SELECT {columns} FROM {self.source.engine.relation(name)} AS t"

    def chunks(self, *, spelled: bool) -> Iterator[tuple[str, pa.Table]]:
        for table in self.schema.tables:
            empty = True
            for batch in self.source.engine.stream(self.select(table.name)):
                empty = False
                yield table.name, pa.Table.from_batches([batch])
            if empty:
                yield table.name, self.source.engine.fetch(self.select(table.name))


def as_source(contents: Contents, limited_like: Engine | None = None) -> Source:
    """Each column has its schema's storage, so an untyped one is spelled as in a CSV file."""
    engine = limited_like.another() if isinstance(limited_like, Embedded) else Embedded.start()
    for name, rows in contents.chunks(spelled=True):
        cells = ", ".join(
            f"CAST({quoted(column.name)} AS {duckdb_type(column)}) AS {quoted(column.name)}"
            for column in contents.schema.table(name).columns
        )
        if name in engine.relations:
            engine.execute(f"INSERT INTO {engine.relation(name)} SELECT {cells} FROM rows", rows)
        else:
            engine.relations[name] = engine.create("TABLE", f"SELECT {cells} FROM rows", rows)
    return Source(contents.schema, engine)
