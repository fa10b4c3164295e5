"""Which values pass a comparison. The empty cell and `na` are values of their own, in no order."""

import numpy as np

from relift.encoding.comparison import share
from relift.encoding.encoders import Categories, Encoder
from relift.errors import suggestion, warn
from relift.logic.binding import Condition
from relift.logic.formulas import Value
from relift.logic.nodes import Node
from relift.tables.arrays import Mask


def predicate_passes(condition: Condition) -> Mask:
    """Whether F passes, and whether T does."""
    assert isinstance(condition.right, tuple)
    named = {value.text for value in condition.right}
    return np.array([(truth in named) != (condition.operator == "!=") for truth in "FT"])


def passes_na(condition: Condition) -> bool:
    assert isinstance(condition.right, tuple)
    return any(value.kind == "na" for value in condition.right) != (condition.operator == "!=")


def warn_if_absent(node: Node, encoder: Encoder, operator: str, value: Value) -> None:
    """A misspelt category would otherwise pass for one that is merely rare."""
    listed = isinstance(encoder, Categories) and operator == "="
    if listed and not share(encoder, "=", value.plain).any():
        assert isinstance(encoder, Categories)
        if encoder.has_other:
            warn(f"{value} is not among the common values of {node}.")
            return
        known = ", ".join(encoder.values[:8]) + (", …" if encoder.values[8:] else "")
        hint = suggestion(value.text, encoder.values) or f" Its values are: {known}."
        warn(f"{node} is never {value}.{hint}")
