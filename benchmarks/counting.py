"""The full `hepatitis` contingency table, and structure learning, each beside a plain baseline."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import harness

FOLDER = harness.DATA / "hepatitis"
COUNT = """
import sys
from relift.cli import main
sys.stdout = open(sys.argv.pop(1), "w")
main()
"""
WRITE = """
import sys, duckdb
path, rows, columns = sys.argv[1:]
cells = ", ".join(f"i % {2 + c % 9} AS c{c}" for c in range(int(columns)))
duckdb.sql(f"COPY (SELECT {cells} FROM range({rows}) AS t(i)) TO '{path}'")
"""
LEARN = """
import sys, relift
print(len(relift.World(relift.connect(sys.argv[1])).learn().edges))
"""


def all_terms():
    tables = json.loads((FOLDER / "keys.json").read_text())["tables"]
    terms = []
    for name, table in tables.items():
        with (FOLDER / f"{name}.csv").open() as file:
            columns = file.readline().strip().split(",")
        ends = [link["references"].capitalize() for link in table["foreign_keys"]]
        terms += [f"{name}({', '.join(ends)})"] if ends else []
        terms += [
            f"{name}.{c}({name.capitalize()})" for c in columns if c not in table["primary_key"]
        ]
    return terms


def compared(task, ours, baseline, repeats):
    """The quickest of some alternating runs of each."""
    runs = [(ours(), baseline()) for _ in range(repeats)]
    one, other = (min(side, key=lambda run: run.seconds) for side in zip(*runs, strict=True))
    return [
        task,
        f"{one.seconds:.2f}",
        f"{other.seconds:.2f}",
        f"{one.seconds / other.seconds:.2f}",
        f"{one.cpu_seconds / other.cpu_seconds:.2f}",
        f"{one.peak_mb:.0f}",
    ]


def main(repeats):
    terms = all_terms()
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "table.csv")

        def count():
            return harness.run([sys.executable, "-c", COUNT, path, "count", str(FOLDER), *terms])

        def write():
            return harness.python(WRITE, path, str(rows), str(len(terms) + 1))

        count()
        with open(path, "rb") as file:
            rows = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b"")) - 1
        task = f"`count`, {rows:,} rows; DuckDB writing as many"
        results = [compared(task, count, write, repeats)]
    results.append(
        compared(
            "`World.learn`; `import duckdb, numpy, pyarrow`",
            lambda: harness.python(LEARN, str(FOLDER)),
            lambda: harness.python("import duckdb, numpy, pyarrow"),
            2 * repeats,
        )
    )
    header = ["Task; baseline", "Seconds", "Baseline", "Ratio", "Ratio of CPU time", "Peak MB"]
    harness.print_table(header, results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2)
    main(parser.parse_args().repeats)
