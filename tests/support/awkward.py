"""A small database with every awkward thing in it, and random expressions over it."""

import datetime
import random
from decimal import Decimal

from relift.counting.expressions import (
    Bin,
    Cell,
    Children,
    Constant,
    Lookup,
    Parent,
    Quantity,
    Recode,
    Siblings,
    apply,
    cells,
)
from relift.database.schema import Column, Link, Schema, Table
from relift.encoding.notation import Notation

PEOPLE, VISITS, ITEMS, PLACES, NOTHING = 'Mixed "Case"', "order", "it's a `%s` b", "places", "none"
WORDS = (
    *("a", "A", "a ", " a", "", "b", "B", "é", "e", "ß", "ss", "Z", "😀", "～"),
    *("it's", "back\\slash", "100%", "%s", "${x}", "{y}", "a\nb", "a\n", "?", ":z", "NULL"),
)
WRITTEN = (
    *("1", "-2.50", "1e3", " 7 ", ".5", "007", "1x", "x", "", "1.2.3"),
    *("2020-02-29", "2021-02-29", "1969-12-31 23:59:59", "2001-09-09T01:46:40.25", "2020-13-01"),
)
CLOCKS = ("00:00", "07:30:15", "23:59:59.5", "25:61", "noon")

NOTED = {  # a notation's kind and format, with cells and what they mean
    ("number", "$1,234.5"): {"$1,000.25": 1000.25, "($3)": -3, "1,0": None},
    ("number", "1.234,5"): {"1.000,5": 1000.5, "-7": -7, "1,2,3": None},
    ("date", "%d/%m/%y"): {"1/2/69": "1969-02-01", "31/12/68": "2068-12-31", "31/04/20": None},
    ("date", "%d-%b-%Y"): {"29-FEB-2000": "2000-02-29", "29-Feb-1900": None, "1-Foo-2000": None},
    ("date", "%Y%m%d"): {"19991101": "1999-11-01", "19991301": None},
    ("timestamp", "%B %d, %Y %I:%M %p"): {
        "March 8, 2020 12:05 AM": "2020-03-08 00:05",
        "March 8, 2020 2:30 am": "2020-03-08 02:30",  # an hour that New York skipped
        "May 1, 1960 12:00 PM": "1960-05-01 12:00",
    },
    ("timestamp", "%Y-%m-%dT%H:%M:%S%z"): {
        "2020-01-01T00:00:00+05:30": "2019-12-31 18:30",
        "2020-01-01T00:00:00-08": "2020-01-01 08:00",
        "2020-01-01T00:00:00Z": "2020-01-01 00:00",
    },
}

OWNER = Link(VISITS, ("select",), PEOPLE, ("id",))
BOSS = Link(PEOPLE, ("boss",), PEOPLE, ("id",))
HOME = Link(PEOPLE, ("home",), PLACES, ("code",))
VISIT = Link(ITEMS, ("person", "n"), VISITS, ("select", "n"))
SHOP = Link(ITEMS, ("shop",), PLACES, ("code",))
BUYER = Link(ITEMS, ("buyer",), PEOPLE, ("id",))  # text at one end, integers at the other
NOBODY = Link(NOTHING, ("person",), PEOPLE, ("id",))

VALUES = {
    "a number": "integer",
    "Word": "text",
    "real": "float",
    "price": "decimal",
    "true": "boolean",
    "day": "date",
    "at": "timestamp",
    "written": "text",
    "clock": "text",
}


def _table(name, keys, primary_key, links):
    columns = tuple(Column(*column) for column in (keys | VALUES).items())
    return Table(name, columns, primary_key, links)


SCHEMA = Schema(
    (
        _table(PLACES, {"code": "text"}, ("code",), ()),
        _table(PEOPLE, {"id": "integer", "boss": "integer", "home": "text"}, ("id",), (BOSS, HOME)),
        _table(VISITS, {"select": "integer", "n": "integer"}, ("select", "n"), (OWNER,)),
        _table(
            ITEMS,
            {"id": "integer", "person": "integer", "n": "integer", "shop": "text", "buyer": "text"},
            ("id",),
            (VISIT, SHOP, BUYER),
        ),
        Table("noted", (Column("cell", "text"),), ("cell",)),
        _table(NOTHING, {"id": "integer", "person": "integer"}, ("id",), (NOBODY,)),
    )
)


def _rows():
    rng = random.Random(0)

    def pick(choices):
        return None if rng.random() < 0.15 else rng.choice(choices)

    def row(**keys):
        day = datetime.datetime(1969, 12, 28) + datetime.timedelta(rng.randrange(8))
        return keys | {
            "a number": pick([*range(-3, 9), 127, 2**31 - 1]),
            "Word": pick(WORDS),
            "real": pick([-2.5, -0.5, 0.0, 0.5, 1.5, 2.0, 3.25, 1000.0]),
            "price": pick([Decimal("-1.25"), Decimal("0.10"), Decimal("2.00"), Decimal("19.99")]),
            "true": pick([True, False]),
            "day": pick([day.date()]),
            "at": pick([day, day.replace(hour=13, second=30)]),
            "written": pick(WRITTEN),
            "clock": pick(CLOCKS),
        }

    ids, codes = [*range(-2, 27), 2**40], ["a", "A", "a ", "é", "e", "b"]
    homes, anyone = [*codes, "B"], [*ids, 99]
    visits = [(person, n) for person in anyone for n in range(rng.randrange(4))]
    return {
        PLACES: [row(code=code) for code in codes],
        PEOPLE: [row(id=i, boss=pick(anyone), home=pick(homes)) for i in ids],
        VISITS: [row(select=person, n=n) for person, n in rng.sample(visits, len(visits))],
        ITEMS: [
            row(
                id=i,
                person=pick(anyone),
                n=pick(range(3)),
                shop=pick(homes),
                buyer=pick([*map(str, anyone), "01", "x"]),
            )
            for i in range(120)
        ],
        "noted": [{"cell": cell} for meanings in NOTED.values() for cell in meanings],
        NOTHING: [],
    }


