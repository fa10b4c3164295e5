"""`count`, `query`, `predict` and `export`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from relift.cli.options import ForceOption, JsonOption, ModelArgument, SchemaOption, SourceArgument
from relift.errors import ReliftError, suggestion

commands = typer.Typer()


@commands.command()
def count(
    source: SourceArgument,
    terms: Annotated[
        list[str], typer.Argument(metavar="TERM...", help="Such as 'treats(P, D)' 'drugs.cost(D)'.")
    ],
    schema: SchemaOption = None,
) -> None:
    """Print the exact contingency table of some terms as CSV, false relationships included."""
    from relift import World, connect
    from relift.cli.csv_output import write_csv

    with connect(source, schema) as database:
        write_csv(World(database).count(*terms), sys.stdout.buffer)


@commands.command()
def query(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE_OR_MODEL", help="A database, or a model file.")
    ],
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="Such as 'patients.age(P) >= 65'.")
    ],
    given: Annotated[str | None, typer.Option(metavar="FORMULA", help="The condition.")] = None,
    schema: SchemaOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print the frequency of a formula in a database, or its probability in a model."""
    import relift

    if _is_model(Path(source)):
        if schema:
            raise ReliftError(f"{source} is a model, which holds its schema. Leave out --schema.")
        model = relift.load(source)
        answer = {"probability": model.probability(formula, given)}
        if model.summary()["privacy"]:
            answer["noise"] = model.noise(formula, given)
    else:
        with relift.connect(source, schema) as database:
            answer = {"probability": relift.World(database).probability(formula, given)}
    print(json.dumps(answer) if as_json else f"{answer['probability']:.6g}")
    if "noise" in answer and not as_json:
        print(f"Privacy noise: about ±{answer['noise']:.2g}.", file=sys.stderr)


@commands.command()
def predict(
    model: ModelArgument,
    source: SourceArgument,
    term: Annotated[
        str, typer.Argument(metavar="TERM", help="Such as 'diabetes(P)', or 'diabetes(17)'.")
    ],
    schema: SchemaOption = None,
    equation: Annotated[
        int, typer.Option(min=12, max=13, metavar="N", help="The tutorial's equation, 12 or 13.")
    ] = 13,
    peers: Annotated[
        bool, typer.Option("--peers", help="Use linked individuals' values of the term.")
    ] = False,
    false_links: Annotated[
        bool, typer.Option("--false-links", help="Also count groundings whose link is false.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="List the families that drove each prediction.")
    ] = False,
) -> None:
    """Print a term's distribution for each individual of a database, as CSV."""
    from relift import connect, load
    from relift.api.questions import keys_of
    from relift.cli.csv_output import write_csv

    loaded = load(model)
    with connect(source, schema or keys_of(loaded)) as database:
        table = loaded.predict(
            database, term, equation=equation, peers=peers, false_links=false_links, explain=explain
        )
    write_csv(table, sys.stdout.buffer)


@commands.command()
def export(
    model: ModelArgument,
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="FILE", help="A .dot, .svg, .bif, .mln or .json."),
    ],
    network: Annotated[
        str | None, typer.Option(metavar="NAME", help="One lattice point, such as 'treats(P, D)'.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Write a model's networks as a picture or for other programs, or its parfactor graph."""
    from relift import load

    loaded = load(model)
    if output.exists() and output.samefile(model):
        raise ReliftError(f"{output} is the model itself. Choose another name.")
    if network is None:
        loaded.export(output, force)
        return
    points = loaded.networks
    named = [n for n in points if "".join(network.split()) in ("".join(n.split()), _bare(n))]
    if not named:
        hint = suggestion(network, points) or f" It has: {'; '.join(points)}."
        raise ReliftError(f"The model has no network '{network}'.{hint}")
    points[named[0]].export(output, force)


def _bare(name: str) -> str:
    """`treats` for `treats(P, D)`."""
    return ",".join(part.split("(")[0] for part in name.split("), "))


def _is_model(path: Path) -> bool:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:  # a workbook is an archive too
            return path.suffix == ".relift" or "format.json" in archive.namelist()
    except (OSError, ValueError, zipfile.BadZipFile):
        return path.suffix == ".relift"
