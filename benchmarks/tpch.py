"""Learn and sample TPC-H, against the time that DuckDB takes to read it and to write it.

    python benchmarks/tpch.py [SCALE_FACTOR ...] [--folder DIR] [--memory-limit SIZE] [--no-privacy]

Every figure is a whole Python process. The data comes from `tpchgen-cli`; with `--folder` it is
kept there for the next run. Scale factor 10 needs about 12 GB of disk.
"""

import argparse
import itertools
import json
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness

KEYS = {
    "region": (["r_regionkey"], {}),
    "nation": (["n_nationkey"], {"region": ["n_regionkey"]}),
    "part": (["p_partkey"], {}),
    "supplier": (["s_suppkey"], {"nation": ["s_nationkey"]}),
    "partsupp": (
        ["ps_partkey", "ps_suppkey"],
        {"part": ["ps_partkey"], "supplier": ["ps_suppkey"]},
    ),
    "customer": (["c_custkey"], {"nation": ["c_nationkey"]}),
    "orders": (["o_orderkey"], {"customer": ["o_custkey"]}),
    "lineitem": (
        ["l_orderkey", "l_linenumber"],
        {"orders": ["l_orderkey"], "partsupp": ["l_partkey", "l_suppkey"]},
    ),
}
PLACES = ["--public", "region", "--public", "nation"]
CATALOGUE = ["--public", "part", "--public", "supplier", "--public", "partsupp"]
PRIVACY = ["--epsilon", "1", "--protect", "customer", *CATALOGUE]

# Hashing makes DuckDB decode every cell, where a count or a maximum could come from the metadata.
READ = """
import duckdb, pathlib, sys
for file in pathlib.Path(sys.argv[1]).glob("*.parquet"):
    duckdb.execute("SELECT max(hash(COLUMNS(*))) FROM read_parquet(?)", [str(file)]).fetchall()
"""
WRITE = """
import duckdb, pathlib, sys
for file in pathlib.Path(sys.argv[1]).glob("*.parquet"):
    duckdb.read_parquet(str(file)).write_parquet(sys.argv[2] + "/" + file.name)
"""


def generate(scale: str, folder: Path) -> None:
    if not (folder / "keys.json").exists():
        program = shutil.which("tpchgen-cli", path=sysconfig.get_path("scripts")) or "tpchgen-cli"
        subprocess.run([program, "parquet", "-s", scale, "--output-dir", folder], check=True)
        tables = {
            name: {
                "primary_key": key,
                "foreign_keys": [{"columns": c, "references": to} for to, c in links.items()],
            }
            for name, (key, links) in KEYS.items()
        }
        (folder / "keys.json").write_text(json.dumps({"tables": tables}))


def measure(scale: str, data: Path, memory_limit: str, private: bool) -> Iterator[list[str]]:
    def row(job: str, run: harness.Run, duckdb: harness.Run) -> list[str]:
        wall = f"{run.seconds:.1f} / {duckdb.seconds:.2f} = {run.seconds / duckdb.seconds:.1f}"
        ours, theirs = run.cpu_seconds, duckdb.cpu_seconds
        return [
            scale,
            job,
            wall,
            f"{ours:.1f} / {theirs:.2f} = {ours / theirs:.1f}",
            f"{run.peak_mb:.0f}",
        ]

    generate(scale, data)
    with tempfile.TemporaryDirectory() as name:
        scratch, model = Path(name), Path(name) / "exact.relift"
        harness.python(READ, data)  # so that every run finds the files in the page cache
        read = harness.python(READ, data)
        source = [data, "--schema", data / "keys.json", *PLACES, "--memory-limit", memory_limit]
        yield row("learn", harness.relift("learn", *source, "-o", model), read)
        sample = harness.relift("sample", model, "-o", scratch / "sample", "--format", "parquet")
        yield row("sample", sample, harness.python(WRITE, scratch / "sample", scratch))
        if private:
            run = harness.relift("learn", *source, *PRIVACY, "-o", scratch / "private.relift")
            yield row("learn, ε = 1", run, read)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("scales", nargs="*", default=["0.1"], metavar="SCALE_FACTOR")
    parser.add_argument("--folder", type=Path, help="where to keep the generated data")
    parser.add_argument("--memory-limit", default="1GB", help="passed on to `relift learn`")
    parser.add_argument("--no-privacy", action="store_true", help="leave out the private run")
    arguments = parser.parse_args()
    header = ["Scale factor", "Job", "Seconds / DuckDB's", "CPU seconds / DuckDB's", "Peak MB"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, private = arguments.folder or Path(scratch), not arguments.no_privacy
        runs = (measure(s, folder / s, arguments.memory_limit, private) for s in arguments.scales)
        harness.print_table(header, itertools.chain.from_iterable(runs))


if __name__ == "__main__":
    main()
