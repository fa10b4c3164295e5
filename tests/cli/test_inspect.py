import json
import re
import tomllib

import pytest
from support.files import folder_of
from typer.testing import CliRunner

from relift.cli import app
from relift.database.schema import Declaration
from relift.database.sources import open_source
from relift.errors import ReliftError

pytestmark = pytest.mark.filterwarnings("ignore::relift.ReliftWarning")


@pytest.fixture
def folder(tmp_path):
    people = "".join(
        f'{i},"{"fm"[i % 2]}\n""x",{i * 1.25:.2f},{i % 28 + 1}/01/2020\n' for i in range(60)
    )
    return folder_of(
        tmp_path / "db",
        people="person_id,the sex,paid,day\n" + people,
        visits="person_id,ward\n" + "1,a\n" * 9 + "99,?\n",
    )


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False).stdout


def test_what_was_seen_declares_nothing_until_it_is_uncommented(folder, tmp_path):
    path = tmp_path / "schema.toml"
    inspect(folder, "-o", path)
    source = open_source(folder, path)
    assert not source.discovered
    assert [link.name for link in source.schema.links] == ["visits.person_id"]
    assert {c.declared for t in source.schema.tables for c in t.columns} == {Declaration()}

    people = open_source(
        folder, tomllib.loads(re.sub("(?m)^# ", "", path.read_text()))
    ).schema.tables[0]
    assert not people.public
    assert [column.declared for column in people.columns[1:]] == [
        Declaration("category", ('f\n"x', 'm\n"x')),
        Declaration("number", min=0, max=73.75, decimals=2),
        Declaration("date", min="2020-01-01", max="2020-01-28", format="%d/%m/%Y"),
    ]
    with pytest.raises(ReliftError, match="--force"):
        inspect(folder, "-o", path)


@pytest.mark.parametrize("name", ["again.toml", "again.json"])
def test_a_given_schema_files_declarations_are_kept(folder, tmp_path, name):
    given = tmp_path / "given.toml"
    given.write_text(
        'missing = ["?"]\n[tables.people]\npublic = true\nrules = ["paid <= paid"]\n'
        "columns.PAID = { max = 100 }\n"
    )
    inspect(folder, "--schema", given, "-o", tmp_path / name)
    assert open_source(folder, tmp_path / name).schema == open_source(folder, given).schema


def test_json_has_rows_keys_kinds_and_faults(folder):
    found = json.loads(inspect(folder, "--json"))
    people = found["tables"]["people"]
    assert (found["keys_discovered"], people["rows"], people["primary_key"]) == (
        True,
        60,
        ["person_id"],
    )
    assert people["columns"]["paid"]["seen"]["kind"] == "number"
    assert people["columns"]["paid"]["declared"] == {}
    assert [(fault["kind"], fault["rows"]) for fault in found["faults"]] == [("orphans", 1)]
