"""Files that a release wrote still open, whole. They are never regenerated.

`v1` holds two models of `relift.demo.clinic.simulate(3000)`, one private, with the schema file they
were learned with, a lifted graph, and the answers that the release gave.
"""

import json
from pathlib import Path

import pytest

import relift
import relift.lifted
from relift.demo import clinic

V1 = Path(__file__).with_name("v1")
ANSWERS = json.loads((V1 / "answers.json").read_text())
MODELS = ["exact.relift", "private.relift"]


def holds_all_of(new, old):
    """JSON may gain keys."""
    if isinstance(old, dict):
        return all(key in new and holds_all_of(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all_of, new, old))
    return new == pytest.approx(old)


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_gives_the_same_answers(name):
    model, answers = relift.load(V1 / name), ANSWERS[name]
    for formula, given, probability in answers["probabilities"]:
        assert model.probability(formula, given) == pytest.approx(probability)
    privacy = json.loads(json.dumps(model.summary()["privacy"]))
    assert holds_all_of(privacy, answers["privacy"])
    assert len(model.cohorts()) == answers["cohorts"]


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_samples_the_clinic(name):
    real, sample = clinic.simulate(10), relift.load(V1 / name).sample()
    for table, rows in ANSWERS[name]["rows"].items():
        assert sample[table].schema.names == real[table].schema.names
        assert len(sample[table]) == pytest.approx(rows, rel=0.05)
    patients = set(sample["patients"]["patient_id"].to_pylist())
    assert set(sample["visits"]["patient_id"].to_pylist()) <= patients


@pytest.mark.parametrize("name", ["schema.toml", "schema.json"])
def test_a_stored_schema_file_declares_the_clinic(name):
    tables = clinic.simulate(200)
    stored, present = (
        relift.learn(relift.connect(tables, schema)).sample()
        for schema in (V1 / name, clinic.SCHEMA)
    )
    assert all(stored[table].equals(present[table]) for table in tables)


def test_a_stored_lifted_graph_gives_the_probability_by_hand():
    # Epid has the potentials (1, 3), and each of three people (2, 1) or (1, 4) for Sick given Epid.
    graph = relift.lifted.read(V1 / "lifted.json")
    expected = 1 * 3**3 / (1 * 3**3 + 3 * 5**3)
    assert relift.lifted.probability(graph, {"Epid": "yes"}) == pytest.approx(expected)
    assert set(relift.lifted.ground(graph).variables) == {"Epid", "Ann", "Bob", "Cy"}
