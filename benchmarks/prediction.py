"""Five-fold prediction of a class attribute, with and without the links.

Each fold learns from a database that lacks its test individuals and all their links. It then
predicts in the whole database, in which the target column has been blanked.
"""

import argparse
import json
import warnings

import harness
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import relift

TARGETS = {
    "hepatitis": ("dispat", "Type"),
    "mutagenesis": ("Mole", "label"),
    "movielens": ("User", "Gender"),
    "uw_cse": ("person", "inPhase"),
}
FOLDS = 5
LEAST_PROBABILITY = 1e-6
HEADER = ["Majority class", "Its table alone", "With links", "With `--false-links`"]


def without(tables, schema, name, held_out):
    """The tables less some individuals and every row that points at one."""
    (key,) = schema["tables"][name]["primary_key"]
    kept = {}
    for table, rows in tables.items():
        links = schema["tables"][table]["foreign_keys"]
        columns = [link["columns"][0] for link in links if link["references"] == name]
        for column in [key] * (table == name) + columns:
            rows = rows.filter(pc.invert(pc.is_in(rows[column], held_out)))
        kept[table] = rows
    return kept


def distributions(predicted, individuals):
    found = {individual: {} for individual in individuals}
    for individual, value, probability in zip(*predicted.to_pydict().values(), strict=True):
        if individual in found:
            found[individual][value] = probability
    return list(found.values())


def measure(database, seed):
    name, column = TARGETS[database]
    folder = harness.DATA / database
    schema = json.loads((folder / "keys.json").read_text())
    with relift.connect(folder, schema) as source:
        tables = {table: source[table] for table in source.tables}
    rows, (key,) = tables[name], schema["tables"][name]["primary_key"]
    blank = pa.nulls(len(rows), pa.string())
    blanked = rows.set_column(rows.column_names.index(column), column, blank)
    unlabelled = relift.connect(tables | {name: blanked}, schema)
    term = f"{name}.{column}(X)"
    truth, methods = [], [[] for _ in HEADER]
    for fold in np.array_split(np.random.default_rng(seed).permutation(len(rows)), FOLDS):
        held_out = rows[key].take(fold).combine_chunks()
        training = without(tables, schema, name, held_out)
        model = relift.learn(relift.connect(training, schema))
        alone = next(n for title, n in model.networks.items() if title.startswith(f"{name}("))
        values, counts = np.unique(training[name][column].to_pylist(), return_counts=True)
        truth += rows[column].take(fold).to_pylist()
        methods[0] += [dict(zip(values, counts / counts.sum(), strict=True))] * len(fold)
        predictions = (
            alone.predict(unlabelled, term),
            model.predict(unlabelled, term),
            model.predict(unlabelled, term, false_links=True),
        )
        for method, predicted in zip(methods[1:], predictions, strict=True):
            method += distributions(predicted, held_out.to_pylist())
    return [f"`{name}.{column}` ({database})", *(summary(method, truth) for method in methods)]


def summary(predictions, truth):
    pairs = list(zip(predictions, truth, strict=True))
    accuracy = np.mean([max(chances, key=chances.get) == value for chances, value in pairs])
    likelihood = np.mean([np.log(max(c.get(value, 0), LEAST_PROBABILITY)) for c, value in pairs])
    return f"{accuracy:.1%}, {likelihood:.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("databases", nargs="*", default=list(TARGETS))
    parser.add_argument("--seed", type=int, default=0, help="of the folds")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", relift.ReliftWarning)
    results = [measure(database, arguments.seed) for database in arguments.databases]
    harness.print_table(["Accuracy, conditional log-likelihood", *HEADER], results)
