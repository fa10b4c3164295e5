import itertools
import math

import numpy as np
import pytest

from relift.tables.elimination import Elimination, eliminate, posterior
from relift.tables.factor import Factor
from relift.tables.ordering import TooLarge

SIZES = dict(zip("abcdef", (2, 3, 2, 4, 2, 3), strict=True))


def random_factors(seed):
    rng = np.random.default_rng(seed)
    scopes = [*SIZES, *("".join(rng.permutation(list(SIZES))[:3]) for _ in range(5))]
    tables = [rng.random([SIZES[name] for name in scope]) for scope in scopes]
    tables[-1][0, 0] = 0
    joint = np.einsum(",".join(scopes) + "->abcdef", *tables)
    return [Factor(tuple(s), table) for s, table in zip(scopes, tables, strict=True)], joint


@pytest.mark.parametrize("seed", range(5))
def test_sums_posteriors_and_beliefs_equal_the_full_joint(seed):
    factors, joint = random_factors(seed)
    assert eliminate(factors, ["d", "a"]).values == pytest.approx(np.einsum("abcdef->da", joint))
    sliced = np.einsum("abdef->b", joint[:, :, 1])
    assert posterior(factors, ["b"], {"c": 1}).values == pytest.approx(sliced / sliced.sum())
    beliefs = Elimination([factor.log() for factor in factors]).beliefs()
    for factor, belief in zip(factors, beliefs, strict=True):
        expected = np.einsum("abcdef->" + "".join(factor.variables), joint / joint.sum())
        assert belief == pytest.approx(expected)


def test_samples_follow_the_joint():
    factors, joint = random_factors(0)
    drawn = Elimination([each.log() for each in factors]).sample(50_000, np.random.default_rng(0))
    seen = np.zeros(joint.shape)
    np.add.at(seen, tuple(drawn[name] for name in SIZES), 1 / 50_000)
    assert seen == pytest.approx(joint / joint.sum(), abs=0.005)
    assert not seen[joint == 0].any()


def test_a_long_product_does_not_underflow():
    leaves = [Factor(("hub", leaf), np.full((2, 2), 1e-3)).log() for leaf in range(500)]
    assert Elimination(leaves).result.values == pytest.approx(math.log(2) + 500 * math.log(2e-3))


def test_a_dense_graph_is_refused():
    with pytest.raises(TooLarge, match="limit"):
        eliminate([Factor(p, np.ones((2, 2))) for p in itertools.combinations(range(40), 2)], [])


def test_arithmetic_matches_axes_by_variable_and_keeps_huge_counts_exact():
    left = Factor(("a", "b"), np.array([[1, 2], [3, 2**70]], dtype=object))
    right = Factor(("b",), np.array([10, 1], dtype=object))
    assert (right * left).marginal(["a"]).values.tolist() == [12, 30 + 2**70]
    assert (left - right).given({"a": 0}).values.tolist() == [-9, 1]
    table = Factor(("a", "b"), np.array([[1.0, 3.0], [0.0, 0.0]]))
    assert table.normalised(["b"]).values.tolist() == [[0.25, 0.75], [0, 0]]
