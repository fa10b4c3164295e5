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
# Only the COPY is timed, of the same table, which DuckDB already holds in memory.
WRITE = """
import sys, time, duckdb
duckdb.read_csv(sys.argv[1]).create("counted")
start = time.perf_counter(), time.process_time()
duckdb.sql("FROM counted").write_csv(sys.argv[1])
print(time.perf_counter() - start[0], time.process_time() - start[1])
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
            return harness.Run(*map(float, harness.python(WRITE, path).stdout.split()[-2:]), 0, "")

        def imports():
            return harness.python("import duckdb, numpy, pyarrow")

        def learn():
            return harness.relift("learn", str(FOLDER), "-o", f"{folder}/m.relift", "--force")

        task, *figures = compared("`relift count`; DuckDB's COPY", count, write, repeats)
        with open(path, "rb") as file:
            rows = sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 24), b"")) - 1
        results = [
            [f"{task}, of {rows:,} rows", *figures],
            compared(
                "`World.learn()`; `import duckdb, numpy, pyarrow`",
                lambda: harness.python(LEARN, str(FOLDER)),
                imports,
                3 * repeats,
            ),
            compared("`relift learn`, the whole model; the same", learn, imports, 3 * repeats),
        ]
    header = ["Task; baseline", "Seconds", "Baseline", "Ratio", "Ratio of CPU time", "Peak MB"]
    harness.print_table(header, results)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1)
    main(parser.parse_args().repeats)
