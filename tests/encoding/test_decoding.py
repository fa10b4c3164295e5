"""Typed columns come back in their type, and fakes fit theirs."""

import math
from datetime import UTC, date, datetime, time
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from support.one_column import fit

from relift.database.schema import Column
from relift.encoding.decoding import decode
from relift.encoding.encoders import OTHER, Categories, Placeholder

STAMP = datetime(1969, 7, 20, 20, 17, 40, 123_456)
TYPED = [
    ("boolean", "BOOLEAN", [False, True], pa.bool_()),
    ("integer", "SMALLINT", [-3, 300], pa.int16()),
    ("integer", "BIGINT", [-(2**63), 2**63 - 1], pa.int64()),
    ("integer", "BIGINT", [19991231, 20000101, 20200229, 20201231], pa.int64()),
    ("decimal", "DECIMAL(7,2)", [Decimal("-0.10"), Decimal("250.00")], pa.decimal128(7, 2)),
    ("decimal", "DECIMAL(38,18)", [Decimal("0.1"), Decimal("2.5")], pa.decimal128(38, 18)),
    ("decimal", "DECIMAL(20,4)", [Decimal("1234567890123456.7891")], pa.decimal128(20, 4)),
    ("float", "DOUBLE", [1e-20, 0.1, math.pi, 1e200], pa.float64()),
    ("float", "FLOAT", np.float32([0.1, 0.7, 0.9]).tolist(), pa.float32()),
    ("date", "DATE", [date(1, 1, 1), date(1969, 12, 31), date(9999, 12, 31)], pa.date32()),
    ("time", "TIME", [time(0), time(23, 59, 59, 500_000)], pa.time64("us")),
    ("timestamp", "TIMESTAMP", [STAMP, STAMP.replace(2024)], pa.timestamp("us")),
    ("timestamp", "TIMESTAMPTZ", [STAMP.replace(tzinfo=UTC)], pa.timestamp("us", "UTC")),
    ("text", "VARCHAR", ["1", "2"], pa.string()),
    ("text", "VARCHAR", ["", "it's", "é\n"], pa.string()),
]


def decoded(column, encoder, codes, first_row=0):
    rng = np.random.default_rng(0)
    return decode(
        column, encoder, np.array(codes, int), None, first_row=first_row, rng=rng, spelled=False
    )


@pytest.mark.parametrize(("storage", "sql_type", "values", "expected"), TYPED)
def test_a_typed_column_comes_back_as_it_was(storage, sql_type, values, expected):
    column = fit([None, *values, *values], storage, sql_type)
    result = column.sample(spelled=False)
    assert result.to_pylist() == [None, *sorted(values * 2)]
    for codes in ([], [0], [1]):
        assert decoded(column.column, column.encoder, codes).type == result.type == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "2"], pa.int64()),
        (["1.0", "2.5"], pa.float64()),
        (["01", "02"], pa.string()),
        (["True", "False"], pa.bool_()),
        (["yes", "no"], pa.string()),
        (["31.12.2020"], pa.date32()),
        (["2020-12-31T10:00"], pa.timestamp("us")),
        (["10:00"], pa.time64("us")),
    ],
)
def test_an_untyped_column_gets_its_natural_type(cells, expected):
    assert fit(cells * 2).sample(spelled=False).type == expected


def test_nan_and_infinities_are_empty_cells():
    column = fit([math.nan, math.inf, -math.inf, 1.5, 1.5], "float", "DOUBLE")
    assert column.sample().to_pylist() == [None, None, None, 1.5, 1.5]


def test_many_rows_are_spelled_as_few_are():
    cells = ["-0.5", "0.0", "1.25", "3.0"]
    assert fit(cells * 2).texts(500) == [cell for cell in cells for _ in range(1_000)]


def test_a_blob_is_not_copied():
    assert fit([b"secret", None], "binary").sample().to_pylist() == [None, b"x 2"]


def test_other_stays_visible_in_a_typed_column():
    encoder = Categories(("1", OTHER), has_other=True)
    assert decoded(Column("x", "integer"), encoder, [1, 2]).to_pylist() == ["1", OTHER]


@pytest.mark.parametrize("length", [2, 5, 10, 20, 60])
@pytest.mark.parametrize("style", ["text", "identifier", "email", "name", "address", "phone"])
def test_fakes_fit_a_declared_length(style, length):
    column = Column("a_long_column_name", "text", f"NVARCHAR({length})")
    chunks = [decoded(column, Placeholder(style), [1] * 600, start) for start in (0, 600)]
    texts = pa.concat_arrays(chunks).to_pylist()
    assert all(0 < len(text) <= length for text in texts)
    if style in ("text", "identifier", "email"):
        assert len(set(texts)) == 1_200


def test_numeric_identifiers_are_new_and_unique_across_chunks():
    real = list(range(1_000, 1_300, 3))
    column = fit(real, "integer", "INTEGER", name="ticket_id")
    fakes = column.sample().to_pylist() + column.sample(first_row=100).to_pylist()
    assert len(set(fakes) - set(real)) == 200
