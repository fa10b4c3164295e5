import pytest

from relift import ReliftError
from relift.counting.row_formulas import RowColumn, row_formula
from relift.counting.vocabulary import Vocabulary
from relift.database.schema import Column, Link, Schema, Table
from relift.logic.binding import Scope
from relift.logic.formulas import Argument, Comparison, Formula, Some, Term, Value
from relift.logic.parser import parse_formula, parse_term


def table(name, columns, key, **parents):
    links = tuple(Link(name, (column,), parent, ("id",)) for column, parent in parents.items())
    return Table(name, tuple(Column(c, "untyped") for c in columns.split()), key, links)


SCHEMA = Schema(
    (
        table("patients", "id age name", ("id",)),
        table("drugs", "id cost name", ("id",)),
        table("labs", "who sugar", ("who",), who="patients"),
        table("visits", "id who start end", ("id",), who="patients"),
        table("treats", "who what dose", ("who", "what"), who="patients", what="drugs"),
    )
)


def bind(text):
    return Scope(Vocabulary(SCHEMA).functors).conjunctions(parse_formula(text))[0]


def test_every_form_is_read():
    age, p = Term("", "age"), (Argument("P"),)
    assert parse_formula(
        """age >= -6.5e1, some(labs(P), `a ``b`.c(P) <> 'it''s'), age in (na, empty, x, "")"""
    ) == Formula(
        (
            Comparison(age, ">=", Value("number", "-6.5e1")),
            Some(
                Formula(
                    (
                        Comparison(Term("", "labs", p), "=", Value("T", "T")),
                        Comparison(Term("a `b", "c", p), "!=", Value("text", "it's")),
                    )
                )
            ),
            Comparison(
                age,
                "in",
                (
                    Value("na", "na"),
                    Value("empty", "empty"),
                    Value("text", "x"),
                    Value("empty", "empty"),
                ),
            ),
        )
    )
    assert [a.key for a in parse_term("r(007, ('a', 2), X)").arguments] == [
        ("007",),
        ("a", "2"),
        (),
    ]


def test_a_schema_gives_each_table_its_reading():
    kinds = {f"{f}{f.classes}": f.kind for f in Vocabulary(SCHEMA).functors}
    assert kinds["labs('patients',)"] == kinds["treats('patients', 'drugs')"] == "relationship"
    assert kinds["labs.sugar('patients',)"] == "link attribute"
    assert kinds["visits.who('visits', 'patients')"] == "foreign key"
    assert "treats('treats',)" not in kinds


def test_a_variable_that_has_a_class_settles_an_ambiguous_name():
    assert str(bind("treats(P, D), name(D) = x").conditions[1].left) == "drugs.name(D)"


@pytest.mark.parametrize(
    ("text", "message", "at"),
    [
        ("age(P) >= ", "expected a name or a number", 10),
        ("age(P) = 'old", "never closed", 9),
        ("age(P) ~ 3", "expected one of", 7),
        ("age(p) = 3", "Capitalise", 4),
        ("labs(P), agee(P) = 3", "Did you mean 'age'", 9),
        ("patient.age(P) = 3", "Did you mean 'patients'", 0),
        ("drugs.cots(D) = 3", "Did you mean 'cost'", 0),
        ("name(X) = 3", "patients.name or drugs.name", 0),
        ("treats(P) = T", r"treats\(patients, drugs\)", 0),
        ("age(P) = 3, treats(D, P)", "P ranges over 'patients'", 22),
        ("treats(P, D) = 3", "T or F", 15),
        ("age(P) < na", "no order", 9),
        ("some(labs(P))", "cohorts", 0),
    ],
)
def test_an_error_points_at_its_place(text, message, at):
    with pytest.raises(ReliftError, match=message) as error:
        bind(text)
    assert str(error.value).splitlines()[1:] == [f"  {text}", f"  {' ' * at}^"]


def test_a_row_formula_reaches_parents_and_their_one_to_one_children():
    up, down = SCHEMA.table("visits").links[0], SCHEMA.table("labs").links[0]
    sugar, order = row_formula(SCHEMA, "visits", "sugar in (1, 2), start <= end")
    assert sugar.left == RowColumn("labs", "sugar", (("parent", up), ("child", down)))
    assert [value.plain for value in sugar.right] == [1, 2]
    assert order.right == RowColumn("visits", "end")
    with pytest.raises(ReliftError, match="no attribute of 'patients'"):
        row_formula(SCHEMA, "patients", "dose = 1")


def test_a_list_is_no_formula():
    with pytest.raises(ReliftError, match="one text, not as list"):
        parse_formula(["age(P) > 1", "treats(P, D)"])
