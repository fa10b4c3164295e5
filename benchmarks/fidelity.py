"""The main job on real databases: its score, time and peak memory.

The baseline is a Python process in which DuckDB reads the same files and writes them out again.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import harness

DEFAULT = (
    "university",
    "uw_cse",
    "hepatitis",
    "mutagenesis",
    "movielens",
    "adult",
    "nhanes",
    "berka",
    "nhts2022",
    "nhts2001",
)
HEADER = (
    "Database",
    "Rows",
    "Score",
    "Faults",
    "Copied",
    "Seconds",
    "DuckDB's",
    "Ratio",
    "CPU ratio",
    "Peak MB",
    "DuckDB's",
)
KINDS = ("column", "pair", "degree", "join", "two_hop", "sibling")
BASELINE_RUNS = 3
ROUND_TRIP = """
import pathlib, sys, duckdb
source, target = map(pathlib.Path, sys.argv[1:])
rows = 0
for file in sorted(source.glob("*.csv")):
    old, new = (str(path).replace("'", "''") for path in (file, target / file.name))
    rows += duckdb.execute(f"COPY (FROM read_csv('{old}')) TO '{new}'").fetchall()[0][0]
print(rows)
"""


def measure(name: str, options: argparse.Namespace, folder: Path) -> list[object]:
    real, synthetic = harness.DATA / name, folder / "synthetic"
    budget = []
    if options.epsilon is not None:
        budget = ["--epsilon", options.epsilon, "--protect", harness.DATABASES[name].protect]
    source = harness.source_arguments(name, options.schema)
    job = harness.relift("synthesize", *source, *budget, "--seed", options.seed, "-o", synthetic)
    baseline = min(
        (harness.python(ROUND_TRIP, real, folder) for _ in range(BASELINE_RUNS)),
        key=lambda run: run.seconds,
    )
    figures = harness.score(real, synthetic)
    return [
        f"`{name}`",
        f"{int(baseline.stdout):,}",
        f"{figures['overall']:.4f}",
        "; ".join(figures["faults"]) or "none",
        f"{figures['copied']:.4f}",
        f"{job.seconds:.2f}",
        f"{baseline.seconds:.2f}",
        f"{job.seconds / baseline.seconds:.1f}",
        f"{job.cpu_seconds / baseline.cpu_seconds:.1f}",
        f"{job.peak_mb:.0f}",
        f"{baseline.peak_mb:.0f}",
        *(figures.get(kind, "") for kind in KINDS if options.kinds),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", type=harness.database_name)
    parser.add_argument("--epsilon", type=float, help="learn under this privacy budget")
    parser.add_argument("--schema", default="keys.json", help="a file in each database's folder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", action="store_true", help="add the score of each kind of table")
    options = parser.parse_args()
    harness.require_data()
    names = options.databases or DEFAULT
    if options.epsilon is not None:
        names = [name for name in names if harness.DATABASES[name].protect]
    failures = []

    def row(name: str) -> list[object]:
        with tempfile.TemporaryDirectory() as folder:
            try:
                return measure(name, options, Path(folder))
            except harness.ProcessError as error:
                failures.append(str(error))
                return [f"`{name}`", "failed"]

    harness.print_table(HEADER + (KINDS if options.kinds else ()), map(row, names))
    sys.exit("\n\n".join(failures) or 0)


if __name__ == "__main__":
    main()
