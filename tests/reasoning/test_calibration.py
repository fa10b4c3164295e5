import itertools

import numpy as np
import pytest
from support.worlds import database_of

import relift


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    """Six columns and a link share one hidden cause, which no sparse network can hold."""
    rng = np.random.default_rng(0)
    cause = rng.normal(size=400)
    columns = {name: np.digitize(cause + rng.normal(size=400), [-1, 0, 1]) for name in "abcefg"}
    p, d = np.nonzero(rng.random((400, 6)) < 0.3 + 0.2 * np.outer(np.sign(cause), [-1, 1] * 3))
    dose = np.where(cause[p] + rng.normal(size=len(p)) > 0, "much", "little")
    tables = {
        "p": {"id": range(400), **columns},
        "d": {"id": range(6), "cost": ["low", "high"] * 3},
        "takes": {"p": p, "d": d, "dose": dose},
    }
    keys = {"p": (["id"], {}), "d": (["id"], {}), "takes": (["p", "d"], {"p": "p", "d": "d"})}
    database, path = database_of(tables, keys), tmp_path_factory.mktemp("model") / "m.relift"
    relift.learn(database).save(path)
    return relift.World(database), relift.load(path)


def test_every_pair_has_the_frequency_of_the_database(readers):
    world, model = readers
    missed = 0
    for one, other in itertools.combinations("abcefg", 2):
        question = f"{one}(P) >= 2", f"{other}(P) = 3"
        expected = world.probability(*question)
        assert model.probability(*question) == pytest.approx(expected, abs=1e-5)
        missed = max(missed, abs(model.networks["p(P)"].probability(*question) - expected))
    assert missed > 0.1


@pytest.mark.parametrize(
    ("formula", "given"),
    [
        ("a(P) = 3", "takes(P, D), cost(D) = high"),
        ("a(P) = 3", "takes(P, D) = F, cost(D) = high"),
        ("takes(P, D)", "b(P) = 0, cost(D) = low"),
        ("dose(P, D) = much", "c(P) = 3"),
        ("e(Q) < 2", "dose(Q, E) in (na, little)"),
        ("f(P) = 3", "f(P) > 1, g(P) != 0"),
    ],
)
def test_links_may_be_true_false_or_open(readers, formula, given):
    world, model = readers
    expected = world.probability(formula, given)
    assert model.probability(formula, given) == pytest.approx(expected, abs=0.005)


def test_a_formula_and_its_opposite_sum_to_one_among_many_terms(readers):
    world, model = readers
    given = "b(P) > 1, c(P) > 0, takes(P, D), cost(D) = high"
    high, low = (model.probability(formula, given) for formula in ("a(P) > 1", "a(P) <= 1"))
    assert high + low == pytest.approx(1)
    assert high == pytest.approx(world.probability("a(P) > 1", given), abs=0.03)


def test_a_warning_is_given_once(readers):
    _, model = readers
    with pytest.warns(relift.ReliftWarning) as caught:
        model.probability("takes(P, E)", "takes(P, D), cost(D) != hihg")
    assert len(caught) == 2  # the misspelling, and the star that no network holds
