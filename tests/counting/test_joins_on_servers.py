import pytest
from support.servers import MARIADB, POSTGRES, started
from support.worlds import RandomWorld, as_counter, written

import relift
from relift.api.database import source_of

TERMS = [("r", "x", "AB"), ("k", "", "EB"), ("a", "boss", "AE"), ("s", "x", "E"), ("a", "x", "A")]


@pytest.mark.parametrize("engine", [POSTGRES, MARIADB])
def test_a_server_counts_learns_and_predicts_as_duckdb_does(engine):
    oracle = RandomWorld(3, "srk")
    local = oracle.database()
    schema = source_of(local).schema
    with relift.connect(started(engine).load(schema, oracle.rows), oracle.schema) as remote:
        world = relift.World(remote)
        assert as_counter(world.count(*map(written, TERMS))) == oracle.count(TERMS)
        batches = world.groundings(*map(written, TERMS))
        assert sum(map(len, batches)) == oracle.count(TERMS).total()
        formula = "r.x(1, B) != p, s(1) = F, b.x(B) < b.x(C)"
        assert world.grounding_count(formula) == relift.World(local).grounding_count(formula)
        parents = {"a.x(A)": ["k(A, B)", "b.x(B)"], "s.x(A)": ["a.x(A)"]}
        there = world.fit(parents).predict(remote, "a.x(A)")
    here = relift.World(local).fit(parents).predict(local, "a.x(A)")
    assert there["probability"].to_pylist() == pytest.approx(here["probability"].to_pylist())
