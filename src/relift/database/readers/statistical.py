"""SAS, Stata and SPSS files.

They keep counts, codes and measurements alike as doubles, so their cells are read as text, like a
CSV file's. A labelled value is read as its code, and each kind of missing value as empty.
"""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from relift.database.embedded import Embedded, first_line
from relift.database.limits import check_columns
from relift.database.readers.frames import as_text
from relift.database.readers.grid import store
from relift.database.readers.stored import Stored
from relift.database.schema_file import TableEntry
from relift.errors import ReliftError

READERS = {
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
}


def read_statistical(engine: Embedded, path: Path, table: str, entry: TableEntry) -> Stored:
    try:
        import pyreadstat
    except ImportError as error:
        raise ReliftError(f"Reading {path} needs a package: pip install pyreadstat.") from error
    read = getattr(pyreadstat, READERS[path.suffix.lower()])
    try:
        columns, _ = read(str(path), output_format="dict", encoding=entry.encoding)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
        raise ReliftError(
            f"Cannot read {path}: {first_line(error)}. Export it again or, if its text is not "
            'UTF-8, name its encoding in the schema file, as in `encoding = "windows-1252"`.'
        ) from error
    names = list(columns)
    check_columns(names, str(path))
    rows = pa.table({f"c{i}": as_text(cells) for i, cells in enumerate(columns.values())})
    return replace(store(engine, table, names, "rows", str(path), rows), guessed=tuple(names))
