"""CSV and Parquet files, written chunk by chunk while the next chunk is being made."""

import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pyarrow as pa

from relift.database.contents import Contents
from relift.database.embedded import Embedded
from relift.database.engine import literal


def write_files(contents: Contents, paths: dict[str, Path], format: str) -> None:
    files = _CsvFiles() if format == "csv" else _ParquetFiles()
    with closing(files):
        _overlapped(contents, format == "csv", lambda name, rows: files.add(paths[name], rows))


def _overlapped(contents: Contents, spelled: bool, add: Callable[[str, pa.Table], None]) -> None:
    pending: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        for name, rows in contents.chunks(spelled=spelled):
            if pending is not None:
                pending.result()
            pending = writer.submit(add, name, rows)
        if pending is not None:
            pending.result()


class _CsvFiles:
    """DuckDB quotes only where it must, and prints numbers and times as people write them."""

    def __init__(self) -> None:
        self._engine = Embedded.start()

    def add(self, path: Path, rows: pa.Table) -> None:
        first = not path.exists()
        part = path if first else path.with_name(".part")
        self._engine.execute(
            f"COPY (FROM rows) TO {literal(str(part.absolute()))} "
            f"(FORMAT csv, HEADER {first}, COMPRESSION none, USE_TMP_FILE false)",
            rows,
        )
        if not first:
            with part.open("rb") as more, path.open("ab") as file:
                shutil.copyfileobj(more, file, 1 << 20)
            part.unlink()

    def close(self) -> None:
        self._engine.close()


class _ParquetFiles:
    def __init__(self) -> None:
        from pyarrow.parquet import ParquetWriter

        self._open = ParquetWriter
        self._writers: dict[Path, ParquetWriter] = {}

    def add(self, path: Path, rows: pa.Table) -> None:
        if path not in self._writers:
            # Without Arrow's own schema, a dictionary array reads back as the text that it is.
            self._writers[path] = self._open(path, rows.schema, store_schema=False)
        self._writers[path].write_table(rows, row_group_size=1 << 18)

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()
