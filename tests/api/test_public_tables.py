import duckdb
import pyarrow as pa
import pytest

import relift

pytestmark = pytest.mark.filterwarnings("ignore::relift.ReliftWarning")


@pytest.fixture
def pharmacy(tmp_path):
    with duckdb.connect(tmp_path / "pharmacy.duckdb") as connection:
        connection.execute(
            """CREATE TABLE drugs (drug INT PRIMARY KEY, form ENUM('pill', 'drops'), note TEXT);
            INSERT INTO drugs SELECT range, ['pill', 'drops'][range % 2 + 1],
                nullif('note ' || range, 'note 3') FROM range(10);
            CREATE TABLE makers (maker INT PRIMARY KEY);
            CREATE TABLE people (person INT PRIMARY KEY, drug INT REFERENCES drugs);
            INSERT INTO people SELECT range, range % 10 FROM range(50)"""
        )
    with relift.connect(tmp_path / "pharmacy.duckdb") as database:
        yield database


def test_a_public_table_of_many_batches_or_none_is_stored_whole(pharmacy, tmp_path, monkeypatch):
    monkeypatch.setattr("relift.model.file.BATCH_ROWS", 3)
    relift.learn(pharmacy, public=["drugs", "makers"]).save(tmp_path / "model.relift")
    sample = relift.load(tmp_path / "model.relift").sample()
    assert sample["drugs"].to_pylist() == pharmacy["drugs"].to_pylist()
    assert (len(sample["drugs"]), len(sample["makers"])) == (10, 0)
    assert set(sample["people"]["drug"].to_pylist()) <= set(range(10))


def test_a_public_table_past_the_limit_is_refused(pharmacy, monkeypatch):
    monkeypatch.setattr("relift.api.learn.MOST_PUBLIC_ROWS", 9)
    with pytest.raises(relift.ReliftError, match="'drugs' has over 9 rows"):
        relift.learn(pharmacy, public=["drugs"])


def test_a_private_model_knows_which_public_free_text_is_empty():
    notes = [f"note {n} on this drug" if n % 4 else None for n in range(400)]
    tables = {
        "drugs": pa.table({"drug": range(400), "note": notes}),
        "people": pa.table({"person": range(800), "drug": [n % 400 for n in range(800)]}),
    }
    link = {"columns": ["drug"], "references": "drugs"}
    schema = {
        "drugs": {"primary_key": ["drug"], "columns": {"note": {"kind": "text"}}},
        "people": {"primary_key": ["person"], "foreign_keys": [link]},
    }
    with relift.connect(tables, {"tables": schema}) as database:
        privacy = relift.Privacy(epsilon=10, protect="people", public=["drugs"])
        model = relift.learn(database, privacy=privacy)
    assert model.probability("note(D) = empty") == pytest.approx(0.25, abs=0.01)
    assert model.sample()["drugs"]["note"].to_pylist() == notes
