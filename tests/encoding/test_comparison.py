"""`share` is how often a draw passes."""

import numpy as np
import pytest

from relift.encoding.comparison import TESTS, label, share
from relift.encoding.encoders import Bins, Categories, Placeholder
from relift.encoding.notation import Notation
from relift.errors import ReliftError

TENTHS = Bins(
    Notation("number", 1),
    starts=(0, 1),
    lows=(0, 0.1, 0.3, 1),
    highs=(0, 0.9, 0.3, 3),
    steps=(0, 0.1, 0, 0.5),
    weights=(5, 3, 2, 1),
)
CONTINUOUS = Bins(Notation("number", None), (0,), (0, 0.3), (2, 0.3), (0, 0), (3, 1))
JANUARY = Bins(Notation("date", format="%d.%m.%Y"), (0,), (18_262,), (18_292,), (1,), (1,))


@pytest.mark.parametrize("operator", TESTS)
@pytest.mark.parametrize("bins", [TENTHS, CONTINUOUS])
def test_a_share_is_the_frequency_among_draws(bins, operator):
    uniform = (np.arange(9_000) + 0.5) / 9_000
    draws = [bins.draw(np.full(9_000, code), uniform) for code in range(1, bins.size)]
    for value in (-1, 0, 0.3, 0.35, 0.7, 1.5, 3, 4):
        expected = [
            float(operator == "!="),
            *(TESTS[operator](drawn, value).mean() for drawn in draws),
        ]
        assert share(bins, operator, value) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("value", ["2020-01-10", "10.01.2020"])
def test_a_date_may_be_iso_or_in_the_column_s_format(value):
    assert share(JANUARY, "<=", value)[1] == pytest.approx(10 / 31)


def test_categories_compare_as_text_as_numbers_and_as_truths():
    codes = Categories(("-1", "01", "10", "x"))
    assert share(codes, "=", "01").tolist() == share(codes, "=", 1).tolist() == [0, 0, 1, 0, 0]
    assert share(codes, "<", 2).tolist() == [0, 1, 1, 0, 0]
    assert share(codes, "!=", "x").tolist() == [1, 1, 1, 1, 0]
    assert share(Categories(("false", "true")), "=", "T").tolist() == [0, 0, 1]


def test_only_emptiness_can_be_asked_of_a_placeholder():
    assert share(Placeholder("name"), "=", None).tolist() == [1, 0]
    with pytest.raises(ReliftError, match="keeps no values"):
        share(Placeholder("name"), "=", "Ann")


def test_a_value_of_the_wrong_kind_is_refused():
    with pytest.raises(ReliftError, match="'soon' is not a date"):
        share(JANUARY, "<", "soon")


def test_labels():
    assert [label(TENTHS, code) for code in range(3)] == ["(empty)", "0.0", "0.1 to 3.0"]
    assert label(JANUARY, 1) == "01.01.2020 to 31.01.2020"
    assert label(Categories(("a", "b")), 2) == "b"
