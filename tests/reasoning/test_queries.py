import numpy as np
import pytest
from support.worlds import PlainNetwork, RandomWorld, database_of

import relift


def test_elimination_equals_the_sum_over_all_assignments():
    oracle = RandomWorld(4, "rf")
    network = relift.World(oracle.database()).fit(
        {"a.x(A)": ["r(A, B)", "b.x(B)"], "r.x(A, B)": ["a.x(A)"], "f(A, E)": ["r.x(A, B)"]}
    )
    plain = PlainNetwork(network)
    x, dose, friend = ("a", "x", "A"), ("r", "x", "AB"), ("f", "", "AE")
    both = plain.probability(lambda w: w[x] == "p" and w[dose] in ("na", "q") and w[friend] == "F")
    given = plain.probability(lambda w: w[dose] in ("na", "q") and w[friend] == "F")
    assert network.probability("a.x(P) = p", "r.x(P, Q) in (na, q), f(P, R) = F") == pytest.approx(
        both / given
    )
    same = plain.probability(lambda w: w[x] == w[dose])
    assert network.probability("a.x(A) = r.x(A, B)") == pytest.approx(same)
    less = plain.probability(lambda w: (w[x], w[dose]) == ("p", "q"))
    assert network.probability("a.x(A) < r.x(A, B)") == pytest.approx(less)
    with pytest.warns(relift.ReliftWarning, match="stands for any"):
        assert network.probability("r(1, 11) = F") == network.probability("r(A, B) = F")


@pytest.fixture(scope="module")
def clinic():
    """Age decides both the kind of drug and the kind of visit."""
    rng = np.random.default_rng(0)
    age = rng.permutation(np.repeat(np.arange(100), 12))
    flips = rng.random((2, 1200)) < 0.15
    tables = {
        "p": {"id": range(1200), "age": age},
        "d": {"id": range(4), "cost": ["low", "high"] * 2},
        "takes": {"p": range(1200), "d": 2 * rng.integers(0, 2, 1200) + ((age >= 50) ^ flips[0])},
        "v": {
            "id": range(1200),
            "p": range(1200),
            "ward": np.where((age >= 50) ^ flips[1], "x", "y"),
        },
    }
    keys = {"p": (["id"], {}), "d": (["id"], {}), "v": (["id"], {"p": "p"})}
    world = relift.World(database_of(tables, keys | {"takes": (["p", "d"], {"p": "p", "d": "d"})}))
    return world, world.learn(chain_length=1)


def test_thresholds_inside_a_state_are_interpolated_together(clinic):
    _, network = clinic
    assert network.probability("age(P) >= 65") == pytest.approx(0.35, abs=0.003)
    assert network.probability("age(P) > 61, age(P) <= 63") == pytest.approx(0.02, abs=0.002)
    assert network.probability("age(P) > 61", "age(P) > 63") == pytest.approx(1)
    assert network.probability("age(P) = 61", "age(P) in (61, 62)") == pytest.approx(0.5)
    assert network.probability("age(P) < age(Q)") == pytest.approx(0.495, abs=0.003)


def test_a_query_that_no_point_covers_joins_smaller_ones(clinic):
    world, network = clinic
    question = ("ward(V) = x", "v.p(V, P), takes(P, D), cost(D) = high")
    with pytest.warns(relift.ReliftWarning, match="joins smaller"):
        answer = network.probability(*question)
    assert answer == pytest.approx(world.probability(*question), abs=0.04)
    assert answer > world.probability(question[0]) + 0.15


def test_unrelated_variables_are_independent(clinic):
    _, network = clinic
    assert network.probability("age(P) >= 50", "cost(D) = high") == pytest.approx(
        network.probability("age(P) >= 50")
    )


def test_what_the_networks_cannot_answer_is_said(clinic):
    _, network = clinic
    with pytest.raises(relift.ReliftError, match="probability 0"):
        network.probability("cost(D) = low", "age(P) > 200")
    with pytest.raises(relift.ReliftError, match="no term like takes"):
        network.networks["p(P)"].probability("takes(P, D)")
    with pytest.raises(relift.ReliftError, match="knows no individuals"):
        network.probability("age(P) > age(Q), P != Q")
