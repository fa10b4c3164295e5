import errno
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import date
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from support.files import folder_of, links_of, names_of, rows_of, snapshot, sqlite_of
from support.schemas import keyed, link

from relift.database.copying import SourceContents
from relift.database.schema import Column, Schema, Table
from relift.database.sources import open_source
from relift.database.targets import check_target, write
from relift.errors import ReliftError, ReliftWarning

TARGETS = [("out", None), ("out", "parquet"), ("out.sqlite", None), ("out.duckdb", None)]
SHOP = """
CREATE TABLE store (id INTEGER PRIMARY KEY, manager INTEGER NOT NULL REFERENCES staff (id));
CREATE TABLE staff (id INTEGER PRIMARY KEY, store INTEGER REFERENCES store (id),
    boss INTEGER REFERENCES staff (id), name VARCHAR(20) NOT NULL, pay DECIMAL(6,2), since DATE);
CREATE TABLE nothing_yet (id INTEGER REFERENCES store (id), photo BLOB);
INSERT INTO store VALUES (1, 3);
INSERT INTO staff VALUES (1, 1, 2, 'a', 1.5, '2020-01-02'), (2, 1, 3, 'b', NULL, NULL),
    (3, 1, NULL, 'c', 7, NULL);
"""


class Chunks:
    """Contents of one table `t`, whose making may fail after the given chunks."""

    def __init__(self, *parts, then=None, column=None):
        self.schema = Schema((Table("t", (column or Column("a", "untyped"),)),), "duckdb")
        self.parts, self.then = parts, then

    def chunks(self, *, spelled):
        yield from (("t", pa.table({"a": part})) for part in self.parts)
        if self.then:
            raise self.then


def copy(source, target, **options):
    write(SourceContents(source), target, source=source, **options)
    return target


def test_csv_is_quoted_only_where_needed_with_one_header(tmp_path):
    write(Chunks(["x", "a,b"], ['q"', "250.00"]), tmp_path / "out")
    assert (tmp_path / "out" / "t.csv").read_bytes() == b'a\nx\n"a,b"\n"q"""\n250.00\n'


@pytest.mark.parametrize(("name", "format"), TARGETS)
def test_odd_names_and_values_come_back_and_stay_inside(tmp_path, name, format):
    odd = ['se"lect', "Order By", "it's", "rowid", "größe; DROP"]
    cells = ["line\nbreak", "'); --", "007", "\\N", "=1+1"]
    tables = ["../up", 'a "b"', "order", ".hidden", "50%2F"]
    frames = {table: pa.table([[cell] for cell in cells], odd) for table in tables}
    link = {"columns": odd[0], "references": "../up"}
    keys = {table: {"foreign_keys": [link]} for table in tables} | {
        "../up": {"primary_key": odd[0]}
    }
    source = open_source(frames, {"tables": keys})
    back = open_source(copy(source, tmp_path / name, format=format))
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert links_of(back.schema) == links_of(source.schema)
    for table in tables:
        assert (names_of(back, table), rows_of(back, table)) == (odd, [tuple(cells)])


@pytest.mark.parametrize(("name", "format"), TARGETS[:-1])  # a DuckDB file has a random identifier
def test_the_same_contents_give_the_same_bytes(tmp_path, name, format):
    source = open_source(sqlite_of(tmp_path / "shop.db", SHOP))
    for folder in "ab":
        copy(source, tmp_path / folder / name, format=format)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")


def test_sqlite_keeps_types_keys_and_not_null(tmp_path):
    def described(path):
        with closing(sqlite3.connect(path)) as database:
            return [
                sorted(
                    database.execute(f"{query} {table}{')' * ('(' in query)}").fetchall(), key=str
                )
                for table in ("'store'", "'staff'", "'nothing_yet'")
                for query in (
                    "SELECT * FROM",
                    "SELECT * FROM pragma_table_info(",
                    'SELECT "table", "from", "to" FROM pragma_foreign_key_list(',
                )
            ]

    path = sqlite_of(tmp_path / "shop.db", SHOP)
    assert described(copy(open_source(path), tmp_path / "out.sqlite")) == described(path)


