"""The arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

SourceArgument = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A folder of tables, a file or a database URL.")
]
ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
SchemaOption = Annotated[
    Path | None, typer.Option("--schema", metavar="FILE", help="A schema file, TOML or JSON.")
]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, metavar="N", help="The same seed gives the same result.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
