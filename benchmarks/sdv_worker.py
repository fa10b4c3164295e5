"""SDV's side of sdv_peer.py. It runs in SDV's own environment, and imports nothing of Relift.

sdv_worker.py synthesize REAL TARGET    writes CSV files, or prints why SDV refuses
sdv_worker.py quality REAL SYNTHETIC…   prints SDMetrics' quality score of each
"""

import contextlib
import json
import sys
import warnings
from pathlib import Path

import pandas as pd
from sdv.evaluation import evaluate_quality
from sdv.metadata import Metadata
from sdv.multi_table import HMASynthesizer


def read(folder: Path, names) -> dict[str, pd.DataFrame]:
    options = {"keep_default_na": False, "na_values": [""], "low_memory": False}
    return {name: pd.read_csv(folder / f"{name}.csv", **options) for name in names}


def describe(tables: dict[str, pd.DataFrame], keys: dict) -> Metadata:
    """SDV's own guess at each column's type, with the true keys where it can express them.

    HMA takes no composite primary key, so a table that has one goes without.
    """
    described = Metadata.detect_from_dataframes(tables, infer_keys=None).to_dict()
    described["relationships"] = []
    for name, declared in keys.items():
        table = described["tables"][name]
        if len(declared["primary_key"]) == 1:
            table["primary_key"] = declared["primary_key"][0]
            table["columns"][table["primary_key"]] = {"sdtype": "id"}
        for link in declared["foreign_keys"]:
            table["columns"] |= {column: {"sdtype": "id"} for column in link["columns"]}
            near, far = (
                columns[0] if len(columns) == 1 else columns
                for columns in (link["columns"], link["referenced_columns"])
            )
            described["relationships"].append(
                {
                    "parent_table_name": link["references"],
                    "parent_primary_key": far,
                    "child_table_name": name,
                    "child_foreign_key": near,
                }
            )
    return Metadata.load_from_dict(described)


def synthesize(real: Path, keys: dict, target: Path) -> dict:
    tables = read(real, keys)
    try:
        synthesizer = HMASynthesizer(describe(tables, keys), verbose=False)
        synthesizer.fit(tables)
        sampled = synthesizer.sample_scale(1.0)
    except Exception as error:  # SDV's refusals have no common class
        return {"refusal": f"{type(error).__name__}: {' '.join(str(error).split())}"}
    target.mkdir(parents=True, exist_ok=True)
    for name, rows in sampled.items():
        rows.to_csv(target / f"{name}.csv", index=False)
    return {}


def quality(real: Path, keys: dict, *folders: Path) -> list[float]:
    tables = read(real, keys)
    metadata = describe(tables, keys)
    return [
        evaluate_quality(tables, read(folder, keys), metadata, verbose=False).get_score()
        for folder in folders
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = {"synthesize": synthesize, "quality": quality}[sys.argv[1]]
    real, *paths = map(Path, sys.argv[2:])
    with contextlib.redirect_stdout(sys.stderr):
        result = job(real, json.loads((real / "keys.json").read_text())["tables"], *paths)
    print(json.dumps(result))
