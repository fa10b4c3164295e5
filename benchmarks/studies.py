"""Studies that an analyst or a steward would run on the synthetic data. None uses Relift's code.

matches     learned on half the units, do synthetic rows match that half more than the other?
            That half with its columns shuffled shows what reusing single values accounts for.
regression  do the coefficients of a logistic regression on `nhanes` stay in the real intervals?
hospital    on `mimic_iv_demo`, are stays in order, and do a row's two paths reach one patient?
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import harness
import numpy as np
import pandas as pd

UNITS = {"nhanes": "people", "adult": "adult", "berka": "account", "nhts2022": "households"}
Z_95 = 1.959964
PERIODS = (
    ("admissions", "admittime", "dischtime"),
    ("admissions", "edregtime", "edouttime"),
    ("icustays", "intime", "outtime"),
    ("transfers", "intime", "outtime"),
    ("prescriptions", "starttime", "stoptime"),
)
Tables = dict[str, pd.DataFrame]


def keys_of(name: str) -> dict:
    return json.loads((harness.DATA / name / "keys.json").read_text())["tables"]


def read(folder: Path, names) -> Tables:
    options = {"dtype": str, "keep_default_na": False, "na_values": [""]}
    return {name: pd.read_csv(folder / f"{name}.csv", **options) for name in names}


def refers(rows: pd.DataFrame, link: dict, parents: pd.DataFrame) -> np.ndarray:
    ours = pd.MultiIndex.from_frame(rows[link["columns"]])
    return ours.isin(pd.MultiIndex.from_frame(parents[link["referenced_columns"]]))


def half(tables: Tables, keys: dict, root: str, chosen: np.ndarray) -> Tables:
    """The chosen rows of the root with all that reach them. Other tables stay whole."""
    part = tables | {root: tables[root][chosen]}
    for _ in keys:  # as many rounds as the longest chain of references can need
        for name, declared in keys.items():
            for link in declared["foreign_keys"]:
                rows = part[name]
                unset = rows[link["columns"]].isna().any(axis=1).to_numpy()
                known = refers(rows, link, tables[link["references"]])
                part[name] = rows[unset | ~known | refers(rows, link, part[link["references"]])]
    return part


def matching(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """Which of the rows equal one of the others. 5 and 5.0 are one value."""

    def spelled(frame: pd.DataFrame) -> pd.MultiIndex:
        plain = frame.fillna("").replace(r"(\.\d*[1-9])0+$|\.0+$", r"\1", regex=True)
        return pd.MultiIndex.from_frame(plain)

    return spelled(rows).isin(spelled(others[rows.columns]))


def match_row(title: str, ours: np.ndarray, theirs: np.ndarray, shuffled: np.ndarray) -> list[str]:
    lead = 100 * (ours.astype(int) - theirs)
    return [
        title,
        f"{ours.mean():.2%}",
        f"{theirs.mean():.2%}",
        f"{lead.mean():+.2f} ± {lead.std() / np.sqrt(len(lead)):.2f}",
        f"{100 * shuffled.mean():+.2f}",
    ]


def matches(name: str, folder: Path) -> Iterator[list[str]]:
    keys = keys_of(name)
    tables, root = read(harness.DATA / name, keys), UNITS[name]
    chosen = np.random.default_rng(0).permutation(len(tables[root])) % 2 == 0
    seen, unseen = half(tables, keys, root, chosen), half(tables, keys, root, ~chosen)
    (folder / "seen").mkdir(parents=True)
    for table, rows in seen.items():
        rows.to_csv(folder / "seen" / f"{table}.csv", index=False)
    source = harness.source_arguments(name, folder=folder / "seen")
    harness.relift("synthesize", *source, "-o", folder / "synthetic")
    rng, results = np.random.default_rng(1), []
    for table, rows in read(folder / "synthetic", keys).items():
        declared = keys[table]
        linked = {column for link in declared["foreign_keys"] for column in link["columns"]}
        columns = [c for c in rows if c not in linked and c not in declared["primary_key"]]
        if columns and len(seen[table]) < len(tables[table]):
            shuffled = pd.DataFrame({c: rng.permutation(seen[table][c].array) for c in columns})
            ours, theirs, ours_shuffled, theirs_shuffled = (
                matching(candidates, side[table])
                for candidates in (rows[columns], shuffled)
                for side in (seen, unseen)
            )
            results.append((ours, theirs, ours_shuffled.astype(int) - theirs_shuffled))
            yield match_row(f"`{name}.{table}`", *results[-1])
    if len(results) > 1:
        yield match_row(f"**all of `{name}`**", *map(np.concatenate, zip(*results, strict=True)))


def diabetes_model(folder: Path, ethnicities: list[str]) -> tuple[pd.Series, pd.Series]:
    """Coefficients and standard errors, by Newton's method on the complete cases."""
    people, body, history = read(folder, ["people", "body_measures", "health_history"]).values()
    rows = people.merge(body, on="person_id").merge(history, on="person_id")
    rows = rows.dropna(subset=["diabetes", "age", "sex", "bmi", "ethnicity"])
    design = pd.DataFrame(
        {
            "intercept": 1,
            "age": rows["age"].astype(float),
            "male": rows["sex"] == "male",
            "bmi": rows["bmi"].astype(float),
            **{ethnicity: rows["ethnicity"] == ethnicity for ethnicity in ethnicities},
        }
    )
    x, y = design.to_numpy(float), (rows["diabetes"] == "yes").to_numpy()
    weights = np.zeros(x.shape[1])
    for _ in range(25):
        chances = 1 / (1 + np.exp(-x @ weights))
        information = x.T @ (x * (chances * (1 - chances))[:, None])
        weights += np.linalg.solve(information, x.T @ (y - chances))
    errors = np.sqrt(np.diag(np.linalg.inv(information)))
    return pd.Series(weights, design.columns), pd.Series(errors, design.columns)


