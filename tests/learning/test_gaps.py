"""Times and amounts keep their distance from one another, however they are stored and linked."""

import numpy as np
import pandas as pd
import pytest
from support.schemas import keyed, link

import relift

SCHEMA = {
    "tables": {
        "people": keyed("id"),
        "stays": keyed("stay", link("id", "people")),
        "labs": keyed("lab", link("id", "people"), link("stay", "stays")),
    }
}


def hospital(written, linked):
    rng = np.random.default_rng(0)
    owner, admitted = rng.integers(200, size=600), rng.integers(15_000, 19_000, 600)
    stays = {"stay": range(600), "id": owner, "admitted": written(admitted)}
    stays["left"] = written(admitted + rng.integers(1, 10, 600))
    stay = rng.integers(600, size=1500)
    labs = {"lab": range(1500), "id": owner[stay], "stay": pd.array(stay)}
    labs["taken"] = written(admitted[stay] + rng.integers(-2, 12, 1500))
    labs["stay"][rng.random(1500) > linked] = None
    tables = {"people": {"id": range(200)}, "stays": stays, "labs": labs}
    frames = {name: pd.DataFrame(columns) for name, columns in tables.items()}
    return relift.learn(relift.connect(frames, SCHEMA)).sample().to_pandas()


@pytest.mark.parametrize(("start", "day"), [(25_569, 1), (0, 86_400)])
def test_serial_dates_keep_the_length_of_a_stay(start, day):
    stays = hospital(lambda days: start + day * days, 1)["stays"]
    assert ((stays.left - stays.admitted) / day).mean() == pytest.approx(5, abs=0.5)


def test_an_event_stays_near_a_visit_that_only_some_events_have():
    tables = hospital(lambda days: pd.to_datetime(days, unit="D"), 0.5)
    labs = tables["labs"].dropna().merge(tables["stays"])
    assert len(labs) > 600
    assert (labs.taken - labs.admitted).dt.days.between(-2, 11).mean() > 0.95


def test_an_amount_stays_near_its_namesake_in_a_parent():
    rng = np.random.default_rng(0)
    price, item = np.round(rng.lognormal(3, 1, 80), 2), rng.integers(80, size=2000)
    paid = np.where(rng.random(2000) < 0.7, price[item], np.round(0.9 * price[item], 2))
    frames = {
        "items": pd.DataFrame({"id": range(80), "price": price}),
        "lines": pd.DataFrame({"line": range(2000), "id": item, "Price": paid}),
    }
    schema = {"tables": {"items": keyed("id"), "lines": keyed("line", link("id", "items"))}}
    tables = relift.learn(relift.connect(frames, schema)).sample().to_pandas()
    lines = tables["lines"].merge(tables["items"])
    assert (lines.Price == lines.price).mean() == pytest.approx(0.7, abs=0.08)
