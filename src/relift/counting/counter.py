"""Answer count queries with SQL."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from relift.counting.expressions import Expression
from relift.counting.query import CountQuery, Rows, Tally
from relift.counting.select import select_rows
from relift.database.engine import Source
from relift.tables.arrays import Ints

Scan = tuple[Rows, Expression | None, Expression | None]


class SqlCounter:
    def __init__(self, source: Source) -> None:
        self._source = source

    def tally(self, queries: Sequence[CountQuery]) -> list[Tally]:
        return [self._tally(query) for query in queries]

    def tabulate(self, queries: Sequence[CountQuery]) -> list[Ints]:
        scans: dict[Scan, list[CountQuery]] = defaultdict(list)
        for query in dict.fromkeys(queries):
            scans[query.rows, query.where, query.weight].append(query)
        answers: dict[CountQuery, Ints] = {}
        for scan, shared in scans.items():
            answers.update(zip(shared, self._tabulate(scan, shared), strict=True))
        return [answers[query] for query in queries]

    def _select(self, scan: Scan, by: Sequence[Expression]) -> tuple[str, str | None]:
        """The FROM clause that has `by` as `e0`, `e1`, …, and the name of the weight."""
        rows, where, weight = scan
        wanted = [*by, *(extra for extra in (weight, where) if extra is not None)]
        sql = f"FROM ({select_rows(self._source, rows, wanted)}) AS r"
        if where is not None:
            sql += f" WHERE e{len(wanted) - 1}"
        return sql, None if weight is None else f"e{len(by)}"

    def _tally(self, query: CountQuery) -> Tally:
        rows, weight = self._select((query.rows, query.where, query.weight), query.by)
        names = [f"e{i}" for i in range(len(query.by))]
        total = f"CAST(COALESCE(SUM({weight}), 0) AS BIGINT)" if weight else "COUNT(*)"
        sql = f"SELECT {', '.join([*names, f'{total} AS n'])} {rows}"
        if names:
            sql += f" GROUP BY {', '.join(names)}"
        table = self._source.engine.fetch(sql)
        if names:  # sorted here, because engines collate text differently
            table = table.sort_by([(name, "ascending") for name in names])
        return Tally(tuple(table[name].combine_chunks() for name in names), table["n"].to_numpy())

    def _tabulate(self, scan: Scan, queries: list[CountQuery]) -> list[Ints]:
        """Share one scan: SQL computes the codes, and each batch of them feeds every table."""
        by = list(dict.fromkeys(expression for query in queries for expression in query.by))
        rows, weight = self._select(scan, by)
        chosen = [f"CAST(e{i} AS INTEGER) AS e{i}" for i in range(len(by))]
        chosen.append(f"CAST(COALESCE({weight}, 0) AS BIGINT) AS w" if weight else "1 AS w")
        tables = [np.zeros(math.prod(query.shape), np.int64) for query in queries]
        for batch in self._source.engine.stream(f"SELECT {', '.join(chosen)} {rows}"):
            codes = {e: batch.column(i).to_numpy() for i, e in enumerate(by)}
            for query, table in zip(queries, tables, strict=True):
                cell = codes[query.by[0]] if query.by else np.zeros(len(batch), np.intp)
                for expression, size in zip(query.by[1:], query.shape[1:], strict=True):
                    cell = cell * size + codes[expression]
                if weight:
                    np.add.at(table, cell, batch.column("w").to_numpy())
                else:
                    table += np.bincount(cell, minlength=len(table))
        return [table.reshape(query.shape) for query, table in zip(queries, tables, strict=True)]
