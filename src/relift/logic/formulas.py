"""Terms and formulas as they are written, before a schema gives them a meaning."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from relift.errors import ReliftError

Operator: TypeAlias = Literal["=", "!=", "<", "<=", ">", ">=", "in"]


@dataclass(frozen=True)
class Place:
    """Where in its text a part of a formula begins."""

    text: str = ""
    offset: int = 0

    def error(self, message: str) -> ReliftError:
        """The message, above the text with a caret at this place."""
        start = max(0, self.offset - 60)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : self.offset + 60])
        return ReliftError(f"{message}\n  {shown}\n  {' ' * (self.offset - start)}^")


@dataclass(frozen=True)
class Value:
    """A constant, in its own spelling. `empty` is a cell with nothing in it, which `na` is not."""

    kind: Literal["text", "number", "T", "F", "na", "empty"]
    text: str
    place: Place = field(default=Place(), compare=False, repr=False)

    @property
    def plain(self) -> str | float | None:
        """As Python has it: a float for a number, None for `empty` and `na`, or else the text."""
        if self.kind in ("empty", "na"):
            return None
        return float(self.text) if self.kind == "number" else self.text

    def __str__(self) -> str:
        return "'" + self.text.replace("'", "''") + "'" if self.kind == "text" else self.text


@dataclass(frozen=True)
class Argument:
    """A population variable, or with a `key` an individual."""

    name: str
    key: tuple[str, ...] = ()
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True)
class Term:
    """`table.name(arguments)`. The table may be empty, and so may the arguments."""

    table: str
    name: str
    arguments: tuple[Argument, ...] = ()
    place: Place = field(default=Place(), compare=False, repr=False)

    @property
    def is_word(self) -> bool:
        """A lone word may be a column, a population variable, or text without its quotes."""
        return not self.table and not self.arguments

    def __str__(self) -> str:
        name = f"{self.table}.{self.name}" if self.table else self.name
        listed = ", ".join(argument.name for argument in self.arguments)
        return f"{name}({listed})" if listed else name


@dataclass(frozen=True)
class Comparison:
    """`right` is a tuple exactly when the operator is `in`. A lone term is compared with T."""

    left: Term
    operator: Operator
    right: Value | Term | tuple[Value, ...]


@dataclass(frozen=True)
class Some:
    """`some(…)`: at least one related row satisfies the formula."""

    formula: "Formula"
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True)
class Formula:
    """A conjunction."""

    parts: tuple[Comparison | Some, ...] = ()

    def comparisons(self) -> Iterator[Comparison]:
        """The parts, for a reader to whom `some` has no meaning."""
        for part in self.parts:
            if isinstance(part, Some):
                raise part.place.error(
                    "some(…) belongs to questions about cohorts. Here, name the relationship"
                    " and give the other individual a population variable."
                )
            yield part


def spelled(name: str) -> str:
    """A table's or column's name as a formula must have it."""
    plain = all(part.isidentifier() for part in name.split("+"))
    return name if plain else "`" + name.replace("`", "``") + "`"