def test_duckdb_enforces_what_it_can_and_records_the_cycle(tmp_path):
    source = open_source(sqlite_of(tmp_path / "shop.db", SHOP))
    with pytest.warns(ReliftWarning, match="cannot enforce store.manager"):
        path = copy(source, tmp_path / "target.duckdb")
    back = open_source(path)
    assert links_of(back.schema) == links_of(source.schema)
    assert min(rows_of(back, "staff")) == (1, 1, 2, "a", Decimal("1.50"), date(2020, 1, 2))
    back.engine.close()
    with duckdb.connect(path) as database:
        for row in ("1, 1, 2, 'x'", "4, 9, 2, 'x'", "4, 1, 9, 'x'", "4, 1, 2, NULL"):
            with pytest.raises(duckdb.ConstraintException):
                database.execute(f"INSERT INTO staff VALUES ({row}, NULL, NULL)")


@pytest.mark.parametrize("name", ["out.sqlite", "out.duckdb"])
def test_rows_that_break_their_keys_are_all_written(tmp_path, name):
    frames = {
        "ring": pa.table({"id": [1, 2], "next": [2, 1]}),
        "twice": pa.table({"id": [1, 1], "next": [1, 9]}),
    }
    keys = {"primary_key": "id", "foreign_keys": [{"columns": "next", "references": "ring"}]}
    source = open_source(frames, {"tables": dict.fromkeys(frames, keys)})
    with pytest.warns(ReliftWarning):
        back = open_source(copy(source, tmp_path / name))
    assert [rows_of(back, table) for table in frames] == [[(1, 2), (2, 1)], [(1, 1), (1, 9)]]
    assert links_of(back.schema) == links_of(source.schema)


@pytest.mark.parametrize(
    ("declared", "cell", "written"),
    [
        (Column("a", "integer", "SMALLINT"), 5, "SMALLINT"),
        (Column("a", "integer", "SMALLINT"), "(other)", "VARCHAR"),
        (Column("a", "text", "UUID"), "placeholder", "VARCHAR"),
        (Column("a", "integer", "INT); CREATE TABLE x (y INT"), 5, "BIGINT"),
    ],
)
def test_a_type_is_kept_where_the_values_fit_it(tmp_path, declared, cell, written):
    write(Chunks([cell], column=declared), tmp_path / "out.duckdb")
    back = open_source(tmp_path / "out.duckdb")
    assert [(t.name, t.columns[0].sql_type) for t in back.schema.tables] == [("t", written)]
    assert rows_of(back, "t") == [(cell,)]


@pytest.mark.parametrize(("name", "format"), [*TARGETS, ("out.csv", None)])
def test_a_failure_leaves_the_previous_output(tmp_path, name, format):
    full = OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    with pytest.raises(ReliftError, match="No space left"):
        write(Chunks(["new"], then=full), tmp_path / name, format=format)
    assert snapshot(tmp_path) == {}
    write(Chunks(["old"]), tmp_path / name, format=format)
    before = snapshot(tmp_path)
    with pytest.raises(ReliftError, match="--force"):
        write(Chunks(["new"]), tmp_path / name, format=format)
    with pytest.raises(KeyboardInterrupt):
        write(Chunks(["new"], then=KeyboardInterrupt()), tmp_path / name, force=True, format=format)
    assert snapshot(tmp_path) == before


CHILD = """
import os, resource, signal, sys
import pyarrow as pa
from relift import ReliftError
from relift.database.schema import Column, Schema, Table
from relift.database.targets import write

class Contents:
    schema = Schema((Table("t", (Column("a", "integer"),)),))
    def chunks(self, spelled):
        for _ in range(3):
            yield "t", pa.table({"a": range(100_000)})
        if sys.argv[2] == "kill":
            os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[2] == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    write(Contents(), sys.argv[1], force=True)
except ReliftError as error:
    print(error)
"""


