"""Give written terms their functors, and population variables their classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from relift.errors import suggestion
from relift.logic.formulas import Argument, Comparison, Formula, Operator, Place, Term, Value
from relift.logic.nodes import Functor, Node, Variable, variables_of


@dataclass(frozen=True)
class Condition:
    """A comparison of a node with another, or with values; only `in` has several."""

    left: Node
    operator: Operator
    right: Node | tuple[Value, ...]
    place: Place = field(default=Place(), compare=False, repr=False)

    @property
    def nodes(self) -> tuple[Node, ...]:
        return (self.left, self.right) if isinstance(self.right, Node) else (self.left,)


@dataclass(frozen=True)
class Identity:
    """`P = Q`, `P != Q` or `P = 7`: whether two arguments are one individual."""

    left: Variable
    right: Variable
    same: bool
    place: Place = field(default=Place(), compare=False, repr=False)


@dataclass(frozen=True)
class Conjunction:
    conditions: tuple[Condition, ...] = ()
    identities: tuple[Identity, ...] = ()

    def __and__(self, other: "Conjunction") -> "Conjunction":
        return Conjunction(self.conditions + other.conditions, self.identities + other.identities)

    @property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(n for condition in self.conditions for n in condition.nodes))

    @property
    def variables(self) -> tuple[Variable, ...]:
        compared = (v for identity in self.identities for v in (identity.left, identity.right))
        return tuple(dict.fromkeys([*variables_of(self.nodes), *compared]))


class Scope:
    """The terms of one question, in which each population variable keeps one class."""

    def __init__(self, functors: Sequence[Functor]) -> None:
        self._functors = functors
        self._variables: dict[str, Variable] = {}

    def node(self, term: Term) -> Node:
        functor = self._functor(term)
        # A column without arguments speaks of one unnamed individual of each class.
        arguments = term.arguments or tuple(
            Argument(table + "'" * functor.classes[:i].count(table), (), term.place)
            for i, table in enumerate(functor.classes)
        )
        pairs = zip(arguments, functor.classes, strict=True)
        return Node(functor, tuple(self._variable(argument, table) for argument, table in pairs))

    def conjunctions(self, *formulas: Formula) -> list[Conjunction]:
        comparisons = [list(formula.comparisons()) for formula in formulas]
        for comparison in (c for listed in comparisons for c in listed):
            for side in (comparison.left, comparison.right):
                if isinstance(side, Term) and side.arguments:
                    self.node(side)  # first, so that a lone word is known to be a variable
        return [
            Conjunction(
                tuple(self._condition(c) for c in listed if not self._is_variable(c.left)),
                tuple(self._identity(c) for c in listed if self._is_variable(c.left)),
            )
            for listed in comparisons
        ]

    def _is_variable(self, term: Term) -> bool:
        return term.is_word and term.name[0].isupper() and term.name in self._variables

    def _variable(self, argument: Argument, table: str) -> Variable:
        if argument.key:
            name = f"{table}:{argument.key}"
            return self._variables.setdefault(name, Variable(argument.name, table, argument.key))
        variable = self._variables.setdefault(argument.name, Variable(argument.name, table))
        if variable.table != table:
            raise argument.place.error(
                f"{argument.name} ranges over '{variable.table}', but this argument is one of"
                f" '{table}'. Check the order of the arguments, or use another variable."
            )
        return variable

    def _functor(self, term: Term) -> Functor:
        named = [
            f
            for f in self._functors
            if (f.column or f.table) == term.name
            and (not term.table or (f.column and f.table == term.table))
        ]
        if not named:
            raise term.place.error(self._unknown(term))
        count = len(term.arguments) or min(len(f.classes) for f in named)
        fitting = [f for f in named if len(f.classes) == count]
        if not fitting:
            forms = " or ".join(f"{f}({', '.join(f.classes)})" for f in named)
            raise term.place.error(f"Wrong number of arguments: the term is {forms}.")
        typed = [f for f in fitting if self._agrees(term, f)] or fitting
        if len(typed) > 1:
            typed = [f for f in typed if not f.column] or typed
        if len(typed) > 1:
            choices = " or ".join(map(str, typed))
            raise term.place.error(f"'{term.name}' is ambiguous. Write {choices}.")
        return typed[0]

    def _agrees(self, term: Term, functor: Functor) -> bool:
        return all(
            argument.name not in self._variables or self._variables[argument.name].table == table
            for argument, table in zip(term.arguments, functor.classes, strict=False)
        )

    def _unknown(self, term: Term) -> str:
        tables = {f.table for f in self._functors}
        if not term.table:
            hint = suggestion(term.name, (f.column or f.table for f in self._functors))
            return f"There is no attribute or relationship '{term.name}'.{hint}"
        if term.table not in tables:
            return f"There is no table '{term.table}'.{suggestion(term.table, tables)}"
        columns = list(dict.fromkeys(f.column for f in self._functors if f.table == term.table))
        listed = ", ".join(column for column in columns[:20] if column)
        hint = suggestion(term.name, columns) or (f" It has: {listed}." if listed else "")
        return f"Table '{term.table}' has no attribute or relationship '{term.name}'.{hint}"

    def _condition(self, comparison: Comparison) -> Condition:
        left, right, place = self.node(comparison.left), comparison.right, comparison.left.place
        ordered = comparison.operator not in ("=", "!=", "in")
        if ordered and left.is_predicate:
            raise place.error(f"{left} is T or F, which have no order. Use = or !=.")
        if isinstance(right, Term):
            if not right.is_word or (comparison.left.is_word and self._is_column(right.name)):
                other = self.node(right)
                if other.is_predicate != left.is_predicate:
                    raise right.place.error("A relationship cannot be compared with an attribute.")
                return Condition(left, comparison.operator, other, place)
            if self._is_variable(right):
                raise right.place.error(
                    f"{right.name} is a population variable. For the text, write '{right.name}'."
                )
            right = Value("text", right.name, right.place)
        values = right if isinstance(right, tuple) else (right,)
        for value in values:
            if left.is_predicate and value.text not in ("T", "F"):
                raise value.place.error(f"{left} is T or F, never {value}.")
            if ordered and value.kind not in ("text", "number"):
                raise value.place.error(f"{value} has no order. Use = or !=.")
        return Condition(left, comparison.operator, values, place)

    def _is_column(self, name: str) -> bool:
        return any(functor.column == name for functor in self._functors)

    def _identity(self, comparison: Comparison) -> Identity:
        left, right = self._variables[comparison.left.name], comparison.right
        if isinstance(right, Value) and right.text in self._variables and right.kind in ("T", "F"):
            right = Term("", right.text, (), right.place)
        if isinstance(right, Term) and self._is_variable(right):
            argument = Argument(right.name, (), right.place)
        elif isinstance(right, Value) and right.kind in ("text", "number"):
            argument = Argument(str(right), (right.text,), right.place)
        else:
            argument = None
        if argument is None or comparison.operator not in ("=", "!="):
            raise comparison.left.place.error(
                f"{left} is a population variable. Compare it, by = or !=, with another or with"
                " an individual's key."
            )
        other = self._variable(argument, left.table)
        return Identity(left, other, comparison.operator == "=", comparison.left.place)
