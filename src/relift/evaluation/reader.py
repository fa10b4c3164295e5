"""SQL that reads one database with the keys of the real one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa

from relift.database.engine import Source, quoted
from relift.database.schema import Link, Schema
from relift.evaluation.fields import Field, key_sql, value_sql
from relift.evaluation.units import Units

MOST_ROWS = 400_000  # that are read of one tree of tables
MOST_CELLS = 6_000_000
MOST_CATALOGUE_ROWS = 1_000_000


@dataclass(frozen=True)
class Reader:
    source: Source
    schema: Schema  # the real database's
    fields: Sequence[Field]

    @cached_property
    def rows(self) -> dict[str, int]:
        return {
            table.name: self.count(f"SELECT COUNT(*) FROM {self.relation(table.name)} AS t")
            for table in self.schema.tables
        }

    def count(self, sql: str) -> int:
        return int(self.source.engine.fetch(sql)[0][0].as_py() or 0)

    def relation(self, table: str) -> str:
        return self.source.engine.relation(table)

    def fields_of(self, table: str) -> list[Field]:
        return [field for field in self.fields if field.table == table]

    def keys(self, table: str, alias: str, columns: Sequence[str]) -> list[str]:
        stored = self.source.schema.table(table)
        return [key_sql(alias, stored.column(column)) for column in columns]

    def joined(self, link: Link, child: str, parent: str) -> str:
        """The condition under which one alias refers to another."""
        pairs = zip(
            self.keys(link.child, child, link.columns),
            self.keys(link.parent, parent, link.parent_columns),
            strict=True,
        )
        return " AND ".join(f"{ours} = {theirs}" for ours, theirs in pairs)

    def shares(self, units: Units) -> dict[str, float]:
        """For each table, the share of its tree's units that stays within the limits."""
        trees: dict[str, list[str]] = {}
        for table in self.rows:
            trees.setdefault(units.root(table), []).append(table)
        shares: dict[str, float] = {}
        for tables in trees.values():
            rows = sum(self.rows[table] for table in tables)
            cells = sum(self.rows[table] * len(self.fields_of(table)) for table in tables)
            share = min(1.0, MOST_ROWS / max(rows, 1), MOST_CELLS / max(cells, 1))
            shares |= dict.fromkeys(tables, share)
        return shares

    def sample(self, table: str, units: Units, share: float) -> pa.Table:
        """The rows of a share of the units: the key columns as text, and the fields."""
        if share >= 1:
            return self._fetch(table, "")
        kept = self._kept(table, "t", units, share)
        return self._fetch(table, f"WHERE {kept} ORDER BY {self._positions(table)}")

    def first(self, table: str, limit: int) -> pa.Table:
        rows = self._fetch(table, f"ORDER BY {self._positions(table)} LIMIT {limit}")
        return rows.sort_by([(name, "ascending") for name in rows.column_names])

    def batches(self, table: str) -> Iterator[pa.RecordBatch]:
        return self.source.engine.stream(self._select(table))

    def _fetch(self, table: str, clauses: str) -> pa.Table:
        return self.source.engine.fetch(f"{self._select(table)} {clauses}")

    def _select(self, table: str) -> str:
        stored = self.source.schema.table(table)
        keys = sorted(self.schema.key_columns(table))
        chosen = dict(zip(keys, self.keys(table, "t", keys), strict=True))
        for field in self.fields_of(table):
            chosen[field.column] = value_sql("t", field, stored.column(field.column).storage)
        items = ", ".join(f"{sql} AS {quoted(name)}" for name, sql in chosen.items())
        return f"SELECT {items} FROM {self.relation(table)} AS t"

    def _positions(self, table: str) -> str:
        return ", ".join(str(i + 1) for i in range(len(self.schema.table(table).columns)))

    def _kept(self, table: str, alias: str, units: Units, share: float) -> str:
        """A row is kept with its owner, and a row without one by a hash of its key."""
        declared = self.schema.table(table)
        identity = declared.primary_key or [column.name for column in declared.columns]
        text = " || '|' || ".join(
            f"COALESCE({key}, '')" for key in self.keys(table, alias, identity)
        )
        by_hash = f"MD5({text}) < '{math.ceil(share * (16**8 - 1)):08x}'"
        link = units.owners.get(table)
        if link is None:
            return by_hash
        owner = alias + "_up"
        owner_is_kept = (
            f"EXISTS (SELECT 1 FROM {self.relation(link.parent)} AS {owner}"
            f" WHERE {self.joined(link, alias, owner)}"
            f" AND {self._kept(link.parent, owner, units, share)})"
        )
        unowned = " OR ".join(f"{alias}.{quoted(column)} IS NULL" for column in link.columns)
        return f"({owner_is_kept} OR (({unowned}) AND {by_hash}))"


def copied_whole(real: Reader, synthetic: Reader) -> frozenset[str]:
    """The tables that are the same in both databases, keys and all."""

    def same(table: str) -> bool:
        if not (real.fields_of(table) and 0 < real.rows[table] == synthetic.rows[table]):
            return False
        return all(  # a look at the first rows settles nearly every table
            real.first(table, limit).equals(synthetic.first(table, limit))
            for limit in (20, MOST_CATALOGUE_ROWS)
        )

    return frozenset(filter(same, real.rows))
