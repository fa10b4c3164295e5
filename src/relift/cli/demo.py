"""The `demo` command."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from relift.cli.options import ForceOption, SeedOption

commands = typer.Typer()

WITHOUT_FILES = """\
Nothing was written. To keep the clinic, its model, the synthetic database and a report:
  relift demo -o demo
On a database of your own (a folder of CSV or Parquet files, SQLite, DuckDB or a URL):
  relift inspect SOURCE -o schema.toml
  relift synthesize SOURCE --schema schema.toml --protect TABLE --epsilon 1 -o synthetic"""

WITH_FILES = """\
Written to {folder}:
  clinic/        the simulated source, with its keys and codebook in schema.json
  clinic.relift  the private model
  synthetic/     a database sampled from it
  report.html    synthetic against real: open it in a browser

Try next:
  cd {folder}
  relift show clinic.relift
  relift query clinic.relift "diabetes(P) = 'yes'" --given "age(P) >= 65"
  relift cohorts clinic.relift
  relift sample clinic.relift --scale 10 -o larger.duckdb
  relift synthesize clinic --schema schema.json --protect patients --epsilon 0.3 -o stricter
  relift evaluate clinic stricter --schema schema.json -o stricter.html"""


@commands.command()
def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Keep the data, model and report."),
    ] = None,
    seed: SeedOption = 0,
    force: ForceOption = False,
) -> None:
    """Run the whole job on a simulated clinic."""
    from relift.api.demo import PRIVACY, run_demo

    result = run_demo(output, seed=seed, force=force)
    sizes = ", ".join(f"{count:,} {table}" for table, count in result.rows.items())
    budget = f"epsilon = {PRIVACY.epsilon:g}"
    print(f"This clinic is simulated, and nobody in it is real.\nIt has {sizes}.")
    print("Relift learned two models of it, and sampled a new database from each.\n")
    print(f"{'':<38}{'Source':>10}{'Synthetic':>13}{'Synthetic':>14}")
    print(f"{'':<38}{'':>10}{'no budget':>13}{budget:>14}")
    for title, figure in result.source.items():
        print(f"{title:<38}{figure:>10}{result.plain[title]:>13}{result.private[title]:>14}")
    print(
        "\nOnly the last column is differentially private, for each patient with all their rows."
        "\nIts noise is new at every run. The catalogue of drugs is public, and is copied.\n"
    )
    print(WITHOUT_FILES if output is None else WITH_FILES.format(folder=shlex.quote(str(output))))
