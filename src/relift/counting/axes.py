"""The axes by which a term can be counted: its raw values, its codes, or whom it is about."""

import numpy as np
import pyarrow as pa

from relift.counting.coding import as_text, code
from relift.counting.expressions import Cell, Children, Constant, Expression, Recode, apply
from relift.counting.patterns import ROW_NUMBER, Axis, Owner, PatternCounter
from relift.counting.vocabulary import Vocabulary
from relift.encoding.encoders import Encoder
from relift.errors import ReliftError
from relift.logic.nodes import FALSE, TRUE, Node, Variable
from relift.tables.arrays import Ints


def owner_of(attribute: Node) -> Owner:
    return attribute.link or attribute.arguments[0]


def raw_axis(counter: PatternCounter, node: Node, expression: Expression | None = None) -> Axis:
    """An attribute's own values as text, or those of an expression of its row."""
    expression = expression or as_text(counter.vocabulary.column(node.functor))
    values = _in_natural_order(counter.values(node.functor.table, expression))
    return Axis(node, owner_of(node), expression, len(values) + node.has_na, values)


def key_axes(counter: PatternCounter, variable: Variable) -> list[Axis]:
    """Which individual a variable stands for; each axis is named by it and a key column.

    A table without a key has its rows numbered from 1.
    """
    key = counter.vocabulary.key(variable.table)
    if not key and counter.keeps_order:
        rows = counter.rows(variable.table)
        numbers = pa.array(np.arange(1, rows + 1))
        return [Axis((variable, "row"), variable, ROW_NUMBER, rows, numbers)]
    if not key:
        raise ReliftError(
            f"Table '{variable.table}' has no key, so its rows cannot be named in a result."
            " Add a column that numbers them, and declare it as the primary key."
        )
    domains = {name: _in_natural_order(counter.values(variable.table, Cell(name))) for name in key}
    return [Axis((variable, c), variable, Cell(c), len(v), v) for c, v in domains.items()]


def coded_axis(
    vocabulary: Vocabulary,
    node: Node,
    encoder: Encoder | None,
    recoding: Ints | None = None,
    recoded_size: int = 0,
) -> Axis:
    """An attribute's codes, or without an encoder the truth of a class or subclass.

    A subclass is read with its class, so that it needs no transform. `recoding` maps each code to
    another, below `recoded_size`.
    """
    expression: Expression = Constant(TRUE)
    size, otherwise = 2, FALSE
    if encoder is not None:
        expression, size = code(vocabulary.column(node.functor), encoder), encoder.size
        if recoding is not None:
            expression, size = Recode(expression, tuple(recoding.tolist())), recoded_size
        size, otherwise = size + node.has_na, size
    if node.link is None or len(node.arguments) > 1:
        return Axis(node, owner_of(node), expression, size)
    (upward,) = vocabulary.ends(node.functor)
    expression = apply("coalesce", Children(upward, "max", expression), otherwise)
    return Axis(node, node.arguments[0], expression, size)


def _in_natural_order(values: pa.Array) -> pa.Array:
    """Text that is all numbers goes in their order, so that 9 comes before 10."""
    if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
        return values
    try:
        numbers = values.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return values
    return values.take(np.argsort(numbers, kind="stable"))
