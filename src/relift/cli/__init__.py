"""Parse arguments, call the public API, print. Heavy modules are imported inside commands."""

import sys
import warnings

import typer

from relift.cli import cohorts, demo, evaluate, graph, inspect, job, statistics
from relift.errors import ReliftError, ReliftWarning

app = typer.Typer(
    help="Learn a private model of a relational database, question it, and sample a new one.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (demo, inspect, job, evaluate, statistics, cohorts):
    app.add_typer(module.commands)
app.add_typer(graph.commands, name="graph")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"Warning: {message}", file=sys.stderr)


def main() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always", ReliftWarning)
        warnings.showwarning = _show_warning
        try:
            app()
        except ReliftError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(2)
