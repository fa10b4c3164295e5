"""Which tables a file or folder offers."""

import re
from functools import partial
from pathlib import Path

from relift.database.embedded import Embedded
from relift.database.file_names import table_name
from relift.database.readers.delimited import read_delimited
from relift.database.readers.native import duckdb_tables, parquet_parts, read_parquet
from relift.database.readers.sqlite import sqlite_tables
from relift.database.readers.statistical import READERS, read_statistical
from relift.database.readers.stored import Offer
from relift.database.readers.workbooks import workbook_tables
from relift.errors import ReliftError, suggestion, warn

DELIMITED = (".csv", ".tsv", ".psv", ".tab")
PLAIN_TEXT = (".txt", ".dat", ".asc", ".data")  # beside other tables, these are notes
SEPARATORS = (rb"\t", rb";", rb"\|", rb",(?! )")
PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DATABASES = (".sqlite", ".sqlite3", ".db", ".db3", ".duckdb", ".ddb")
UNREAD = (
    ".zip", ".7z", ".bz2", ".xz", ".zst", ".jsonl", ".ndjson", ".feather", ".arrow", ".avro",
    ".orc", ".dbf", ".mdb", ".accdb", ".rds", ".rda", ".rdata",
)  # fmt: skip
FORMATS = "CSV, Parquet, SQLite, DuckDB, Excel, SAS, Stata or SPSS"


def tables_at(engine: Embedded, path: Path) -> tuple[list[Offer], str]:
    """The tables, and the dialect of their types."""
    if not path.exists():
        beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise ReliftError(f"There is no file or folder {path}.{suggestion(path.name, beside)}")
    if path.is_dir():
        return _in_folder(engine, path)
    if not path.is_file():
        raise ReliftError(f"{path} is a pipe or a device. Save the data to a file first.")
    with path.open("rb") as file:
        start = file.read(16)
    if start == b"SQLite format 3\0":
        return sqlite_tables(engine, path), "sqlite"
    if start[8:12] == b"DUCK" and b"\0" in start[12:]:
        return duckdb_tables(engine, path), "duckdb"
    if _suffix(path) in WORKBOOKS:
        return workbook_tables(engine, path), "duckdb"
    if _suffix(path) in DATABASES:
        raise ReliftError(f"{path} is neither a SQLite nor a DuckDB file, or it is damaged.")
    if _suffix(path) not in (*DELIMITED, *PLAIN_TEXT, *PARQUET, *READERS):
        raise ReliftError(f"{path} is of no known format. Give a {FORMATS} file, or a folder.")
    return _in_file(engine, path), "duckdb"


def _in_folder(engine: Embedded, folder: Path) -> tuple[list[Offer], str]:
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    if _is_one_table(folder, entries):
        return _in_file(engine, folder), "duckdb"
    files = [path for path in entries if not path.is_dir()]
    tables = [p for p in files if _suffix(p) in (*DELIMITED, *PARQUET, *WORKBOOKS, *READERS)]
    if all(_suffix(path) in PARQUET for path in tables):
        tables += [path for path in entries if path.is_dir() and parquet_parts(path)]
    databases = [path for path in files if _suffix(path) in DATABASES]
    if not tables and len(databases) == 1:
        return tables_at(engine, databases[0])
    if not tables and databases:
        raise ReliftError(f"{folder} holds {len(databases)} databases. Name one: {databases[0]}.")
    tables = tables or [path for path in files if _suffix(path) in PLAIN_TEXT]
    if not tables:
        raise ReliftError(f"{folder} has no tables. It should hold {FORMATS} files.")
    if unread := [path.name for path in files if path not in tables and _may_hold_rows(path)]:
        warn(
            f"{folder}: not read as tables are {', '.join(unread)}. If they belong to the "
            "database, save each table as a .csv file in that folder."
        )
    return [offer for path in tables for offer in _in_file(engine, path)], "duckdb"


def _may_hold_rows(path: Path) -> bool:
    if path.suffix.lower() not in PLAIN_TEXT or not path.is_file():
        return _suffix(path) in (*UNREAD, *DATABASES, *PLAIN_TEXT)
    with path.open("rb") as file:
        lines = [file.readline(1 << 16) for _ in range(3)]
    widths = ({len(re.findall(mark, line)) for line in lines} for mark in SEPARATORS)
    return any(len(found) == 1 and found != {0} for found in widths)


def _is_one_table(folder: Path, entries: list[Path]) -> bool:
    names = [path.name for path in entries if not path.name.startswith("_")]
    in_parts = all(name.startswith("part-") or "=" in name for name in names)
    return in_parts and bool(parquet_parts(folder))


def _in_file(engine: Embedded, path: Path) -> list[Offer]:
    suffix = _suffix(path)
    bare = path.with_suffix("") if path.suffix.lower() == ".gz" else path
    name = table_name(path.resolve().name if path.is_dir() and suffix not in PARQUET else bare.stem)
    if path.is_dir() or suffix in PARQUET:
        return [(name, partial(read_parquet, engine, path))]
    if suffix in WORKBOOKS:
        sheets = workbook_tables(engine, path)
        return [(name, sheets[0][1])] if len(sheets) == 1 else sheets
    read = read_statistical if suffix in READERS else read_delimited
    return [(name, partial(read, engine, path))]


def _suffix(path: Path) -> str:
    inner = Path(path.stem).suffix.lower()
    zipped = path.suffix.lower() == ".gz" and inner in DELIMITED + PLAIN_TEXT
    return inner if zipped else path.suffix.lower()