@pytest.mark.parametrize("fate", ["kill", "full"])
def test_a_process_that_is_killed_or_out_of_space_leaves_the_previous_output(tmp_path, fate):
    write(Chunks(["old"]), tmp_path / "out")
    done = subprocess.run(
        [sys.executable, "-c", CHILD, tmp_path / "out", fate],
        capture_output=True,
        text=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    assert done.returncode == (-signal.SIGKILL if fate == "kill" else 0)
    assert ("Cannot write" in done.stdout) == (fate == "full")
    assert rows_of(open_source(tmp_path / "out"), "t") == [("old",)]


def test_force_removes_the_earlier_outputs_tables_and_nothing_else(tmp_path):
    out = copy(open_source({"earlier": pa.table({"a": [1]})}), tmp_path / "out")
    folder_of(out, mine="x\n1\n")
    write(Chunks(["new"]), out, force=True, format="parquet")
    assert sorted(snapshot(out)) == ["keys.json", "mine.csv", "t.parquet"]


def test_force_trusts_no_keys_file_but_an_outputs(tmp_path):
    out = folder_of(tmp_path / "out", theirs="x\n1\n")
    (out / "keys.json").write_text('{"tables": {"theirs": {}}}')
    write(Chunks(["new"]), out, force=True)
    assert (out / "theirs.csv").exists()


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("db", "db"),
        ("db", "link"),
        ("db", "db/t.csv"),
        ("db/t.csv", "db"),
        ("link/t.csv", "db/t.csv"),
    ],
)
def test_force_never_writes_over_the_source(tmp_path, source, target):
    (tmp_path / "link").symlink_to(folder_of(tmp_path / "db", t="a\n1\n"))
    with pytest.raises(ReliftError, match="would change the source"):
        check_target(tmp_path / target, True, tmp_path / source)


@pytest.mark.parametrize(
    ("target", "format", "message"),
    [
        ("out.csv", None, "one table, but there are 2"),
        ("out.xlsx", None, "Cannot write a .xlsx"),
        ("out", "orc", "no format 'orc'"),
        ("out.sqlite", "parquet", "Leave out --format"),
        ("db/t.csv/out", None, "is a file"),
    ],
)
def test_an_impossible_target_is_refused_early(tmp_path, target, format, message):
    source = open_source(folder_of(tmp_path / "db", t="a\n1\n", u="b\n1\n"))
    with pytest.raises(ReliftError, match=message):
        check_target(tmp_path / target, False, source, format=format)


def test_an_output_is_read_as_utf8_under_its_sources_schema_file(tmp_path):
    folder = folder_of(tmp_path / "db", t="title\na;b\né;1\n".encode("cp1252"))
    schema = {"encoding": "cp1252", "tables": {"t": {"skip": 1, "delimiter": ";"}}}
    out = copy(open_source(folder, schema), tmp_path / "out")
    assert rows_of(open_source(out, schema), "t") == [("é", "1")]


@pytest.mark.filterwarnings("ignore::relift.ReliftWarning")
@pytest.mark.parametrize(("name", "target"), [("northwind", "o.sqlite"), ("chinook", "o.duckdb")])
def test_real_databases_round_trip(shared, tmp_path, name, target):
    source = open_source(shared / "data" / name)
    back = open_source(copy(source, tmp_path / target))
    assert links_of(back.schema) == links_of(source.schema)
    for table in source.schema.tables:
        assert back.schema.table(table.name).primary_key == table.primary_key
        assert set(rows_of(back, table.name)) == set(rows_of(source, table.name))


def test_sqlite_keeps_a_timestamps_offset(tmp_path):
    write(Chunks(pa.array([0, 500_000], pa.timestamp("us", "+02:00"))), tmp_path / "out.sqlite")
    assert rows_of(open_source(tmp_path / "out.sqlite"), "t") == [
        ("1970-01-01 02:00:00+02:00",),
        ("1970-01-01 02:00:00.500000+02:00",),
    ]


def test_duckdb_enforces_a_foreign_key_that_pandas_held_as_doubles(tmp_path):
    tables = {"p": pa.table({"id": [1, 2]}), "c": pa.table({"p_id": [2.0, None]})}
    keys = {"p": keyed("id"), "c": keyed("", link("p_id", "p", "id"))}
    write(SourceContents(open_source(tables, {"tables": keys})), tmp_path / "out.duckdb")
    with duckdb.connect(tmp_path / "out.duckdb") as database:
        assert database.sql("FROM c").fetchall() == [(2,), (None,)]
        with pytest.raises(duckdb.ConstraintException):
            database.execute("INSERT INTO c VALUES (3)")
