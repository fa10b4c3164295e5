"""The whole job, on a simulated clinic."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relift.api.database import Database, connect
from relift.api.evaluate import evaluate
from relift.api.learn import learn
from relift.api.model import Model
from relift.demo.clinic import SCHEMA, simulate
from relift.demo.figures import figures
from relift.errors import ReliftError
from relift.privacy.budget import Privacy

PATIENTS = 20_000
PRIVACY = Privacy(epsilon=1, protect="patients")
OUTPUTS = ("clinic", "schema.json", "clinic.relift", "synthetic", "report.html")


@dataclass(frozen=True)
class Demo:
    rows: Mapping[str, int]
    source: Mapping[str, str]
    plain: Mapping[str, str]  # learned without a budget
    private: Mapping[str, str]


def run_demo(folder: Path | None, *, seed: int, force: bool) -> Demo:
    """Only with a folder is anything written: the clinic, and what was made of it privately."""
    if folder is not None:
        _check_free(folder, force)
    tables = simulate(PATIENTS, seed)
    with connect(tables, SCHEMA) as clinic:
        model = learn(clinic, privacy=PRIVACY, seed=seed)
        with (
            learn(clinic, seed=seed).sample(seed=seed) as plain,
            model.sample(seed=seed) as private,
        ):
            if folder is not None:
                _write(folder, clinic, model, private)
            return Demo(
                {name: rows.num_rows for name, rows in tables.items()},
                figures(tables),
                *(figures({name: made[name] for name in made.tables}) for made in (plain, private)),
            )


def _check_free(folder: Path, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise ReliftError(f"{folder} is a file. Name a folder to write.")
    for name in OUTPUTS:
        if (folder / name).exists() and not force:
            raise ReliftError(
                f"{folder / name} exists. Choose another folder, or replace it with --force."
            )


def _write(folder: Path, clinic: Database, model: Model, synthetic: Database) -> None:
    """All is made in a draft first. Files of other names stay as they are, even with `force`."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        beside = folder if folder.is_dir() else folder.parent
        with tempfile.TemporaryDirectory(prefix=".relift-", dir=beside) as scratch:
            draft = Path(scratch)
            clinic.write(draft / "clinic")
            (draft / "schema.json").write_text(json.dumps(SCHEMA, indent=2) + "\n")
            model.save(draft / "clinic.relift")
            synthetic.write(draft / "synthetic")
            evaluate(clinic, synthetic).save(draft / "report.html")
            for file in [path for path in draft.rglob("*") if path.is_file()]:
                final = folder / file.relative_to(draft)
                final.parent.mkdir(parents=True, exist_ok=True)
                file.replace(final)
    except OSError as error:
        raise ReliftError(f"Cannot write {folder}: {error.strerror or error}.") from error
