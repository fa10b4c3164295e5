"""What merging costs: one learned model, lifted at several tolerances, sampled and scored."""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import mean

import harness
from msgspec import structs

import relift
from relift.api.database import source_of
from relift.api.learn import learn_to_sample, with_public
from relift.learning.lifting import equivalent_rows, lift
from relift.model.conditionals import LogLinear


def with_all_rows_merged(generative, tolerance):
    """An experiment: merge the equivalent rows of every two-way table, not only the cohorts'."""
    families = []
    for family in generative.families:
        if isinstance(conditional := family.conditional, LogLinear):
            factors = [factor.copy() for factor in conditional.factors]
            for factor in factors:
                rows = factor / (factor @ conditional.prior + 1e-30)[:, None]
                for group in equivalent_rows(rows * conditional.prior, tolerance):
                    factor[group] = rows[group].mean(axis=0)
            conditional = structs.replace(conditional, factors=tuple(factors))
        families.append(structs.replace(family, conditional=conditional))
    return structs.replace(generative, families=tuple(families))


def rows(name, options):
    roles, folder = harness.DATABASES[name], harness.DATA / name
    privacy = options.epsilon and relift.Privacy(options.epsilon, roles.protect, roles.public)
    results = {tolerance: [] for tolerance in options.tolerances}
    with relift.connect(folder, folder / options.schema) as database:
        source = with_public(source_of(database), roles.public, privacy)
        for seed in range(options.runs):
            # Every tolerance starts from the same model, and so from the same privacy noise.
            learned = learn_to_sample(source, privacy, 0.0, seed)
            for tolerance, found in results.items():
                generative, lifting = lift(learned.generative, tolerance)
                if options.all_rows and tolerance:
                    generative = with_all_rows_merged(generative, tolerance)
                with tempfile.TemporaryDirectory() as scratch:
                    model = relift.Model(replace(learned, generative=generative))
                    model.sample(seed=seed).write(Path(scratch) / "out")
                    found.append((harness.score(folder, Path(scratch) / "out")["overall"], lifting))
    for tolerance, found in results.items():
        liftings = [lifting for _, lifting in found]
        yield (
            f"`{name}`",
            tolerance,
            f"{mean(score for score, _ in found):.4f}",
            *(
                f"{mean(getattr(each, field) for each in liftings):.3g}"
                for field in ("factors", "merged_factors", "cohorts", "merged_cohorts", "bound")
            ),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", type=harness.database_name)
    parser.add_argument("--tolerances", nargs="+", type=float, default=[0, 0.05, 0.1, 0.3, 1])
    parser.add_argument("--epsilon", type=float, help="learn under this privacy budget")
    parser.add_argument("--schema", default="keys.json", help="a file in each database's folder")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--all-rows", action="store_true", help=with_all_rows_merged.__doc__)
    options = parser.parse_args()
    harness.require_data()
    names = options.databases or (["nhanes"] if options.epsilon else ["nhanes", "hepatitis"])
    harness.print_table(
        ["Database", "Tolerance", "Score", "Factors", "Merged to", "Cohorts", "Merged to", "Bound"],
        (row for name in names for row in rows(name, options)),
    )
