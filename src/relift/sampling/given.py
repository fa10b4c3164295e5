"""Keep one cohort of a sampled database, with all its rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from relift.counting.row_formulas import Path, RowComparison, row_formula
from relift.database.schema import Schema
from relift.encoding.comparison import share
from relift.errors import ReliftError
from relift.model.blueprint import Blueprint, Condition
from relift.model.terms import Term
from relift.sampling.frame import NO_ROW, Frame
from relift.sampling.values import holds
from relift.tables.arrays import Mask


def condition_of(blueprint: Blueprint, comparison: RowComparison) -> Condition:
    """The comparison as one of the column's own table, checked against its encoder."""
    left, right = comparison.left, comparison.right
    if not isinstance(right, tuple):
        raise comparison.place.error("Compare the column with a value here, not with a column.")
    term, column = Term("column", left.column), blueprint.columns[left.table].get(left.column)
    catalogue = blueprint.public.get(left.table)
    if column is None or (catalogue and term not in catalogue.terms):
        raise comparison.place.error(f"The model keeps no values of '{left.column}'.")
    operator = "=" if comparison.operator == "in" else comparison.operator
    values = tuple(value.plain for value in right)
    try:
        for value in values:
            share(column.encoder, operator, value)
    except ReliftError as error:
        raise comparison.place.error(f"{left.table}.{left.column}: {error}") from error
    return Condition(term, operator, values)


def find_table(schema: Schema, text: str) -> tuple[str, tuple[RowComparison, ...]]:
    """A formula is about the table from which it reaches its columns by the fewest parents."""
    readings, failures = [], []
    for table in schema.tables:
        try:
            if not table.public:
                readings.append((table.name, row_formula(schema, table.name, text)))
        except ReliftError as error:
            failures.append(error)
    if not readings:
        helpful = max(failures, key=lambda error: "Did you mean" in str(error), default=None)
        raise helpful or ReliftError("Every table is public, so there is no cohort to sample.")

    def ascents(reading: tuple[str, tuple[RowComparison, ...]]) -> tuple[int, int]:
        steps = sum(way == "parent" for c in reading[1] for way, _ in c.left.path)
        return steps, len(schema.table(reading[0]).links)

    return min(readings, key=ascents)


@dataclass(frozen=True)
class Given:
    text: str
    table: str
    conditions: tuple[tuple[Path, Condition], ...]

    @classmethod
    def parse(cls, blueprint: Blueprint, text: str) -> "Given":
        table, comparisons = find_table(blueprint.schema, text)
        for comparison in comparisons:
            tables = [link.parent for way, link in comparison.left.path[:-1] if way == "parent"]
            if not blueprint.public.keys().isdisjoint(tables):
                raise comparison.place.error("A formula cannot reach through a public table.")
        return cls(
            text, table, tuple((c.left.path, condition_of(blueprint, c)) for c in comparisons)
        )

    def select(self, frames: Mapping[str, Frame]) -> dict[str, Mask]:
        """The rows that satisfy the formula, their owners, and all that hangs on these alone."""
        kept = {name: np.ones(len(frame), bool) for name, frame in frames.items()}
        for path, condition in self.conditions:
            kept[self.table] &= _holds(frames, self.table, path, condition)
        if not kept[self.table].any():
            raise ReliftError(
                f"No sampled row of '{self.table}' satisfies {self.text!r}. Check the values' "
                "spelling, or raise the scale."
            )
        frame = frames[self.table]
        while owner := frame.blueprint.plans[frame.table].owner:
            owners = frame.parent_rows[owner][kept[frame.table]]
            frame = frame.parents[owner]
            kept[frame.table] = np.isin(np.arange(len(frame)), owners)
        while any([_drop_dangling(frame, kept) for frame in frames.values()]):  # noqa: C419
            pass
        return kept


def _holds(frames: Mapping[str, Frame], table: str, path: Path, condition: Condition) -> Mask:
    if not path:
        return holds(frames[table], condition)
    way, link = path[0]
    absent = condition.operator == ("=" if None in condition.values else "!=")
    rows = frames[link.child].parent_rows[link.name]
    if way == "parent":
        return np.append(_holds(frames, link.parent, path[1:], condition), absent)[rows]
    result = np.full(len(frames[table]), absent)
    result[rows[rows != NO_ROW]] = _holds(frames, link.child, path[1:], condition)[rows != NO_ROW]
    return result


def _drop_dangling(frame: Frame, kept: dict[str, Mask]) -> bool:
    """Drop the rows whose parent is gone, or empty the link if it may be. Tell if any row went."""
    before = int(kept[frame.table].sum())
    plan = frame.blueprint.plans.get(frame.table)
    for link, parent in frame.parents.items():
        rows = frame.parent_rows[link]
        dangling = ~np.append(kept[parent.table], True)[rows]
        if plan and any(far.link == link and far.late and far.optional for far in plan.far):
            rows[dangling] = NO_ROW
        else:
            kept[frame.table] &= ~dangling
    return bool(kept[frame.table].sum() < before)
