"""What type an expression has."""

from functools import lru_cache

from relift.counting.expressions import (
    Apply,
    Cell,
    Children,
    Constant,
    Expression,
    Parent,
    Quantity,
    Siblings,
)
from relift.database.schema import Schema, Storage

NUMERIC: tuple[Storage, ...] = ("integer", "decimal", "float")  # each can hold those before
CONDITIONS = {"=", "!=", "<", "<=", ">", ">=", "and", "or", "not", "is_null", "matches"}


class Storages:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.of = lru_cache(maxsize=None)(self._of)

    def _of(self, table: str, expression: Expression) -> Storage | None:
        """None for the constant NULL, which takes any type."""
        match expression:
            case Cell(column):
                storage = self._schema.table(table).column(column).storage
                return "text" if storage == "untyped" else storage
            case Constant(None):
                return None
            case Constant(str()) | Apply("text"):
                return "text"
            case Constant(float()) | Quantity() | Apply("/"):
                return "float"
            case Apply(operator) if operator in CONDITIONS:
                return "boolean"
            case Apply(operator, arguments) if operator not in ("integer", "length"):
                values = arguments[1:] if operator == "if" else arguments
                found = [known for value in values if (known := self.of(table, value))]
                numeric = [storage for storage in NUMERIC if storage in found]
                return numeric[-1] if numeric else next(iter(found), None)
            case Parent(link, value):
                return self.of(link.parent, value)
            case Children(link, aggregate, value) if aggregate != "count":
                return self.of(link.child, value)
            case Siblings("previous", value=value):
                return self.of(table, value)
        return "integer"
