import datetime
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from support.schemas import key_faults, keyed, link, random_database, rows_of

import relift
from relift.sampling import population
from relift.sampling.synthetic import Synthetic

pytestmark = pytest.mark.filterwarnings("ignore::relift.ReliftWarning")


def learned(tables, **keys):
    frames = {name: pa.table(columns) for name, columns in tables.items()}
    return relift.learn(relift.connect(frames, {"tables": keys})), {"tables": keys}


@pytest.mark.parametrize("seed", range(25))
def test_keys_hold_on_any_schema_at_any_scale(seed, monkeypatch, tmp_path):
    tables, schema = random_database(seed)
    relift.learn(relift.connect(tables, schema)).save(tmp_path / "model")
    monkeypatch.setattr(population, "CHUNK_ROWS", 64)
    for scale in (0.1, 1, 2.5):
        sample = relift.load(tmp_path / "model").sample(scale, seed)
        assert key_faults(rows_of(sample), schema) == []
        for name, rows in tables.items():
            assert sample[name].schema == rows.schema
            if schema["tables"][name]["public"]:
                assert sample[name] == rows
            elif scale >= 1 and len(rows) >= 100:
                assert len(sample[name]) == pytest.approx(scale * len(rows), rel=0.3)


def test_a_dense_self_relationship_has_no_repeat_and_no_self_link():
    rng = np.random.default_rng(0)
    pairs = [(a, b) for a in range(30) for b in range(30) if a != b and rng.random() < 0.6]
    model, schema = learned(
        {
            "people": {"id": range(30)},
            "knows": dict(zip("ab", zip(*pairs, strict=True), strict=True)),
        },
        people=keyed("id"),
        knows=keyed("a b", link("a", "people", "id"), link("b", "people", "id")),
    )
    rows = rows_of(model.sample())
    assert key_faults(rows, schema) == []
    assert all(row["a"] != row["b"] for row in rows["knows"])
    assert len(rows["knows"]) == pytest.approx(len(pairs), rel=0.03)


