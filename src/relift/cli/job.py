"""The main job: `synthesize`, and its two halves `learn` and `sample`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relift.cli.options import ForceOption, ModelArgument, SchemaOption, SeedOption, SourceArgument
from relift.errors import ReliftError
from relift.files import check_free
from relift.privacy.budget import DEFAULT_DELTA, Privacy

if TYPE_CHECKING:
    from relift.database.engine import Source
    from relift.model.model import Learned

commands = typer.Typer()

LISTED = 12

Target = Annotated[
    str,
    typer.Option(
        "--output", "-o", metavar="TARGET", help="A folder, a .sqlite or .duckdb file, or a URL."
    ),
]
Epsilon = Annotated[
    float | None,
    typer.Option(metavar="E", help="The privacy budget. Without it there is no guarantee."),
]
Protect = Annotated[
    str | None,
    typer.Option(metavar="TABLE", help="The table of the people whom the budget protects."),
]
Delta = Annotated[float | None, typer.Option(metavar="D", help="The budget's δ.  [default: 1e-6]")]
Public = Annotated[
    list[str] | None,
    typer.Option(metavar="TABLE", help="A table to copy as it is. May be repeated."),
]
LedgerFile = Annotated[
    Path | None,
    typer.Option(
        "--ledger", metavar="FILE", help="Add this run to a file of all runs on the database."
    ),
]
Total = Annotated[
    float | None,
    typer.Option(metavar="E", help="Refuse a run that would take the ledger past this ε."),
]
Tolerance = Annotated[
    float | None,
    typer.Option(metavar="T", help="Merge factors and cohorts that agree to within this ratio."),
]
Scale = Annotated[float, typer.Option(metavar="X", help="The size, as a multiple of the source's.")]
Formula = Annotated[
    str | None,
    typer.Option("--given", metavar="FORMULA", help="Keep only this cohort, with all its rows."),
]
Format = Annotated[
    str | None, typer.Option("--format", metavar="csv|parquet", help="The files of a folder.")
]
MemoryLimit = Annotated[
    str | None,
    typer.Option(metavar="SIZE", help="Beyond this, such as 4GB, the engine spills to disk."),
]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="The engine's threads.")]


@commands.command()
def synthesize(
    source: SourceArgument,
    output: Target,
    schema: SchemaOption = None,
    epsilon: Epsilon = None,
    protect: Protect = None,
    delta: Delta = None,
    public: Public = None,
    ledger: LedgerFile = None,
    total: Total = None,
    statement: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the privacy statement, in Markdown.")
    ] = None,
    tolerance: Tolerance = None,
    scale: Scale = 1.0,
    given: Formula = None,
    seed: SeedOption = 0,
    file_format: Format = None,
    memory_limit: MemoryLimit = None,
    threads: Threads = None,
    force: ForceOption = False,
) -> None:
    """Learn a model of a database and sample a new one: the main job."""
    privacy = _privacy(epsilon, protect, delta, ledger, total)
    from relift.api.learn import learn_to_sample, with_public
    from relift.database.schema_file import KEYS_FILE
    from relift.database.servers import is_server, rehearse
    from relift.database.sources import open_source
    from relift.database.targets import check_target
    from relift.files import whole_file
    from relift.sampling.given import find_table
    from relift.sampling.synthetic import check_scale

    # All that can be refused is, before any budget is spent.
    check_scale(scale)
    check_target(output, force, source, format=file_format)
    if schema and schema.resolve() == Path(output, KEYS_FILE).resolve():
        raise ReliftError(f"The output would replace the schema file {schema}. Move that first.")
    if given is not None and ledger:
        raise ReliftError(
            "A cohort can turn out empty after the ledger has booked the run. Use `relift learn`, "
            "and then `relift sample --given`."
        )
    if statement:
        if not privacy:
            raise ReliftError("Only a private run has a statement. Give --epsilon and --protect.")
        _check_apart(statement, source, schema, ledger, output)
        check_free(statement, force=force)
    opened = open_source(source, schema, memory_limit=memory_limit, threads=threads)
    try:
        opened = with_public(opened, public or (), privacy)
        check_target(output, force, format=file_format, schema=opened.schema)
        if is_server(output):  # while the source is open, its locks give it away under any URL
            rehearse(opened.schema, output, force)
        if given is not None:
            find_table(opened.schema, given)
        learned = learn_to_sample(opened, privacy, tolerance, seed)
    finally:
        opened.engine.close()
    _write(learned, output, scale, seed, given, file_format, memory_limit, force)
    if statement and learned.ledger:
        from relift.privacy.statement import statement as statement_of

        with whole_file(statement, force=force) as draft:
            draft.write_text(statement_of(learned.ledger), encoding="utf-8")


@commands.command()
def learn(
    source: SourceArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="MODEL", help="The model file to write."),
    ] = None,
    schema: SchemaOption = None,
    epsilon: Epsilon = None,
    protect: Protect = None,
    delta: Delta = None,
    public: Public = None,
    ledger: LedgerFile = None,
    total: Total = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Show how the budget would be spent, and spend nothing.")
    ] = False,
    people: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="With --plan: about how many units there are."),
    ] = None,
    tolerance: Tolerance = None,
    seed: SeedOption = 0,
    memory_limit: MemoryLimit = None,
    threads: Threads = None,
    force: ForceOption = False,
) -> None:
    """Learn a model of a database, and save it."""
    privacy = _privacy(epsilon, protect, delta, ledger, total)
    if plan and not privacy:
        raise ReliftError("--plan shows how a budget would be spent. Give --epsilon and --protect.")
    if people and not plan:
        raise ReliftError("--people belongs to --plan.")
    if not plan:
        if output is None:
            raise ReliftError("Name the model file to write, with -o MODEL.")
        _check_apart(output, source, schema, ledger)
        check_free(output, force=force)
    from relift.api.learn import learn_whole, with_public
    from relift.database.sources import open_source
    from relift.model.file import save

    opened = open_source(source, schema, memory_limit=memory_limit, threads=threads)
    try:
        opened = with_public(opened, public or (), privacy)
        if plan and privacy:
            _show_plan(opened, privacy, people)
        elif output:
            learned = learn_whole(opened, privacy, tolerance, seed)
            save(learned, output, force=force)
            _report(f"Wrote the model {output}.", learned)
    finally:
        opened.engine.close()


@commands.command()
def sample(
    model: ModelArgument,
    output: Target,
    scale: Scale = 1.0,
    given: Formula = None,
    seed: SeedOption = 0,
    file_format: Format = None,
    memory_limit: MemoryLimit = None,
    force: ForceOption = False,
) -> None:
    """Sample a new database from a model."""
    from relift.model.file import load

    _check_apart(Path(output), model)
    _write(load(model), output, scale, seed, given, file_format, memory_limit, force)


def guarantee(learned: "Learned") -> str:
    copied = f" Copied as public: {', '.join(learned.public)}." if learned.public else ""
    if ledger := learned.ledger:
        return (
            f"Differentially private at ε = {ledger.epsilon:g}, δ = {ledger.delta:g} for each row "
            f"of '{ledger.protect}' with all its rows.{copied}"
        )
    return (
        "There is no privacy guarantee: the result can reveal facts about real people. For one, "
        f"learn with --epsilon and --protect.{copied}"
    )


def _privacy(
    epsilon: float | None,
    protect: str | None,
    delta: float | None,
    ledger: Path | None,
    total: float | None,
) -> Privacy | None:
    if epsilon is not None:
        delta = DEFAULT_DELTA if delta is None else delta
        return Privacy(epsilon, protect or "", (), delta, ledger=ledger, total=total)
    for flag, value in {
        "protect": protect,
        "delta": delta,
        "ledger": ledger,
        "total": total,
    }.items():
        if value is not None:
            raise ReliftError(
                f"--{flag} protects nothing without a budget. Add --epsilon, such as 1."
            )
    return None


def _check_apart(output: Path, *inputs: str | Path | None) -> None:
    paths = {Path(given).resolve() for given in inputs if given is not None}
    among_tables = output.resolve().parent in paths and output.suffix != ".relift"
    if output.resolve() in paths or (among_tables and output.exists()):
        raise ReliftError(f"{output} is in use by this command. Write to another name.")


def _show_plan(source: "Source", privacy: Privacy, people: int | None) -> None:
    from relift.api.privacy import plan_privately
    from relift.cli.privacy import print_plan

    print_plan(plan_privately(source, privacy, people))


def _write(
    learned: "Learned",
    target: str,
    scale: float,
    seed: int,
    given: str | None,
    file_format: str | None,
    memory_limit: str | None,
    force: bool,
) -> None:
    from relift.database.servers import is_server, redacted
    from relift.database.targets import write
    from relift.sampling.synthetic import Synthetic

    contents = Synthetic.of(learned, scale, seed, given)
    write(contents, target, force=force, format=file_format, memory_limit=memory_limit)
    tables = len(learned.schema.tables)
    name = redacted(target) if is_server(target) else target
    _report(f"Wrote {tables} {'table' if tables == 1 else 'tables'} to {name}.", learned)


def _report(done: str, learned: "Learned") -> None:
    print(done, *_made_up(learned), guarantee(learned), sep="\n", file=sys.stderr)


def _made_up(learned: "Learned") -> list[str]:
    """A date or an amount in an unknown format is taken for text, which must not go unnoticed."""
    from relift.encoding.encoders import Placeholder

    lines = []
    for table, encoders in learned.encoders.items():
        names = [name for name, encoder in encoders.items() if isinstance(encoder, Placeholder)]
        if names and table not in learned.public:
            more = f" and {len(names) - LISTED:,} more" if len(names) > LISTED else ""
            lines.append(printable(f"  {table}: {', '.join(names[:LISTED])}{more}"))
    heading = "These columns are made up. To have one learned, declare its `kind` or `format`:"
    return [heading, *lines] if lines else []


def printable(text: str) -> str:
    """Names come from strangers' files, and must not steer the terminal."""
    return "".join(character if character.isprintable() else "?" for character in text)
