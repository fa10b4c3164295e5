"""PostgreSQL and MariaDB as sources, through a role that may only SELECT."""

import datetime
import signal
import subprocess
import sys
import time
import traceback
from decimal import Decimal

import pytest
from support import servers

from relift.api.database import connect, source_of
from relift.counting.counter import SqlCounter
from relift.counting.expressions import Cell, apply, flag
from relift.counting.query import CountQuery, Rows
from relift.database.integrity import find_faults
from relift.database.schema import Link
from relift.errors import ReliftError, ReliftWarning

CLINIC = (
    """CREATE TABLE "Ward ""A""\" (
        site integer, "group" varchar(9), PRIMARY KEY ("group", site))""",
    """CREATE TABLE stay (
        id integer PRIMARY KEY, ward varchar(9), site integer, fee decimal(6, 2) NOT NULL,
        ratio float4, day date, at timestamp(3) NULL, clock time,
        FOREIGN KEY (ward, site) REFERENCES "Ward ""A""\" ("group", site))""",
    """INSERT INTO "Ward ""A""\" VALUES (1, 'east')""",
    """INSERT INTO stay VALUES
        (1, 'east', 1, 12.5, 0.7, '2020-02-29', '2020-01-01 10:00:00.250', '08:30'),
        (2, NULL, NULL, -9, NULL, '1900-01-01', '2000-01-01', NULL)""",
)
ACTIVE = {
    "postgres": "SELECT pid FROM pg_stat_activity WHERE usename = 'reader' AND datname = '{}'",
    "mariadb": "SELECT id FROM information_schema.processlist WHERE user = 'reader' AND db = '{}'",
}


@pytest.fixture(params=[servers.POSTGRES, servers.MARIADB])
def kind(request):
    return request.param


@pytest.fixture
def server(kind):
    return servers.started(kind)


@pytest.fixture
def clinic(server):
    database = server.create()
    server.run(database, *CLINIC)
    return database


def stays(database):
    return SqlCounter(source_of(database)).tabulate([CountQuery(Rows("stay"))])[0]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_keys_types_and_rows_come_from_the_server(server, clinic):
    with connect(server.url(clinic)) as database:
        schema = source_of(database).schema
        assert schema.table('Ward "A"').primary_key == ("group", "site")
        assert schema.links == (Link("stay", ("ward", "site"), 'Ward "A"', ("group", "site")),)
        columns = schema.table("stay").columns
        storages = "integer text integer decimal float date timestamp time"
        assert [column.storage for column in columns] == storages.split()
        assert [column.name for column in columns if not column.nullable] == ["id", "fee"]
        assert list(database["stay"].sort_by("id").to_pylist()[0].values()) == [
            *(1, "east", 1, Decimal("12.50"), 0.7, datetime.date(2020, 2, 29)),
            *(datetime.datetime(2020, 1, 1, 10, 0, 0, 250_000), datetime.time(8, 30)),
        ]
        assert find_faults(source_of(database)) == []


def test_missing_markers_are_empty_cells(server, clinic):
    markers = {"fee": "-9", "day": "1900-01-01", "at": "2000-01-01", "ward": "east"}
    columns = {name: {"missing": [marker, "n/a"]} for name, marker in markers.items()}
    with connect(server.url(clinic), {"tables": {"stay": {"columns": columns}}}) as database:
        empty = {name: database["stay"][name].null_count for name in markers}
    assert empty == {"fee": 1, "day": 1, "at": 1, "ward": 2}


def test_undeclared_keys_are_discovered_and_checked(server):
    name = server.create()
    server.run(
        name,
        "CREATE TABLE person (person_id integer)",
        "CREATE TABLE visit (visit_id integer, person_id integer)",
        "INSERT INTO person VALUES (1), (2)",
        "INSERT INTO visit VALUES (1, 1), (2, 1), (3, 2), (4, 2), (5, 2), (6, 7)",
    )
    with pytest.warns(ReliftWarning, match="person_id -> person"):
        database = connect(server.url(name))
    with database:
        assert [(f.kind, f.rows) for f in find_faults(source_of(database))] == [("orphans", 1)]


def test_all_counts_see_one_snapshot_even_after_an_error(server, clinic):
    with connect(server.url(clinic)) as database:
        server.run(clinic, "DELETE FROM stay")
        with pytest.raises(ReliftError, match="Cannot read"):
            source_of(database).engine.fetch("SELECT no_such_column")
        assert stays(database) == 2


def test_even_an_administrator_only_reads(server, clinic):
    with connect(server.url(clinic, server.administrator, "")) as database:
        with pytest.raises(ReliftError, match=r"(?i)read.only"):
            source_of(database).engine.fetch("DELETE FROM stay")
        assert stays(database) == 2


