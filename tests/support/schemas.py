"""Small databases of awkward shapes, and a plain check of a database's keys."""

import numpy as np
import pyarrow as pa


def link(columns, parent, referenced=None):
    columns = columns.split()
    referenced = referenced.split() if referenced else columns
    return {"columns": columns, "references": parent, "referenced_columns": referenced}


def keyed(key, *links, **more):
    return {"primary_key": key.split(), "foreign_keys": list(links), **more}


def rows_of(database):
    return {name: database[name].to_pylist() for name in database.tables}


def key_faults(tables, schema):
    """Repeated or empty primary keys, and orphans."""
    faults = []
    for name, keys in schema["tables"].items():
        if key := keys["primary_key"]:
            values = [tuple(row[c] for c in key) for row in tables[name]]
            if len(set(values)) < len(values) or any(None in value for value in values):
                faults.append(f"{name}: primary key")
        for foreign in keys["foreign_keys"]:
            parents = tables[foreign["references"]]
            known = {tuple(row[c] for c in foreign["referenced_columns"]) for row in parents}
            used = {tuple(row[c] for c in foreign["columns"]) for row in tables[name]}
            if any(None not in value and value not in known for value in used):
                faults.append(f"{name}: orphans in {foreign['columns']}")
    return faults


def random_database(seed):
    """Up to five tables with links of every kind, whose keys hold."""
    rng = np.random.default_rng(seed)
    tables, schema = {}, {}
    for number in range(rng.integers(1, 6)):
        name, size = (
            f"t{number}",
            int(rng.choice([0, 1, 7, 40, 150], p=[0.04, 0.04, 0.12, 0.4, 0.4])),
        )
        parents = [t for t in tables if schema[t]["primary_key"] and tables[t]]
        shape = rng.choice(["entity", "link", "lines", "keyless"]) if parents else "entity"
        chosen = rng.choice(parents, rng.integers(shape != "entity", 4)) if parents else []
        rows, links = [{} for _ in range(size)], []
        for place, parent in enumerate(map(str, chosen)):
            key = schema[parent]["primary_key"]
            columns = [f"f{place}_{column}" for column in key]
            links.append(link(" ".join(columns), parent, " ".join(key)))
            may_be_empty = shape in ("entity", "keyless") and rng.random() < 0.4
            for row in rows:
                far = tables[parent][int(rng.random() ** 2 * len(tables[parent]))]
                empty = may_be_empty and rng.random() < 0.3
                row |= {c: None if empty else far[k] for c, k in zip(columns, key, strict=True)}
        key = {"entity": ["id"], "keyless": []}.get(shape)
        if shape == "link":
            key = [column for foreign in links for column in foreign["columns"]]
            rows = list({tuple(row[c] for c in key): row for row in rows}.values())
        elif shape == "lines":
            key, seen = [*links[0]["columns"], "line"], []
            for row in rows:
                seen.append([row[c] for c in links[0]["columns"]])
                row["line"] = seen.count(seen[-1])
        own_parent = shape == "entity" and rng.random() < 0.3
        links += [link("boss", name, "id")] * own_parent
        for index, row in enumerate(rows):
            row |= {"id": 1000 + index} if shape == "entity" else {}
            row |= (
                {"boss": 1000 + int(rng.integers(index)) if index else None} if own_parent else {}
            )
            row["colour"] = rng.choice(["red", "green", None])
            row["amount"] = round(float(rng.normal(10 if row["colour"] else 0, 3)), 1)
        tables[name] = rows
        public = not links and number > 0 and rng.random() < 0.4
        schema[name] = keyed(" ".join(key), *links, public=bool(public))
    return {name: _arrow(rows, schema[name]) for name, rows in tables.items()}, {"tables": schema}


def _arrow(rows, keys):
    names = [*keys["primary_key"], *(c for k in keys["foreign_keys"] for c in k["columns"])]
    types = dict.fromkeys(names, pa.int64()) | {"colour": pa.string(), "amount": pa.float64()}
    return pa.Table.from_pylist(rows, pa.schema(types))