TABLES = _rows()


class Expressions:
    """Draws well-typed expressions. Their doubles stay exact, whatever the order of a sum."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def of(self, kind, table, depth):
        """An `integer`, `float`, `text` or `boolean` expression."""
        if depth == 0:
            name = {"integer": "a number", "float": "real", "text": "Word", "boolean": "true"}[kind]
            return Cell(name)

        def inner(kind=kind, table=table):
            return self.of(kind, table, self.rng.randrange(depth // 2, depth))

        choices = self._of_any_kind(kind, table, inner) + getattr(self, f"_{kind}")(table, inner)
        return self.rng.choice(choices)()

    def code(self, table, size, depth=2):
        value = apply("%", apply("abs", self.of("integer", table, depth)), size)
        return apply("coalesce", value, 0)

    def _of_any_kind(self, kind, table, inner):
        pick = self.rng.choice
        constant = {"integer": -2, "float": 0.5, "text": "é", "boolean": None}[kind]
        choices = [
            lambda: apply("if", inner("boolean"), inner(), pick([inner(), constant, None])),
            lambda: apply("coalesce", inner(), pick([inner(), constant])),
            lambda: self._siblings("previous", table, inner(), inner),
        ]
        if kind != "boolean":
            choices.append(lambda: apply(pick(["least", "greatest"]), inner(), inner(), constant))
            choices.append(lambda: apply(pick(["least", "greatest"]), inner(), inner()))
        for link in SCHEMA.table(table).links:
            choices.append(lambda link=link: Parent(link, inner(table=link.parent)))
        how = pick(["min", "max", *(["sum"] if kind in ("integer", "float") else [])])
        for link in SCHEMA.links_to(table):
            choices.append(lambda link=link: Children(link, how, inner(table=link.child)))
        return choices

    def _siblings(self, function, table, value, inner):
        described = SCHEMA.table(table)
        groups = [(), (inner("boolean"),), *(cells(link.columns) for link in described.links)]
        first = self.rng.choice([(), cells(("Word",)), cells(("at", "price")), (inner("integer"),)])
        order = (*first, *cells(described.primary_key))
        return Siblings(function, self.rng.choice(groups), order, value)

    def _integer(self, table, inner):
        pick, sample = self.rng.choice, self.rng.sample
        window = pick(["position", "earlier", "count", "sum"])
        return [
            lambda: apply(pick(["+", "-"]), inner(), inner(), 100),
            lambda: apply("*", apply("%", inner(), 2**31), Cell("a number")),
            lambda: apply("%", inner(), pick([3, -4, inner()])),
            lambda: apply(pick(["abs", "floor"]), inner()),
            lambda: apply("integer", pick([inner("float"), inner("boolean"), Cell("price")])),
            lambda: apply("length", inner("text")),
            lambda: Bin(
                inner("float"), tuple(sorted(sample([-1, 0, 0.1, 0.5, 2, 1e3], pick([0, 4]))))
            ),
            lambda: Lookup(inner("text"), tuple(sample(WORDS, pick([0, 1, 4, 12])))),
            lambda: Recode(apply("%", apply("abs", inner()), 5), (7, 7, 0, 300, -1)),
            lambda: self._siblings(window, table, apply("%", inner(), 1000), inner),
            *(
                lambda link=link: Children(link, "count", pick([Constant(1), Cell("Word")]))
                for link in SCHEMA.links_to(table)
            ),
        ]

    def _float(self, table, inner):
        pick = self.rng.choice
        read = [
            *(("written", kind) for kind in ("number", "date", "timestamp")),
            *((name, kind) for name in ("day", "at") for kind in ("date", "timestamp")),
            ("clock", "time"),
            ("real", "number"),
        ]
        column, kind = pick(read)
        return [
            lambda: apply(pick(["+", "-"]), inner(), inner()),
            lambda: apply("*", inner(), pick([-1.5, 2])),
            lambda: apply("/", apply("%", inner("integer"), 100), pick([0, 4, -0.5])),
            lambda: apply("%", inner(), pick([2, -0.5])),
            lambda: apply(pick(["floor", "abs"]), inner()),
            lambda: Quantity(Cell(column), Notation(kind)),
        ]

    def _text(self, table, inner):
        printed = [*cells(("price", "day", "at", "real")), inner("integer"), inner("boolean")]
        return [lambda: apply("text", self.rng.choice(printed))] * 2

    def _boolean(self, table, inner):
        pick = self.rng.choice
        kind, comparison = (
            pick(["integer", "float", "text"]),
            pick(["=", "!=", "<", "<=", ">", ">="]),
        )
        patterns = ["^[a-z]+$", "A", "^.$", "[0-9]{2}", "\\\\", "^(a|b) ?$"]
        return [
            lambda: apply(comparison, inner(kind), inner(kind)),
            lambda: apply(comparison, inner("text"), pick(WORDS)),
            lambda: apply(comparison, Cell("price"), pick([2, 0.5])),
            lambda: apply(pick(["and", "or"]), inner(), inner(), inner()),
            lambda: apply("not", inner()),
            lambda: apply("is_null", inner(kind)),
            lambda: apply("matches", inner("text"), pick(patterns)),
        ]
