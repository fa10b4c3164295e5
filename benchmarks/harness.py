"""What the benchmarks share: measured processes, the outside scorer, and Markdown tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"


@dataclass(frozen=True)
class Roles:
    """Which table a budget protects, and which tables are public catalogues."""

    protect: str | None = None
    public: tuple[str, ...] = ()


DATABASES = {
    "university": Roles(),
    "uw_cse": Roles(),
    "hepatitis": Roles(),
    "mutagenesis": Roles(),
    "movielens": Roles(),
    "adult": Roles("adult"),
    "adult_discrete": Roles("adult"),
    "nhanes": Roles("people", ("drugs",)),
    "berka": Roles(None, ("district",)),
    "berka_raw": Roles(None, ("district",)),
    "mimic_iv_demo": Roles("patients", ("d_icd_diagnoses", "d_icd_procedures")),
    "eunomia": Roles("person", ("concept",)),
    "nhts2022": Roles("households"),
    "nhts2001": Roles("households"),
}

# Linux starts a child's peak memory at its parent's, so a bare interpreter is the parent.
LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as file:
    print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""
# An installed package has its bytecode, so a measured one must be allowed to keep it.
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
MAXRSS_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    stdout: str


class ProcessError(RuntimeError):
    """A measured process exited with an error. The message ends with its standard error."""


def run(command: Sequence[object]) -> Run:
    """Run a process to its end, and measure it."""
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as figures:
        done = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, figures.name, *words],
            capture_output=True,
            text=True,
            env=ENVIRONMENT,
        )
        if done.returncode:
            raise ProcessError(f"{' '.join(words)} failed:\n{done.stderr.strip()}")
        seconds, cpu_seconds, peak = map(float, figures.read().split())
    return Run(seconds, cpu_seconds, peak * MAXRSS_BYTES / 1e6, done.stdout)


def relift(*arguments: object) -> Run:
    return run([sys.executable, "-m", "relift", *arguments])


def python(code: str, *arguments: object) -> Run:
    return run([sys.executable, "-c", code, *arguments])


def source_arguments(name: str, schema: str = "keys.json", folder: Path | None = None) -> list[str]:
    """A database of DATA, or a `folder` with its tables, as `learn` and `synthesize` take it."""
    public = [word for table in DATABASES[name].public for word in ("--public", table)]
    return [str(folder or DATA / name), "--schema", str(DATA / name / schema), *public]


def score(real: Path, synthetic: Path) -> dict:
    """The independent scorer's figures, among them `overall`, `faults` and `copied`."""
    scorer = SHARED / "tools" / "score.py"
    return json.loads(run([sys.executable, scorer, real, synthetic, "--json"]).stdout)


def database_name(name: str) -> str:
    """An argparse type."""
    if name not in DATABASES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join(DATABASES)}")
    return name


def require_data() -> None:
    if not DATA.is_dir():
        sys.exit(f"This benchmark reads the databases in {DATA}, which is absent.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print(_line(header), _line(["---"] * len(header)), sep="\n", flush=True)
    for row in rows:
        print(_line(row), flush=True)


def _line(cells: Sequence[object]) -> str:
    return "| " + " | ".join(str(cell).replace("|", "\\|") for cell in cells) + " |"
