import datetime
import operator

import pytest
from support.worlds import RandomWorld, database_of, written

import relift

pytestmark = pytest.mark.filterwarnings("ignore::relift.ReliftWarning")
TESTS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


def passes(left, sign, right):
    ordered = sign not in ("=", "!=")
    return not (ordered and {left, right} & {None, "na"}) and TESTS[sign](left, right)


@pytest.mark.parametrize("seed", range(6))
def test_random_formulas_are_counted_as_by_brute_force(seed):
    oracle = RandomWorld(seed)
    world, rng = relift.World(oracle.database()), oracle.rng
    for _ in range(3):
        terms, tests, texts = oracle.terms(3), [], []
        attributes = [term for term in terms if term[1] in ("x", "y")]
        for term in terms:
            if term in attributes:
                right = rng.choice([*attributes, "p", "q", "na", None])
                sign = rng.choice(["=", "!="] if right in ("na", None) else sorted(TESTS))
            else:
                right, sign = rng.choice("TF"), rng.choice(["=", "!="])
            tests.append((term, sign, right))
            texts.append(
                f"{written(term)} {sign} {written(right) if right in terms else right or 'empty'}"
            )
        distinct = {"A", "E"} <= {v for term in terms for v in term[2]}
        expected = sum(
            all(
                passes(oracle.value(t, g), sign, oracle.value(r, g) if r in terms else r)
                for t, sign, r in tests
            )
            and not (distinct and g["A"] == g["E"])
            for g in oracle.groundings(terms)
        )
        assert world.grounding_count(", ".join(texts + ["A != E"] * distinct)) == expected, texts


@pytest.fixture(scope="module")
def world():
    rows = {
        "id": range(40),
        "age": [str(i) if i else None for i in range(40)],
        "price": [f"${1000 * i:,}" for i in range(40)],
        "born": [f"{13 + i % 15}/{1 + i // 15:02}/2001" for i in range(40)],
        "seen": [datetime.date(2001, 2, 1)] * 39 + [datetime.date(2001, 12, 1)],
        "ill": [i < 10 for i in range(40)],
        "sex": ["F", "M", "M", "M"] * 10,
    }
    return relift.World(database_of({"p": rows}, {"p": (["id"], {})}))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("age(P) >= 9", 31),
        ("age(P) != 9", 39),
        ("age(P) in (1, 2.0, empty, 77)", 3),
        ("price(P) > 30000", 9),
        ("born(P) < '2001-02-01'", 15),
        ("born(P) <= seen(P)", 16),
        ("ill(P) = T, sex(P) = F", 3),
        ("ill(P) = false", 30),
        ("age(P) < age(Q)", 39 * 38 // 2),
        ("p(P), p(Q), P = Q", 40),
        ("p(P), P != 3", 39),
    ],
)
def test_values_compare_by_what_they_mean(world, formula, expected):
    assert world.grounding_count(formula) == expected


def test_a_frequency_is_over_the_variables_of_formula_and_condition(world):
    assert world.probability("sex(P) = F") == 10 / 40
    assert world.probability("sex(P) = F", given="ill(P) = T, ill(Q) = F") == 3 / 10
    assert world.probability("age(3) = 3") == 1


def test_what_cannot_be_compared_is_refused_and_a_misspelling_is_pointed_out(world):
    with pytest.raises(relift.ReliftError, match="holds no numbers"):
        world.probability("sex(P) > 3")
    with pytest.raises(relift.ReliftError, match="cannot be compared"):
        world.probability("age(P) > 'old'")
    with pytest.raises(relift.ReliftError, match="No grounding"):
        world.probability("ill(P) = T", given="age(P) > 99")
    with pytest.warns(relift.ReliftWarning, match="Did you mean 'M'"):
        assert world.probability("sex(P) = 'm'") == 0
