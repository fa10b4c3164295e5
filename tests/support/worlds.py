"""Small random databases, and the tutorial's definitions worked out one grounding at a time.

A term is a tuple: table, column ("" for a relationship), and a string with a letter for each
argument. A, E and G range over `a`; B and C range over `b`.
"""

import itertools
import math
import random
from collections import Counter

import pyarrow as pa

import relift

CLASS_OF = {"A": "a", "E": "a", "G": "a", "B": "b", "C": "b"}
SIGNATURES = {"s": "a", "r": "ab", "f": "aa", "t": "aba", "k": "ab"}


def written(term):
    table, column, arguments = term
    return f"{table}{'.' * bool(column)}{column}({', '.join(arguments)})"


def parsed(text):
    name, arguments = text.rstrip(")").split("(")
    table, _, column = name.partition(".")
    return table, column, arguments.replace(", ", "")


def schema_of(tables, keys):
    """`keys` gives a table's primary key, and for each foreign key column its parent table."""
    schema = {
        name: {
            "primary_key": keys[name][0],
            "foreign_keys": [
                {"columns": [column], "references": parent, "referenced_columns": keys[parent][0]}
                for column, parent in keys[name][1].items()
            ],
        }
        for name in tables
    }
    return {"tables": schema}


def database_of(tables, keys):
    frames = {name: pa.table(rows) for name, rows in tables.items()}
    return relift.connect(frames, schema_of(tables, keys))


class RandomWorld:
    """Two classes, with a random choice of: a foreign key, a self-reference, a subclass, binary,
    self- and ternary relationships, and a keyless table that repeats pairs. Some keys are broken.
    """

    def __init__(self, seed, tables=None):
        self.rng = rng = random.Random(seed)
        self.ids = {"a": range(1, rng.randint(3, 5)), "b": range(11, rng.randint(13, 15))}
        self.rows = {
            "a": [
                {"id": i, "x": self._cell(), "y": self._cell(), "boss": self._reference()}
                for i in self.ids["a"]
            ],
            "b": [{"id": i, "x": self._cell(), "a_id": self._reference()} for i in self.ids["b"]],
        }
        self.keys = {"a": (["id"], {"boss": "a"}), "b": (["id"], {"a_id": "a"})}
        self.functors = [("a", "x", "a"), ("a", "y", "a"), ("b", "x", "b")]
        self.functors += [("a", "boss", "aa"), ("b", "a_id", "ba")]
        for name in tables or rng.sample(sorted(SIGNATURES), rng.randint(2, 5)):
            classes = SIGNATURES[name]
            columns = [f"k{i}" for i in range(len(classes))]
            tuples = list(itertools.product(*(self.ids[c] for c in classes)))
            chosen = rng.sample(tuples, rng.randint(1, len(tuples) - 1))
            chosen += [(99, *chosen[0][1:]), *(chosen[:2] if name == "k" else [])]
            self.rows[name] = [
                dict(zip(columns, key, strict=True)) | {"x": self._cell()} for key in chosen
            ]
            self.keys[name] = (columns * (name != "k"), dict(zip(columns, classes, strict=True)))
            self.functors += [(name, "", classes), *[(name, "x", classes)] * (name != "k")]

    @property
    def schema(self):
        return schema_of(self.rows, self.keys)

    def _cell(self):
        return self.rng.choice(["p", "p", "q", "q", None])

    def _reference(self):
        return self.rng.choice([*self.ids["a"], *self.ids["a"], None, 99])

    def database(self):
        tables = {
            name: {
                column: pa.array(
                    [row[column] for row in rows], "string" if column in "xy" else "int64"
                )
                for column in rows[0]
            }
            for name, rows in self.rows.items()
        }
        return database_of(tables, self.keys)

    def terms(self, count, letters="AEBC"):
        terms = []
        for table, column, classes in self.rng.choices(self.functors, k=count):
            choices = ([v for v in letters if CLASS_OF[v] == c] for c in classes)
            terms.append((table, column, "".join(map(self.rng.choice, choices))))
        return list(dict.fromkeys(terms))

    def value(self, term, grounding):
        table, column, arguments = term
        individuals = [grounding[variable] for variable in arguments]
        if table in self.ids:
            row = next(row for row in self.rows[table] if row["id"] == individuals[0])
            return row[column] if len(individuals) == 1 else "FT"[row[column] == individuals[1]]
        for row in self.rows[table]:
            if all(row[f"k{i}"] == individual for i, individual in enumerate(individuals)):
                return row[column] if column else "T"
        return "na" if column else "F"

    def groundings(self, terms, fixed=None):
        fixed = fixed or {}
        free = sorted({v for term in terms for v in term[2]} - set(fixed))
        for individuals in itertools.product(*(self.ids[CLASS_OF[v]] for v in free)):
            yield fixed | dict(zip(free, individuals, strict=True))

    def count(self, terms):
        return Counter(tuple(self.value(t, g) for t in terms) for g in self.groundings(terms))


class PlainNetwork:
    """A network's printed tables, as dictionaries."""

    def __init__(self, network):
        self.families = {}
        for term in network.terms:
            table = network.table(term)
            *columns, probabilities = (column.to_pylist() for column in table.columns)
            states = (
                tuple(None if v == "(empty)" else v for v in row)
                for row in zip(*columns, strict=True)
            )
            terms = tuple(map(parsed, table.column_names[:-1]))
            self.families[terms] = dict(zip(states, probabilities, strict=True))
        self.terms = [family[-1] for family in self.families]
        self.values = {f[-1]: list({s[-1]: 0 for s in table}) for f, table in self.families.items()}

    def joint(self, values):
        return math.prod(
            table[tuple(values[term] for term in family)] for family, table in self.families.items()
        )

    def probability(self, holds):
        assignments = itertools.product(*(self.values[term] for term in self.terms))
        worlds = (dict(zip(self.terms, values, strict=True)) for values in assignments)
        return sum(self.joint(world) for world in worlds if holds(world))


def as_counter(table):
    *columns, counts = (column.to_pylist() for column in table.columns)
    rows = list(zip(*columns, strict=True))
    assert len(set(rows)) == len(rows)
    return dict(zip(rows, map(int, counts), strict=True))
