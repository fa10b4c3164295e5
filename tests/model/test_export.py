import math
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyagrum as gum
import pydot
import pytest
from support.worlds import PlainNetwork, RandomWorld, database_of

import relift

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
SVG = "{http://www.w3.org/2000/svg}"
PARENTS = {"b(P)": ["a(P)"], "c(P)": ["a(P)", "b(P)"], "d(P)": ["c(P)"], "e(P)": []}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    codes = np.cumsum(rng.choice(3, (400, 5), p=[0.6, 0.3, 0.1]), axis=1) % 3
    return pd.DataFrame(np.array(["u", "v", "w"])[codes], columns=list("abcde"))


@pytest.mark.parametrize("smoothing", [0, 1])
def test_one_table_is_the_iid_case(frame, smoothing, tmp_path):
    database = database_of({"p": {"id": range(400), **frame}}, {"p": (["id"], {})})
    network = relift.World(database).fit(PARENTS, smoothing=smoothing)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    peer = gum.fastBN("a->b->c->d;a->c;e", "{u|v|w}")
    learner = gum.BNLearner(str(tmp_path / "rows.csv"), peer)
    learner.useSmoothingPrior(smoothing or 1e-12)
    peer = learner.learnParameters(peer.dag(), False)

    for name in "abcde":
        for row in network.table(f"{name}(P)").to_pylist():
            theta = row.pop("probability")
            assert theta == pytest.approx(
                peer.cpt(name)[{k[2]: v for k, v in row.items()}], abs=1e-9
            )
    rows = frame.to_dict("records")
    logs = [
        sum(math.log(peer.cpt(n)[{k: r[k] for k in peer.cpt(n).names}]) for n in r) for r in rows
    ]
    assert network.pseudo_log_likelihood(database) == pytest.approx(np.mean(logs))
    assert network.probability("a(P) = v", "d(P) = w") == pytest.approx(
        gum.getPosterior(peer, evs={"d": "w"}, target="a")[1]
    )
    predicted = network.predict(database, "b(P)")["probability"].to_numpy().reshape(-1, 3)
    for row, ours in zip(rows[:10], predicted, strict=False):
        theirs = gum.getPosterior(peer, evs={k: v for k, v in row.items() if k != "b"}, target="b")
        assert ours == pytest.approx(theirs.toarray(), abs=1e-9)


@pytest.fixture(scope="module")
def linked():
    parents = {"a.x(A)": ["r(A, B)", "b.x(B)"], "r.x(A, B)": ["a.x(A)", "b.x(B)"], "y(A)": []}
    return relift.World(RandomWorld(4, "r").database()).fit(parents)


def test_pyagrum_answers_from_the_bif_as_relift_does(linked, tmp_path):
    linked.export(tmp_path / "n.bif")
    peer = gum.loadBN(str(tmp_path / "n.bif"))
    theirs = gum.getPosterior(peer, evs={"r_x_A_B": "q"}, target="a_x_A")[{"a_x_A": "p"}]
    assert theirs == pytest.approx(linked.probability("a.x(A) = p", "r.x(A, B) = q"))


def test_the_mln_has_a_weighted_formula_for_each_parameter(linked, tmp_path):
    linked.export(tmp_path / "n.mln")
    lines = (tmp_path / "n.mln").read_text().splitlines()
    weights = dict(reversed(line.split(" ", 1)) for line in lines if re.match(r"-?\d", line))
    families = PlainNetwork(linked).families
    thetas = [theta for table in families.values() for theta in table.values()]
    assert sorted(map(float, weights.values())) == pytest.approx(
        sorted(math.log(t) for t in thetas if t)
    )
    assert sum(line.endswith(").") for line in lines) == thetas.count(0)
    assert math.exp(float(weights["!r(a, b)"])) == pytest.approx(linked.probability("r(A, B) = F"))
    assert "r_x(of_a, of_b, values_r_x!)" in lines


def test_the_pictures_show_each_term_and_edge(linked, tmp_path):
    linked.export(tmp_path / "n.dot")
    (graph,) = pydot.graph_from_dot_file(tmp_path / "n.dot")
    edges = [(e.get_source()[1:-1], e.get_destination()[1:-1]) for e in graph.get_edges()]
    assert edges == linked.edges
    linked.export(tmp_path / "n.svg")
    root = ElementTree.parse(tmp_path / "n.svg").getroot()
    nodes = root.findall(f"{SVG}g/{SVG}g")
    assert {node[0].text.split(": ")[0] for node in nodes} == set(linked.terms)
    assert len(root.findall(f"{SVG}g/{SVG}path")) == sum(p != "r(A, B)" for p, _ in linked.edges)
    boxes = [[float(node[1].get(k)) for k in ("x", "y", "width", "height")] for node in nodes]
    for (x, y, w, h), (u, v, a, b) in combinations(boxes, 2):
        assert x + w <= u or u + a <= x or y + h <= v or v + b <= y


def test_awkward_names_stay_text(tmp_path):
    odd = '<b> "x" \\ & é'
    rows = {odd: ["a b", "a-b", "-1", "1", "table", "{;}"] * 20, "same": ["é"] * 120}
    network = relift.World(database_of({"my rows": rows}, {"my rows": ([], {})})).fit(
        {f"`{odd}`(R)": ["same(R)"]}
    )
    for suffix in ("svg", "dot", "bif"):
        network.export(tmp_path / f"n.{suffix}")
    texts = [text.text for text in ElementTree.parse(tmp_path / "n.svg").iter(f"{SVG}text")]
    assert f"{odd}(R)" in texts
    assert len(pydot.graph_from_dot_file(tmp_path / "n.dot")[0].get_edges()) == 1
    peer = gum.loadBN(str(tmp_path / "n.bif"))
    assert sorted(peer.variable(name).domainSize() for name in peer.names()) == [2, 6]
    with pytest.raises(relift.ReliftError, match="exists"):
        network.export(tmp_path / "n.svg")
    with pytest.raises(relift.ReliftError, match="must end in"):
        network.export(tmp_path / "n.png")
