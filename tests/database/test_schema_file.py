import json

import pytest
from support.files import folder_of, links_of, rows_of

from relift.database.schema import Declaration
from relift.database.sources import open_source
from relift.errors import ReliftError, ReliftWarning

TOML = """
missing = ["?"]

[tables.People]
primary_key = "ID"
public = true
columns.born = { kind = "date", min = 1900-01-01 }
columns.sex = { values = [1, 2] }

[tables.visits]
foreign_keys = [{ columns = ["who"], references = "people", bound = 3 }]
rules = ["came <= left"]
never = ["came = 0"]
columns.who = { missing = [-1] }

[tables.notes]
ignore = true
"""


@pytest.fixture
def folder(tmp_path):
    return folder_of(
        tmp_path / "db",
        people="id,born,sex\n1,1990-01-01,?\n",
        visits="who,came,left\n1,2,3\n-1,4,5\n",
        notes='"broken',
    )


def with_people(**settings):
    return {"tables": {"people": settings, "notes": {"ignore": True}}}


def test_every_setting_reaches_the_schema(folder):
    (folder / "s.toml").write_text(TOML)
    source = open_source(folder, folder / "s.toml")
    people, visits = source.schema.tables
    assert (people.primary_key, people.public, visits.public) == (("id",), True, False)
    assert people.column("born").declared == Declaration("date", min="1900-01-01", missing=("?",))
    assert people.column("sex").declared.values == ("1", "2")
    assert (visits.rules, visits.never) == (("came <= left",), ("came = 0",))
    assert (visits.links[0].parent_columns, visits.links[0].bound) == (("id",), 3)
    assert rows_of(source, "people") == [("1", "1990-01-01", None)]
    assert rows_of(source, "visits") == [("1", "2", "3"), (None, "4", "5")]
    assert not source.discovered


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"tables": {"peple": {}}}, "table 'peple'. Did you mean 'people'"),
        ({"table": {}}, "Did you mean 'tables'"),
        (with_people(primarykey=[]), "table 'people'.*Did you mean 'primary_key'"),
        (with_people(primary_key=["id", "id"]), "twice"),
        (with_people(columns={"bron": {}}), "'people' has no column 'bron'. Did you mean 'born'"),
        (with_people(columns={"born": {"kind": "dat"}}), "column 'born'.*Did you mean 'date'"),
        (with_people(columns={"sex": {"min": 2, "max": 1}}), "above `max`"),
        (with_people(columns={"sex": {"fixed_by": "bor"}}), "Did you mean 'born'"),
        (with_people(public="yes"), "Expected `bool`.*`public`"),
        (with_people(encoding="klingon"), "no encoding 'klingon'"),
        (with_people(foreign_keys=[{"columns": "id", "references": "visit"}]), "mean 'visits'"),
        (with_people(foreign_keys=[{"columns": "id", "references": "visits"}]), "referenced_col"),
        (with_people(foreign_keys=[{"columns": "id", "references": "x", "bound": 0}]), "bound"),
    ],
)
def test_mistakes_are_named(folder, schema, message):
    with pytest.raises(ReliftError, match=message):
        open_source(folder, schema)


@pytest.mark.parametrize(
    ("text", "message"), [("a = ", "line 1|end of"), ('{"tables": {}, "tables": {}}', "twice")]
)
def test_a_malformed_file_is_named(folder, text, message):
    (folder / "s").write_text(text)
    with pytest.raises(ReliftError, match=f"db/s is not valid.*({message})"):
        open_source(folder, folder / "s")


def test_a_table_that_the_keys_forgot_is_pointed_out(folder):
    with pytest.warns(ReliftWarning, match="No keys are declared for table 'visits'"):
        open_source(folder, with_people(primary_key="id"))


def test_a_folders_own_keys_serve_until_the_file_has_some(folder):
    link = {"columns": ["who"], "references": "people"}
    own = {"people": {"primary_key": ["id"]}, "visits": {"foreign_keys": [link]}}
    (folder / "keys.json").write_text(json.dumps({"tables": own}))
    source = open_source(folder, with_people(public=True))
    assert links_of(source.schema) == {("visits.who", "people", ("id",))}
    assert source.schema.table("people").public
    assert not source.discovered
    with pytest.warns(ReliftWarning):
        assert open_source(folder, with_people(primary_key="id")).schema.links == ()


def test_a_folders_own_declarations_survive_a_partial_file(folder):
    own = {
        "people": {"primary_key": ["id"], "missing": ["?"], "rules": ["id <= sex"]},
        "visits": {"primary_key": []},
        "notes": {"ignore": True},
    }
    (folder / "keys.json").write_text(json.dumps({"tables": own}))
    source = open_source(folder, {"tables": {"visits": {"public": True}}})
    assert rows_of(source, "people") == [("1", "1990-01-01", None)]
    assert source.schema.table("people").rules == ("id <= sex",)
    assert source.schema.table("visits").public


def test_sdv_metadata_gives_keys_and_kinds_but_nothing_seen_in_the_data(folder):
    (folder / "notes.csv").unlink()
    columns = {
        "born": {"sdtype": "datetime", "datetime_format": "%Y-%m-%d"},
        "sex": {"sdtype": "categorical", "range_values": [1, 2]},
    }
    metadata = {
        "tables": {"people": {"primary_key": "id", "columns": columns}, "visits": {"columns": {}}},
        "relationships": [
            {
                "parent_table_name": "people",
                "parent_primary_key": "id",
                "child_table_name": "visits",
                "child_foreign_key": "who",
            }
        ],
    }
    schema = open_source(folder, metadata).schema
    assert links_of(schema) == {("visits.who", "people", ("id",))}
    assert [column.declared for column in schema.attributes("people")] == [
        Declaration("date", format="%Y-%m-%d"),
        Declaration("category"),
    ]


def test_sdv_metadata_of_hepatitis_has_its_keys(shared):
    folder = shared / "data" / "hepatitis"
    links = links_of(open_source(folder, folder / "sdv_metadata.json").schema)
    assert links == links_of(open_source(folder, folder / "keys.json").schema)
