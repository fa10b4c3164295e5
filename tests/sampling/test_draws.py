import itertools

import numpy as np
import pytest

from relift.model.conditionals import LogLinear
from relift.model.terms import Term
from relift.sampling.draws import allocate, spread
from relift.sampling.matching import match, without_cycles


@pytest.mark.parametrize("seed", range(5))
def test_allocation_is_within_one_of_each_share(seed):
    rng = np.random.default_rng(seed)
    weights = rng.random(9) * (rng.random(9) < 0.7) + np.eye(9)[3]
    counts = np.bincount(allocate(weights, 1000, rng), minlength=9)
    assert counts.sum() == 1000
    assert np.abs(counts - 1000 * weights / weights.sum()).max() < 1
    assert not counts[weights == 0].any()


def test_points_are_even_within_each_stratum():
    rng = np.random.default_rng(0)
    strata = rng.integers(5, size=5000)
    points = spread(strata, rng)
    for stratum in range(5):  # independent points would be off by about 14
        own = points[strata == stratum]
        assert abs((own < 0.3).sum() - 0.3 * len(own)) < 4


def test_a_log_linear_conditional_is_the_normalised_product():
    factors = (np.array([[1.0, 3.0], [0.0, 1.0]]), np.array([[2.0, 1.0], [5.0, 0.0]]))
    family = LogLinear(np.array([0.25, 0.75]), (Term("column", "a"), Term("column", "b")), factors)
    found = family.probabilities([np.array([0, 1, 1]), np.array([0, 0, 1])], 3)
    # In the last row each value has one zero, so the other factors decide.
    expected = [[0.5 / 2.75, 2.25 / 2.75], [0, 1], [1.25 / 2, 0.75 / 2]]
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_matching_makes_as_many_exact_pairs_as_any_assignment(seed):
    rng = np.random.default_rng(seed)
    wanted, offered = rng.integers(6, size=(2, 6))
    taken = match(wanted, offered, [2, 3], rng)
    assert sorted(taken) == list(range(6))
    best = max((wanted == offered[list(p)]).sum() for p in itertools.permutations(range(6)))
    assert (wanted == offered[taken]).sum() == best


@pytest.mark.parametrize("seed", range(10))
def test_cycles_are_opened_without_changing_a_degree(seed):
    rng = np.random.default_rng(seed)
    parents = np.append([-1, 0], rng.integers(60, size=58))
    forest = without_cycles(parents, rng)
    assert sorted(forest) == sorted(parents)
    ancestors = np.arange(60)
    for _ in range(60):
        ancestors = np.append(forest, -1)[ancestors]
    assert (ancestors == -1).all()
