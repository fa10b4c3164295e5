"""Read a formula as a property of one individual: of its row, its parents and `some` children."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

from relift.counting.row_formulas import Path, RowColumn, RowComparison
from relift.database.schema import Link
from relift.encoding.comparison import share
from relift.encoding.encoders import Categories
from relift.errors import ReliftError, suggestion
from relift.logic.formulas import Argument, Comparison, Formula, Some, Term, Value
from relift.model.blueprint import Blueprint, Condition
from relift.model.terms import COHORT
from relift.sampling.given import condition_of

_DEEPEST = 4


@dataclass(frozen=True)
class Test:
    """A condition on the row at the end of a path; without one, that there is such a row."""

    path: Path
    condition: Condition | None = None


@dataclass(frozen=True)
class Exists:
    """Some row at the end of a chain of links, followed from parent to child, has a property."""

    links: tuple[Link, ...]
    parts: "Property"


Property: TypeAlias = tuple[Test | Exists, ...]


class _OutOfReach(ReliftError):
    """The formula may be right, but not from this table."""


def _most_telling(failures: list[ReliftError]) -> ReliftError:
    return min(failures, key=lambda error: isinstance(error, _OutOfReach))


class Reader:
    """Reads formulas about a row of `table`. `variables` holds the path to the row of each."""

    def __init__(
        self, blueprint: Blueprint, table: str, variables: dict[str, Path] | None = None
    ) -> None:
        self.blueprint, self.table, self.variables = blueprint, table, variables or {}

    def read(self, *formulas: Formula) -> list[Property]:
        """Relationships first, as they say which row a variable stands for, and `some` last."""
        parts = [part for formula in formulas for part in formula.parts]
        comparisons = [part for part in parts if isinstance(part, Comparison)]
        read: dict[int, Test | Exists] = {}
        for part in comparisons:
            if (test := self._relationship(part)) is not None:
                read[id(part)] = test
        read |= {id(part): self._attribute(part) for part in comparisons if id(part) not in read}
        read |= {id(part): self._some(part) for part in parts if isinstance(part, Some)}
        return [tuple(read[id(part)] for part in formula.parts) for formula in formulas]

    def _reachable(self, table: str, *, parents: bool = True) -> Iterator[tuple[str, Path]]:
        """The tables in which a row has at most one row of its own, nearest first."""
        queue: list[tuple[str, Path]] = [(table, ())]
        for name, path in queue:
            yield name, path
            if name in self.blueprint.public or len(path) == _DEEPEST:
                continue
            used = {link for _, link in path}
            for link in self.blueprint.schema.links_to(name):
                if self._one_to_one(link) and link not in used:
                    queue.append((link.child, (*path, ("child", link))))
            for link in self.blueprint.schema.table(name).links:
                if (parents or self._one_to_one(link)) and link not in used:
                    queue.append((link.parent, (*path, ("parent", link))))

    def _one_to_one(self, link: Link) -> bool:
        return set(link.columns) == set(self.blueprint.schema.table(link.child).primary_key)

    def _search(self, term: Term, tables: set[str]) -> tuple[str, Path]:
        """The nearest of these tables, from the term's variable if that is known."""
        start = self.variables.get(term.arguments[0].name) if len(term.arguments) == 1 else None
        reachable = self._reachable(end_of(self.table, start or ()), parents=start is None)
        found = [(name, (*(start or ()), *path)) for name, path in reachable if name in tables]
        if not found:
            message = (
                f"A row of '{end_of(self.table, start or ())}' has no single '{term}'. Put it in "
                "some(…), or name the table whose rows are counted with --table."
            )
            raise _OutOfReach(str(term.place.error(message)))
        if len(found) > 1 and len(found[0][1]) == len(found[1][1]):
            raise term.place.error(
                f"'{term}' is ambiguous. Name its table, or the relationship and its variables."
            )
        return found[0]

    def _bind(self, argument: Argument, path: Path) -> None:
        def individual(path: Path) -> Path:
            return tuple(step for step in path if not self._one_to_one(step[1]))

        if argument.key:
            raise argument.place.error("A model knows no individuals. Write a variable here.")
        self.variables.setdefault(argument.name, path)
        for name, known in self.variables.items():
            if (name == argument.name) != (individual(known) == individual(path)):
                raise argument.place.error(
                    f"{argument.name} does not fit here: each variable stands for one row, and "
                    "each row has one variable. For another row, write another some(…)."
                )

    def _bind_row(self, term: Term, table: str, path: Path) -> None:
        links = self.blueprint.schema.table(table).links
        if len(term.arguments) == 1:
            self._bind(term.arguments[0], path)
        elif len(term.arguments) == len(links):
            for argument, link in zip(term.arguments, links, strict=True):
                self._bind(argument, (*path, ("parent", link)))
        elif term.arguments:
            raise term.place.error(f"'{term}' has the wrong number of arguments.")

    def _relationship(self, comparison: Comparison) -> Test | None:
        term, schema, right = comparison.left, self.blueprint.schema, comparison.right
        links = [
            link
            for link in schema.links
            if "+".join(link.columns) == term.name and term.table in ("", link.child)
        ]
        is_table = not term.table and any(table.name == term.name for table in schema.tables)
        is_true = comparison.operator == "=" and isinstance(right, Value) and right.text == "T"
        if not (is_table or links) or (self._tables_with(term) and len(term.arguments) < 2):
            return None
        if not is_true:
            raise term.place.error(f"Here '{term}' can only be true. Compare an attribute instead.")
        table, path = self._search(term, {term.name} if is_table else {k.child for k in links})
        if is_table:
            self._bind_row(term, table, path)
            related = schema.table(table).links if len(term.arguments) > 1 else ()
            return Test((*path, ("parent", related[-1])) if related else path)
        far: Path = (*path, ("parent", next(link for link in links if link.child == table)))
        if len(term.arguments) not in (0, 2):
            raise term.place.error(f"'{term}' takes two arguments: the row, and its parent.")
        for argument, its_path in zip(term.arguments, (path, far), strict=False):
            self._bind(argument, its_path)
        return Test(far)

    def _tables_with(self, term: Term) -> set[str]:
        columns = self.blueprint.columns.items()
        return {name for name, own in columns if term.name in own and term.table in ("", name)}

    def _attribute(self, comparison: Comparison) -> Test:
        term, tables = comparison.left, self._tables_with(comparison.left)
        if not tables and term.name == "cohort":
            return self._cohort(comparison)
        if not tables:
            known = [
                f"{table}.{name}" if term.table else name
                for table, columns in self.blueprint.columns.items()
                for name in columns
            ]
            written = f"{term.table}.{term.name}" if term.table else term.name
            raise term.place.error(f"There is no column '{written}'.{suggestion(written, known)}")
        table, path = self._search(term, tables)
        self._bind_row(term, table, path)
        column, values = RowColumn(table, term.name, path), self._values(comparison)
        condition = condition_of(
            self.blueprint, RowComparison(column, comparison.operator, values, term.place)
        )
        encoder = self.blueprint.columns[table][term.name].encoder
        if isinstance(encoder, Categories) and condition.operator in ("=", "!="):
            for value in values:
                if not share(encoder, "=", value.plain).any():
                    hint = suggestion(value.text, encoder.values)
                    hint = hint or f" It has: {', '.join(encoder.values[:12])}."
                    raise value.place.error(
                        f"The model's '{term.name}' has no value {value}.{hint}"
                    )
        return Test(path, condition)

    def _values(self, comparison: Comparison) -> tuple[Value, ...]:
        right = comparison.right
        if isinstance(right, Term):
            if not right.is_word or self._tables_with(right) or right.name in self.variables:
                raise right.place.error("Compare with a value here. For a text, use quotes.")
            return (Value("text", right.name, right.place),)
        return right if isinstance(right, tuple) else (right,)

    def _cohort(self, comparison: Comparison) -> Test:
        term, values = comparison.left, self._values(comparison)
        plans = self.blueprint.plans
        tables = {name for name in plans if plans[name].cohorts and term.table in ("", name)}
        table, path = self._search(term, tables) if tables else (self.table, ())
        self._bind_row(term, table, path)
        count = max(1, len(plans[table].cohorts))
        numbers = {str(number + 1): number for number in range(count)}
        if comparison.operator not in ("=", "in") or any(v.text not in numbers for v in values):
            raise term.place.error(f"Write cohort = N, with N from 1 to {count}.")
        codes = tuple(float(numbers[value.text]) for value in values)
        return Test(path, Condition(COHORT, "=", codes) if plans[table].cohorts else None)

    def _some(self, some: Some) -> Exists:
        """Of the tables below this one in which the formula has a meaning, the one it is about."""
        readings, failures = [], []
        chains: list[tuple[Link, ...]] = [()]
        for chain in chains:
            table = chain[-1].child if chain else self.table
            if len(chain) < _DEEPEST:
                below = self.blueprint.schema.links_to(table)
                chains += [(*chain, link) for link in below if link not in chain]
            if not chain:
                continue
            up: Path = tuple(("parent", link) for link in reversed(chain))
            inner = Reader(self.blueprint, table, {n: up + p for n, p in self.variables.items()})
            try:
                [parts] = inner.read(some.formula)
            except ReliftError as error:
                failures.append(error)
                continue
            distance = sum(len(part.path) for part in parts if isinstance(part, Test))
            readings.append(((len(chain), distance), Exists(chain, parts)))
        readings.sort(key=lambda reading: reading[0])
        if not readings:
            none = some.place.error(f"No table points at '{self.table}', so some(…) has no rows.")
            raise _most_telling(failures or [none])
        if len(readings) > 1 and readings[0][0] == readings[1][0]:
            links = " or ".join(reading.links[-1].name for _, reading in readings[:2])
            raise some.place.error(
                f"This some(…) could follow {links}. Name the relationship in it, with a variable "
                "that also stands outside it."
            )
        return readings[0][1]


def end_of(table: str, path: Path) -> str:
    if not path:
        return table
    way, link = path[-1]
    return link.parent if way == "parent" else link.child


def tables_in(table: str, parts: Property) -> set[str]:
    found = {table}
    for part in parts:
        if isinstance(part, Exists):
            found |= tables_in(part.links[-1].child, part.parts)
        else:
            found |= {name for _, link in part.path for name in (link.parent, link.child)}
    return found


def subject(blueprint: Blueprint, formulas: list[Formula]) -> str:
    """The first table whose rows have the first attribute that stands outside `some`."""
    parts = [part for formula in formulas for part in formula.parts]
    first = [part for part in parts if isinstance(part, Comparison)][:1] or parts
    readable, failures = [], []
    for plan in blueprint.tables:
        try:
            [tests] = Reader(blueprint, plan.name).read(Formula(tuple(first)))
        except ReliftError as error:
            failures.append(error)
            continue
        steps = [step for test in tests if isinstance(test, Test) for step in test.path]
        readable.append((any(way == "parent" for way, _ in steps), plan.name))
    if not readable:
        raise _most_telling(failures or [ReliftError("Every table is public: there is no group.")])
    return min(readable, key=lambda reading: reading[0])[1]