@pytest.mark.parametrize("scale", [0.2, 1, 5])
def test_a_tree_stays_a_tree(scale):
    bosses = [None, *((index - 1) // 3 for index in range(1, 121))]
    model, _ = learned(
        {"staff": {"id": range(121), "boss": bosses}},
        staff=keyed("id", link("boss", "staff", "id")),
    )
    boss = {row["id"]: row["boss"] for row in model.sample(scale)["staff"].to_pylist()}
    for person in boss:
        chain = [person]
        while chain[-1] is not None:
            chain.append(boss[chain[-1]])
            assert len(chain) <= len(boss) + 1
    assert list(boss.values()).count(None) <= max(1, 2 * scale)


def test_a_cycle_of_keys_is_closed():
    model, schema = learned(
        {
            "shop": {"shop": range(10), "manager": range(0, 50, 5)},
            "staff": {"id": range(50), "shop": [index // 5 for index in range(50)]},
        },
        shop=keyed("shop", link("manager", "staff", "id")),
        staff=keyed("id", link("shop", "shop")),
    )
    rows = rows_of(model.sample(2))
    assert key_faults(rows, schema) == []
    works_in = {row["id"]: row["shop"] for row in rows["staff"]}
    assert [works_in[row["manager"]] for row in rows["shop"]] == [
        row["shop"] for row in rows["shop"]
    ]


@pytest.fixture(scope="module")
def diamond():
    rng = np.random.default_rng(1)
    home = rng.integers(100, size=250)
    car_home = rng.integers(100, size=200)
    trips = [
        (person, rng.choice(cars) if len(cars) and rng.random() < 0.8 else None, home[person])
        for person in rng.integers(250, size=900)
        for cars in [np.flatnonzero(car_home == home[person])]
    ]
    return learned(
        {
            "homes": {"home": range(100)},
            "people": {"person": range(250), "home": home},
            "cars": {"car": range(200), "home": car_home},
            "trips": dict(zip(("person", "car", "home"), zip(*trips, strict=True), strict=True)),
        },
        homes=keyed("home"),
        people=keyed("person", link("home", "homes")),
        cars=keyed("car", link("home", "homes")),
        trips=keyed("", link("home", "homes"), link("person", "people"), link("car", "cars")),
    )


def test_all_paths_of_a_diamond_reach_one_row(diamond):
    rows = rows_of(diamond[0].sample())
    lives = {row["person"]: row["home"] for row in rows["people"]}
    parked = {row["car"]: row["home"] for row in rows["cars"]}
    driven = [trip for trip in rows["trips"] if trip["car"] is not None]
    assert len(driven) > 500
    assert all(trip["home"] == lives[trip["person"]] for trip in rows["trips"])
    assert all(trip["home"] == parked[trip["car"]] for trip in driven)


def test_partitions_make_one_database(diamond):
    model, schema = diamond
    rows = {name: [] for name in schema["tables"]}
    for index in range(3):
        part = Synthetic(model._learned.generative, {}, 3, 0, None, (index, 3))
        for name, chunk in part.chunks(spelled=False):
            rows[name] += chunk.to_pylist()
    assert key_faults(rows, schema) == []
    assert len(rows["homes"]) == 300


def test_a_date_in_a_key_is_drawn_and_never_repeats():
    days = [datetime.date(2024, 3, 1) + datetime.timedelta(n) for n in range(12)]
    rng = np.random.default_rng(2)
    stays = [(person, day) for person in range(60) for day in days if rng.random() < 0.5]
    model, schema = learned(
        {
            "people": {"id": range(60)},
            "stays": dict(zip(("id", "day"), zip(*stays, strict=True), strict=True)),
        },
        people=keyed("id"),
        stays=keyed("id day", link("id", "people")),
    )
    rows = rows_of(model.sample())
    assert key_faults(rows, schema) == []
    assert {row["day"] for row in rows["stays"]} <= set(days)
    assert len(rows["stays"]) == pytest.approx(len(stays), rel=0.03)


def test_line_numbers_count_within_their_parent_in_their_spelling():
    lines = [(order, f"{n:02}") for order in range(80) for n in range(1, 2 + order % 4)]
    model, _ = learned(
        {
            "orders": {"id": range(80)},
            "lines": dict(zip(("id", "line"), zip(*lines, strict=True), strict=True)),
        },
        orders=keyed("id"),
        lines=keyed("", link("id", "orders")) | {"primary_key": ["id", "line"]},
    )
    seen = Counter()
    for row in model.sample()["lines"].to_pylist():
        seen[row["id"]] += 1
        assert row["line"] == f"{seen[row['id']]:02}"
    assert Counter(seen.values()) == {1: 20, 2: 20, 3: 20, 4: 20}


def test_two_public_parents_agree_on_the_column_that_they_share():
    model, schema = learned(
        {
            "towns": {"land": list("aabbb"), "town": [1, 2, 1, 3, 4]},
            "banks": {"land": list("bab"), "bank": [7, 8, 9]},
            "people": {
                "land": list("aabb") * 20,
                "town": [1, 2, 3, 4] * 20,
                "bank": [8, 8, 7, 9] * 20,
            },
        },
        towns=keyed("land town", public=True),
        banks=keyed("land bank", public=True),
        people=keyed("", link("land town", "towns"), link("land bank", "banks")),
    )
    rows = rows_of(model.sample(2))
    assert key_faults(rows, schema) == []
    assert len(rows["people"]) == 160


def test_a_rare_one_to_one_table_keeps_its_size_and_never_vanishes():
    model, _ = learned(
        {"places": {"place": range(600)}, "shops": {"shop": [1, 2], "place": [7, 8]}},
        places=keyed("place"),
        shops=keyed("shop", link("place", "places")),
    )
    sizes = {
        scale: {len(model.sample(scale, seed)["shops"]) for seed in range(4)}
        for scale in (0.01, 1, 3)
    }
    assert sizes == {0.01: {1}, 1: {2}, 3: {6}}
