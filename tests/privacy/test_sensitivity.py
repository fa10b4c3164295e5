"""No query that the private counter accepts moves by more than the sensitivity it declares."""

import random

import numpy as np
import pytest
from support import neighbours as n
from support.brute_force import embedded

from relift.counting.counter import SqlCounter
from relift.counting.expressions import (
    Cell,
    Children,
    Constant,
    Lookup,
    Parent,
    Siblings,
    apply,
    cells,
    degree,
)
from relift.counting.query import CountQuery, Rows
from relift.database.schema import Column, Link, Schema, Table
from relift.privacy.budget import Privacy
from relift.privacy.counter import PrivateCounter
from relift.privacy.mechanisms import Purpose
from relift.privacy.selection import Candidate
from relift.privacy.units import units_of

WHY = Purpose("test", "test")
TEXTS = {"homes": "region", "profiles": "tenure", "people": "job", "cars": "fuel"}
TEXTS |= {"trips": "purpose", "places": "kind"}


def random_code(rng, table, depth=3):
    """A small integer, or NULL, that wanders over parents, children and siblings."""
    own = Lookup(Cell(TEXTS[table]), ("n", "own", "a", "01", "work"))
    links = n.SCHEMA.table(table).links
    ways = [lambda: own]
    if depth and table != "places":
        for link in links:
            ways.append(lambda k=link: Parent(k, random_code(rng, k.parent, depth - 1)))
            if link.parent != "places":
                function = rng.choice(["position", "previous", "earlier", "count", "sum"])
                inner = random_code(rng, table, depth - 1)
                ways.append(
                    lambda k=link, f=function, v=inner: Siblings(f, cells(k.columns), (), v)
                )
        for link in n.SCHEMA.links_to(table):
            ways.append(lambda k=link: Children(k, "sum", random_code(rng, k.child, depth - 1)))
            ways.append(lambda k=link: degree(k))
    return apply("%", rng.choice(ways[1:] or ways)(), 7)


def ask(counter, seed):
    rng = random.Random(seed)
    for table in counter.units.private_tables:
        rows = Rows(table, 0.8 if seed == 4 else 1, (n.SCHEMA.table(table).columns[0].name,))
        queries = [
            CountQuery(
                rows,
                (random_code(rng, table), random_code(rng, table)),
                (rng.randint(1, 7), 5),
                rng.choice([None, apply("<", random_code(rng, table), 3)]),
            )
            for _ in range(3)
        ]
        bound = rng.choice([1, 1.5, 4])
        counter.measure(queries, [rng.uniform(0.1, 1) for _ in queries], bound, WHY)
        counter.discover(CountQuery(Rows(table), (Cell(TEXTS[table]),)), 1, 1e-6, WHY)
        predicted = np.random.default_rng(seed).gamma(0.3, 9, (7, 5))
        options = [Candidate(q, predicted[: q.shape[0]], 2, 1, i) for i, q in enumerate(queries)]
        counter.select(options, 1, 1, bound, WHY)


@pytest.mark.parametrize("seed", range(6))
def test_no_release_moves_by_more_than_its_sensitivity(seed):
    rng, extreme = random.Random(seed), seed % 2 == 0
    smaller = n.database(seed, homes=12)
    added = n.unit(rng, "new", trips=400 if extreme else 4, odd=extreme)
    accounts = n.SeededAccount(), n.SeededAccount()
    for tables, account in zip((smaller, n.with_unit(smaller, added, seed)), accounts, strict=True):
        ask(n.private_counter(tables, account, room=0 if seed == 0 else None), seed)
    moved = list(n.movements(*accounts))
    assert max(share for _, share in moved) <= 1
    for mechanism in ("gaussian", "threshold", "selection"):  # the bounds are not slack
        assert max(share for name, share in moved if name == mechanism) > 0.5


def test_a_unit_within_the_bound_counts_in_full_and_a_heavy_one_is_scaled_to_it():
    tables = n.database(0, homes=0)
    tables["homes"] = [{"home": h, "region": "n", "rent": None} for h in "ab"]
    jobs = [("a", "x"), ("a", "y")] + [("b", "z")] * 16
    tables["people"] += [
        {"person": str(i), "home": home, "carer": None, "job": job}
        for i, (home, job) in enumerate(jobs)
    ]
    query = CountQuery(Rows("people"), (Lookup(Cell("job"), ("x", "y", "z")),), (4,))
    (noisy,) = n.private_counter(tables, n.SeededAccount(1e13)).measure([query], [1e12], 2, WHY)
    assert noisy.counts.tolist() == [1, 1, 2, 0]  # the last cell would hold the orphan


def test_a_declared_bound_truncates_a_parents_rows():
    tables = n.database(0, homes=0)
    tables["homes"] = [{"home": "a", "region": "n", "rent": None}]
    tables["cars"] += [{"car": str(i), "home": "a", "fuel": "01"} for i in range(10)]
    query = CountQuery(Rows("cars"), (Constant(0),), (1,))
    (noisy,) = n.private_counter(tables, n.SeededAccount(1e13)).measure([query], [1e12], 50, WHY)
    assert noisy.counts.tolist() == [3]


def test_one_persons_negative_zero_does_not_reorder_the_rows_of_others():
    link = Link("t", ("id",), "p", ("id",), bound=1)
    columns = Column("id", "integer"), Column("z", "float"), Column("b", "integer")
    schema = Schema((Table("p", columns[:1], ("id",)), Table("t", columns, (), (link,))))
    units, accounts = units_of(schema, Privacy(1, "p")), (n.SeededAccount(), n.SeededAccount())
    rows = [{"id": i, "z": (0.0, -0.0)[b], "b": b} for i in range(9) for b in (0, 1)]
    for added, account in zip(([], [{"id": 9, "z": -0.0, "b": 0}]), accounts, strict=True):
        tables = {"p": [{"id": i} for i in range(9 + len(added))], "t": added + rows}
        counter = PrivateCounter(SqlCounter(embedded(schema, tables)), units, account)
        counter.measure([CountQuery(Rows("t"), (Cell("b"),), (2,))], [1], 1, WHY)
    assert [share for _, share in n.movements(*accounts)] == [pytest.approx(1)]
