"""What every reader returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from relift.database.embedded import Embedded
from relift.database.schema import Column, Table
from relift.database.schema_file import TableEntry
from relift.database.types import storage_of


@dataclass(frozen=True)
class Stored:
    """A table as its source declares it, and the name under which the engine has its cells."""

    table: Table
    relation: str
    guessed: tuple[str, ...] = ()
    mistyped: tuple[str, ...] = ()


# Tables are named before they are read, so that limits and `ignore` cost no reading.
Offer: TypeAlias = tuple[str, Callable[[str, TableEntry], Stored]]


def typed_columns(engine: Embedded, relation: str) -> tuple[Column, ...]:
    described = engine.connection.sql(f"FROM {relation}")
    types = (str(kind).replace('"NULL"', "VARCHAR") for kind in described.types)
    return tuple(
        Column(name, storage_of(kind), kind)
        for name, kind in zip(described.columns, types, strict=True)
    )