def test_only_contingency_tables_come_back(server, clinic, monkeypatch):
    server.run(
        clinic, "INSERT INTO stay (id, fee) VALUES " + ", ".join(f"({i}, 1)" for i in range(3, 99))
    )
    with connect(server.url(clinic)) as database:
        engine, received = source_of(database).engine, []
        batches = engine._batches

        def counted(sql, streaming):
            for batch in batches(sql, streaming):
                received.append(len(batch))
                yield batch

        monkeypatch.setattr(engine, "_batches", counted)
        query = CountQuery(Rows("stay"), (flag(apply("is_null", Cell("site"))),), (2,))
        assert SqlCounter(source_of(database)).tabulate([query])[0].tolist() == [1, 97]
    assert received == [2]


def test_a_wrong_password_is_explained_and_not_shown(server, clinic):
    secret = "wr0ng" + "-guess"
    with pytest.raises(ReliftError, match=r"Cannot connect to \w+://reader@.*password") as refusal:
        connect(server.url(clinic, password=secret))
    assert secret not in "".join(traceback.format_exception(refusal.value))


def test_a_lost_connection_is_explained(kind, server, clinic):
    with connect(server.url(clinic)) as database:
        ((process,),) = server.run(None, ACTIVE[kind].format(clinic))
        end = "SELECT pg_terminate_backend({}, 9000)" if kind == "postgres" else "KILL {}"
        server.run(None, end.format(process))
        for _ in range(2):
            with pytest.raises(ReliftError, match="connection was lost"):
                stays(database)


def test_ctrl_c_stops_the_statement_in_the_server_too(kind, server, clinic):
    sleep, running = ("pg_sleep", "query") if kind == "postgres" else ("sleep", "info")
    program = (
        "import signal, sys\nfrom relift.database.servers import open_server\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"try: open_server(sys.argv[1]).engine.fetch('SELECT {sleep}(600)')\n"
        "except KeyboardInterrupt: sys.exit(130)"
    )
    sleeping = f"{ACTIVE[kind].format(clinic)} AND {running} LIKE '%SLEEP(600)%'"
    command = [sys.executable, "-c", program, server.url(clinic)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as client:
        eventually(lambda: server.run(None, sleeping))
        client.send_signal(signal.SIGINT)
        assert (client.wait(60), client.stderr.read()) == (130, b"")
    eventually(lambda: not server.run(None, sleeping))


def test_an_empty_database_is_refused(server):
    with pytest.raises(ReliftError, match="no table to read"):
        connect(server.url(server.create()))


@pytest.mark.xdist_group("postgres")
def test_postgresql_domains_enums_partitions_and_other_schemas():
    server = servers.started("postgres")
    server.run(
        name := server.create(),
        "CREATE SCHEMA own; CREATE TABLE public.outside (id int PRIMARY KEY)",
        "SET search_path = own",
        "CREATE DOMAIN fee AS numeric(5, 1); CREATE TYPE mood AS ENUM ('low', 'high')",
        """CREATE TABLE t (id int REFERENCES public.outside, a fee, b mood, c char(4),
            d timestamptz, e date, f float8, g int[]) PARTITION BY HASH (id)""",
        "CREATE TABLE part PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        "INSERT INTO t VALUES "
        "(NULL, 2, 'low', 'ab', '2020-01-01 02:00+02', 'infinity', 'NaN', '{1}')",
    )
    with pytest.warns(ReliftWarning, match="not being read"):
        database = connect(server.url(name) + "&schema=own")
    with database:
        assert database.tables == ("t",)
        row = [None, Decimal("2.0"), "low", "ab", datetime.datetime(2020, 1, 1), None, None, "{1}"]
        assert list(database["t"].to_pylist()[0].values()) == row


@pytest.mark.xdist_group("postgres")
def test_rows_that_a_policy_hides_are_not_missed_in_silence():
    server = servers.started("postgres")
    name = server.create()
    server.run(
        name,
        "CREATE TABLE bed AS SELECT generate_series(1, 4) AS ward",
        "ALTER TABLE bed ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY own_ward ON bed USING (ward = 1)",
    )
    with pytest.warns(ReliftWarning, match="'bed' has row-level"), connect(server.url(name)) as db:
        assert len(db["bed"]) == 1


@pytest.mark.xdist_group("mariadb")
def test_mariadb_zero_dates_bits_enums_and_other_character_sets():
    server = servers.started("mariadb")
    server.run(
        name := server.create(),
        """CREATE TABLE t (a date, b bit(1), c enum('low', 'high'), d year, e bigint unsigned,
            f varchar(9) CHARACTER SET latin1, g blob)""",
        "INSERT INTO t VALUES ('0000-00-00', 1, 'high', 1999, 5, 'café', 'xy')",
    )
    with connect(server.url(name)) as database:
        assert list(database["t"].to_pylist()[0].values()) == [
            None,
            1,
            "high",
            1999,
            5,
            "café",
            b"xy",
        ]
