import pyarrow as pa
import pytest
from support.files import rows_of

from relift.api.database import Database, connect, source_of
from relift.database.schema import Column, Schema, Table
from relift.errors import ReliftError


class Sampled:
    schema = Schema((Table("t", (Column("paid", "untyped"), Column("n", "integer"))),))

    def __init__(self):
        self.runs = 0

    def chunks(self, *, spelled):
        self.runs += 1
        for n in (1, 2):
            yield "t", pa.table({"paid": ["2.50" if spelled else 2.5], "n": [n]})


def test_a_connection_gives_arrow_and_pandas_until_it_is_closed():
    with connect({"people": pa.table({"n": [2**60 + 1, None]})}) as database:
        assert database.tables == tuple(database) == ("people",)
        assert database["people"].to_pydict() == {"n": [2**60 + 1, None]}
        assert database.to_pandas()["people"]["n"][0] == 2**60 + 1
        with pytest.raises(ReliftError, match="Did you mean 'people'"):
            database["peple"]
    with pytest.raises(ReliftError, match="closed"):
        database["people"]


def test_contents_are_made_when_asked_for_and_once():
    contents = Sampled()
    database = Database(contents)
    assert (database.tables, contents.runs) == (("t",), 0)
    assert (
        database["t"].to_pydict() == database["t"].to_pydict() == {"paid": [2.5] * 2, "n": [1, 2]}
    )
    assert contents.runs == 1


def test_contents_are_counted_as_their_source_spelled_them():
    assert rows_of(source_of(Database(Sampled())), "t") == [("2.50", 1), ("2.50", 2)]
