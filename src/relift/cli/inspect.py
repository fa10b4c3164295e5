"""The `inspect` command."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from relift.cli.options import ForceOption, JsonOption, SchemaOption, SourceArgument
from relift.errors import ReliftError
from relift.files import check_free, whole_file

commands = typer.Typer()


@commands.command()
def inspect(
    source: SourceArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="SCHEMA", help="Write a .toml or .json file."),
    ] = None,
    schema: SchemaOption = None,
    as_json: JsonOption = False,
    force: ForceOption = False,
) -> None:
    """Show tables, keys and column kinds, as a schema file to edit."""
    import msgspec

    from relift.api import inspect as inspecting
    from relift.api.database import connect

    if output is not None:
        if output.suffix.lower() not in (".toml", ".json"):
            raise ReliftError(f"{output} is no name for a schema file. End it in .toml or .json.")
        check_free(output, force=force)
    with connect(source, schema) as database:
        found = inspecting.inspect(database)
    if output is not None:
        text = found.toml()
        if output.suffix.lower() == ".json":  # no comments, so nothing that was only seen
            content = msgspec.to_builtins(found.schema_file())
            text = json.dumps(content, indent=1, ensure_ascii=False) + "\n"
        with whole_file(output, force=force) as draft:
            draft.write_text(text, encoding="utf-8")
        print(f"Wrote {output}. Edit it, then pass it with --schema.", file=sys.stderr)
    if as_json:
        print(json.dumps(found.json(), indent=1))
    elif output is None:
        sys.stdout.buffer.write(found.toml().encode())  # TOML is UTF-8 in every locale