def regression(seeds: int, folder: Path) -> None:
    real = harness.DATA / "nhanes"
    _, *ethnicities = read(real, ["people"])["people"]["ethnicity"].value_counts().index
    weights, errors = diabetes_model(real, ethnicities)
    fits = []
    for seed in range(seeds):
        target = folder / str(seed)
        harness.relift(
            "synthesize", *harness.source_arguments("nhanes"), "--seed", seed, "-o", target
        )
        fits.append(diabetes_model(target, ethnicities)[0])
    synthetic = pd.DataFrame(fits)
    inside = (synthetic - weights).abs() <= Z_95 * errors
    rows = [
        [
            term,
            f"{weights[term]:.3f} ± {Z_95 * errors[term]:.3f}",
            f"{synthetic[term].mean():.3f}",
            f"{synthetic[term].min():.3f} to {synthetic[term].max():.3f}",
            f"{inside[term].sum()} of {seeds}",
        ]
        for term in weights.index
    ]
    rows.append(["all at once", "", "", "", f"{inside.all(axis=1).sum()} of {seeds}"])
    harness.print_table(
        ["Coefficient", "Real, 95%", "Synthetic mean", "Range", "Seeds inside"], rows
    )


def hospital_faults(tables: Tables) -> Iterator[tuple[str, str]]:
    for table, start, end in PERIODS:
        first, last = (pd.to_datetime(tables[table][c], format="ISO8601") for c in (start, end))
        both = (first.notna() & last.notna()).sum()
        yield f"`{table}`: `{end}` before `{start}`", f"{(last < first).sum():,} of {both:,}"
    patient_of = tables["admissions"].set_index("hadm_id")["subject_id"]
    for table, rows in tables.items():
        if table != "admissions" and "hadm_id" in rows:
            rows = rows.dropna(subset="hadm_id")
            strays = (rows["hadm_id"].map(patient_of) != rows["subject_id"]).sum()
            yield f"`{table}`: not its admission's patient", f"{strays:,} of {len(rows):,}"


def hospital(folder: Path) -> None:
    name = "mimic_iv_demo"
    harness.relift("synthesize", *harness.source_arguments(name), "-o", folder)
    private = [table for table in keys_of(name) if table not in harness.DATABASES[name].public]
    real, synthetic = (
        dict(hospital_faults(read(f, private))) for f in (harness.DATA / name, folder)
    )
    rows = ([fault, count, synthetic[fault]] for fault, count in real.items())
    harness.print_table(["Fault", "Real rows", "Synthetic rows"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--study", choices=["matches", "regression", "hospital"], help="only one")
    parser.add_argument(
        "--databases", nargs="+", choices=UNITS, default=list(UNITS), help="to match"
    )
    parser.add_argument("--seeds", type=int, default=5, help="of the regression")
    options = parser.parse_args()
    harness.require_data()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.study in (None, "matches"):
            header = ["Rows", "In the training half", "In the other", "Points more", "If shuffled"]
            rows = (row for name in options.databases for row in matches(name, folder / name))
            harness.print_table(header, rows)
            print()
        if options.study in (None, "regression"):
            regression(options.seeds, folder / "regression")
            print()
        if options.study in (None, "hospital"):
            hospital(folder / "hospital")


if __name__ == "__main__":
    main()
