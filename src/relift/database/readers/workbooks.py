"""Excel and OpenDocument workbooks: a table for each visible sheet that has cells."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa

from relift.database.embedded import Embedded, first_line
from relift.database.readers.grid import HEAD_ROWS, column_names, store
from relift.database.readers.stored import Offer, Stored
from relift.database.schema_file import TableEntry
from relift.errors import ReliftError, warn


def workbook_tables(engine: Embedded, path: Path) -> list[Offer]:
    import fastexcel

    offers: list[Offer] = []
    try:
        book = fastexcel.read_excel(path)
        for name in book.sheet_names:
            sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width and sheet.height:
                cells = pa.Table.from_batches([sheet.to_arrow()])
                offers.append((name, partial(_read, engine, cells, f"{path}, sheet '{name}'")))
    except fastexcel.FastExcelError as error:
        raise ReliftError(
            f"Cannot read the workbook {path}: {first_line(error)}. Open it, and save it "
            "again as .xlsx, without a password."
        ) from error
    return offers


def _read(engine: Embedded, cells: pa.Table, where: str, table: str, entry: TableEntry) -> Stored:
    skip = entry.skip or 0
    cells = cells.rename_columns([f"c{i}" for i in range(cells.num_columns)])
    rows = (
        [(cell or "").strip() for cell in row.values()]
        for row in cells.slice(skip, HEAD_ROWS).to_pylist()
    )
    head = [(line, row) for line, row in enumerate(rows, skip + 1) if any(row)]
    names = column_names(head, table, entry, where)
    if len(names) == 1 and cells.num_rows < HEAD_ROWS and entry == TableEntry():
        warn(
            f"{where} is read as a table whose only column is '{names[0]}'. If it holds notes, set "
            f"`ignore = true` under [tables.{table}] in the schema file."
        )
    # A sheet has no type for dates: they are timestamps at midnight.
    grid = r"(SELECT regexp_replace(COLUMNS(*), '^([\d-]{10}) 00:00:00$', '\1') FROM rows)"
    stored = store(engine, table, names, grid, where, cells.slice(head[0][0]))
    return replace(stored, guessed=tuple(filter(None, names)))
