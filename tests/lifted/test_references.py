"""The reference answers in ../shared, through the command line where it matters."""

import json

import numpy as np
import pytest
from support.graphs import joint
from typer.testing import CliRunner

from relift.cli.graph import commands
from relift.lifted import infer, read


def run(*arguments):
    result = CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)
    return json.loads(result.stdout or "null")


def partition(groups):
    return set(map(frozenset, groups))


@pytest.mark.parametrize("number", range(1, 25))
def test_reference_graph(number, shared, tmp_path):
    [path] = (shared / "lifted").glob(f"{number:02}_*.json")
    case, lifted = json.loads(path.read_text()), tmp_path / "lifted.json"
    expected = case["expected"]
    summary = run("lift", path, "-o", lifted, "--tolerance", case["tolerance"], "--json")
    for key in ("groups", "factor_groups"):
        if expected.get(key):
            assert partition(summary[key]) == partition(expected[key])
    answer = run("infer", lifted, "--json")
    if expected["marginals"]:
        assert answer["log_z"] == pytest.approx(expected["log_z"], abs=1e-9)
        for name, marginal in expected["marginals"].items():
            assert answer["marginals"][name] == pytest.approx(marginal, abs=1e-9)
    for name, marginal in expected.get("original_marginals", {}).items():
        for truth, (low, high) in zip(marginal, answer["intervals"][name], strict=True):
            assert low <= truth <= high
    if not case["tolerance"]:
        run("ground", lifted, "-o", tmp_path / "ground.json")
        restored = joint(read(tmp_path / "ground.json"), case["variables"])
        np.testing.assert_allclose(restored, joint(read(path)), rtol=1e-12)
    assert bool(answer["grounded"]) == (number in (14, 15))


@pytest.mark.parametrize("name", ["CSP_12", "Grids_12", "Promedus_15", "Pedigree_11"])
def test_published_marginals(name, shared):
    marginals = infer(read(shared / "networks" / f"{name}.uai")).marginals
    found = [number for each in marginals.values() for number in (len(each), *each)]
    published = (shared / "networks" / f"{name}.uai.MAR").read_text().split()[2:]
    assert found == pytest.approx(list(map(float, published)), abs=1e-6)


@pytest.mark.parametrize("name", ["asia", "alarm", "child"])
def test_bayesian_networks_agree_with_pyagrum(name, shared):
    gum = pytest.importorskip("pyagrum")
    graph = read(shared / "networks" / f"{name}.bif")
    network = gum.BayesNet()
    for variable, values in graph.variables.items():
        network.add(gum.LabelizedVariable(variable, variable, list(values)))
    for factor in graph.factors:
        for parent in reversed(factor.arguments[:-1]):
            network.addArc(parent, factor.arguments[-1])
        network.cpt(factor.arguments[-1]).fillWith(factor.potentials.ravel().tolist())
    if name != "child":  # whose values, such as "<5", pyAgrum's reader does not take
        network = gum.loadBN(str(shared / "networks" / f"{name}.bif"))
    engine, answer = gum.LazyPropagation(network), infer(graph)
    assert answer.log_z == pytest.approx(0, abs=1e-5)
    for variable, marginal in answer.marginals.items():
        assert marginal == pytest.approx(engine.posterior(variable).tolist(), abs=1e-6)
