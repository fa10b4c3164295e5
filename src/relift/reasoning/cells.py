"""Comparisons with the cells of a database. A column's encoder says only how to read it."""

from collections.abc import Callable

from relift.counting.coding import as_text, quantity
from relift.counting.expressions import Cell, Expression, Operator, Quantity, apply
from relift.counting.patterns import PatternCounter
from relift.encoding.encoders import Bins, Categories, Encoder
from relift.encoding.literals import EXAMPLES, quantity_of
from relift.encoding.notation import Notation
from relift.logic.binding import Condition
from relift.logic.formulas import Value
from relift.logic.nodes import Node
from relift.reasoning.values import warn_if_absent

TRUTHS = {"true": "^(T|t|TRUE|True|true)$", "false": "^(F|f|FALSE|False|false)$"}
EXACT_DIGITS = 15  # a double tells no longer integers apart


def cell_test(
    counter: PatternCounter, node: Node, encoder: Encoder, operator: Operator, value: Value
) -> Expression:
    column = counter.vocabulary.column(node.functor)
    if value.kind == "na":
        return apply("=", 0, 1)
    if value.kind == "empty":
        return apply("is_null", Cell(column.name))
    if operator == "=" and value.text.isdecimal() and len(value.text) > EXACT_DIGITS:
        return apply("=", as_text(column), value.text)
    if isinstance(encoder, Bins):
        number = quantity_of(value.text if value.plain is None else value.plain, encoder.notation)
        if number is None:
            raise value.place.error(
                f"{value} cannot be compared with {node}: it is not"
                f" {EXAMPLES[encoder.notation.kind]}."
            )
        return apply(operator, quantity(column, encoder), number)
    warn_if_absent(node, encoder, operator, value)
    if value.kind == "number":
        if operator != "=" and not _has_numbers(counter, node):
            raise value.place.error(f"{node} holds no numbers. To compare text, write '{value}'.")
        return apply(operator, _number(node), value.plain)
    truth = {"T": "true", "F": "false"}.get(value.text, value.text.lower())
    listed = isinstance(encoder, Categories) and value.text in encoder.values
    if operator == "=" and truth in TRUTHS and not listed:
        return apply("matches", as_text(column), TRUTHS[truth])
    return apply(operator, as_text(column), value.text)


def comparable(
    counter: PatternCounter, encoder_of: Callable[[Node], Encoder], condition: Condition
) -> list[Expression]:
    """Two attributes in one unit: numbers, seconds, or else text."""
    measures: set[str] = set()
    expressions: list[Expression] = []
    for node in condition.nodes:
        column, encoder = counter.vocabulary.column(node.functor), encoder_of(node)
        if isinstance(encoder, Bins):
            kind, value = encoder.notation.kind, quantity(column, encoder)
            measures.add("timestamp" if kind == "date" else kind)
            expressions.append(apply("*", value, 86_400) if kind == "date" else value)
        elif _has_numbers(counter, node, only=True):
            measures.add("number")
            expressions.append(_number(node))
        else:
            measures.add("text")
    if len(measures) > 1 and condition.operator not in ("=", "!="):
        left, right = condition.nodes
        raise condition.place.error(f"{left} and {right} are not of one kind, so have no order.")
    if len(measures) > 1 or "text" in measures:
        return [as_text(counter.vocabulary.column(node.functor)) for node in condition.nodes]
    return expressions


def _number(node: Node) -> Expression:
    return Quantity(apply("text", Cell(node.functor.column)), Notation())


def _has_numbers(counter: PatternCounter, node: Node, *, only: bool = False) -> bool:
    """Whether some cell is a number, or with `only` whether all are. Empty cells do not count."""
    empty = apply("is_null", Cell(node.functor.column))
    kind = apply("if", empty, 0, apply("if", apply("is_null", _number(node)), 1, 2))
    kinds = set(counter.values(node.functor.table, kind).to_pylist())
    return 1 not in kinds or (2 in kinds and not only)
