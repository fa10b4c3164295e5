"""Key checks. They run in the engine, on every row, however large the database."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from relift.database.engine import quoted
from relift.database.schema import Link, Table
from relift.evaluation.reader import Reader
from relift.evaluation.results import Breaches, Check

SLACK = 1.5  # where the real data breaks a rule too, the synthetic may do so this much more often


def no_worse(real: Breaches, synthetic: Breaches) -> bool:
    return synthetic.share <= SLACK * real.share


def check_keys(real: Reader, synthetic: Reader) -> Iterator[Check]:
    def check(rule: str, count: Callable[[Reader], Breaches]) -> Check:
        ours, theirs = count(real), count(synthetic)
        return Check(rule, "key", ours, theirs, no_worse(ours, theirs))

    schema = real.schema
    for table in schema.tables:
        referenced = [link.parent_columns for link in schema.links_to(table.name)]
        for key in dict.fromkeys(filter(None, [table.primary_key, *referenced])):
            rule = f"{table.name}.{'+'.join(key)} is unique"
            yield check(rule, partial(_repeats, table.name, key))
        for link in table.links:
            yield check(f"{link.name} points at a row of {link.parent}", partial(_orphans, link))
        for rule, count in _habits(table, real):
            if not count(real).count and real.rows[table.name]:
                yield check(rule, count)


def _habits(table: Table, real: Reader) -> Iterator[tuple[str, Callable[[Reader], Breaches]]]:
    """What no key demands, but the synthetic data should keep if the real data does."""
    for link in table.links:
        if link.parent == table.name:
            rule = f"no row of {table.name} points at itself through {'+'.join(link.columns)}"
            yield rule, partial(_equal, table.name, link.columns, link.parent_columns)
    for one, other in itertools.combinations(table.links, 2):
        if (one.parent, one.parent_columns) == (other.parent, other.parent_columns):
            rule = f"{one.name} differs from {other.name}"
            yield rule, partial(_equal, table.name, one.columns, other.columns)


def _filled(alias: str, columns: Sequence[str]) -> str:
    return " AND ".join(f"{alias}.{quoted(column)} IS NOT NULL" for column in columns)


def _repeats(table: str, key: Sequence[str], reader: Reader) -> Breaches:
    """The rows beyond one for each value. A primary key may not be empty either."""
    parts = ", ".join(f"{sql} AS k{i}" for i, sql in enumerate(reader.keys(table, "t", key)))
    rows = f"FROM {reader.relation(table)} AS t WHERE {_filled('t', key)}"
    distinct = reader.count(f"SELECT COUNT(*) FROM (SELECT DISTINCT {parts} {rows}) AS d")
    is_primary = tuple(key) == reader.schema.table(table).primary_key
    total = reader.rows[table] if is_primary else reader.count(f"SELECT COUNT(*) {rows}")
    return Breaches(total - distinct, total)


def _among_filled(reader: Reader, table: str, columns: Sequence[str], breach: str) -> Breaches:
    rows = f"SELECT COUNT(*) FROM {reader.relation(table)} AS t WHERE {_filled('t', columns)}"
    return Breaches(reader.count(f"{rows} AND {breach}"), reader.count(rows))


def _orphans(link: Link, reader: Reader) -> Breaches:
    parent = f"SELECT 1 FROM {reader.relation(link.parent)} AS p"
    orphaned = f"NOT EXISTS ({parent} WHERE {reader.joined(link, 't', 'p')})"
    return _among_filled(reader, link.child, link.columns, orphaned)


def _equal(table: str, one: Sequence[str], other: Sequence[str], reader: Reader) -> Breaches:
    pairs = zip(reader.keys(table, "t", one), reader.keys(table, "t", other), strict=True)
    return _among_filled(reader, table, one, " AND ".join(f"{a} = {b}" for a, b in pairs))
