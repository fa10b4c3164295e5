"""The rows of one table while they are generated."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from relift.encoding.encoders import Bins
from relift.encoding.notation import SECONDS_PER_DAY, Notation
from relift.model.blueprint import Blueprint, Catalogue, Reach
from relift.model.terms import POSITION, POSITION_EDGES, ROW, Step, Term
from relift.tables.arrays import Floats, Ints, Mask

NO_ROW = -1
BLOCK = 4096  # rows whose weights fit in the processor's cache
LONGEST_CHAIN = 512  # a longer run of siblings is drawn as several that branch off here


@dataclass(eq=False)
class Frame:
    """Siblings are adjacent, in order. `frame[term]` gives any term's codes, along any path."""

    blueprint: Blueprint
    table: str
    position: Ints  # among siblings
    first_row: int = 0  # of this chunk in the whole table
    codes: dict[Term, Ints] = field(default_factory=dict)
    quantities: dict[str, Floats] = field(default_factory=dict)
    parents: dict[str, "Frame"] = field(default_factory=dict)
    parent_rows: dict[str, Ints] = field(default_factory=dict)
    typical: int | None = None  # among particles, only so many leading rows are a fair sample

    @classmethod
    def of_catalogue(cls, blueprint: Blueprint, catalogue: Catalogue) -> "Frame":
        codes = dict(zip(catalogue.terms, catalogue.codes, strict=True))
        codes[ROW] = np.arange(catalogue.rows)
        position = np.zeros(catalogue.rows, np.int32)
        return cls(blueprint, catalogue.name, position, 0, codes, catalogue.quantities)

    def __len__(self) -> int:
        return len(self.position)

    @cached_property
    def waves(self) -> list[tuple[Ints, Ints]]:
        """Blocks of rows, with their positions, that can be drawn once those before them are."""
        wave = np.minimum(self.position, LONGEST_CHAIN + self.position % LONGEST_CHAIN)
        order = np.argsort(wave.astype(np.uint16), kind="stable")
        waves = np.split(order, np.cumsum(np.bincount(wave))[:-1])
        blocks = (rows[at : at + BLOCK] for rows in waves for at in range(0, len(rows), BLOCK))
        return [(rows, self.position[rows]) for rows in blocks]

    @cached_property
    def _position_codes(self) -> Ints:
        return np.searchsorted(POSITION_EDGES, self.position, side="right").astype(np.uint8)

    def size(self, term: Term) -> int:
        return self.blueprint.size(self.table, term)

    def __setitem__(self, term: Term, codes: Ints) -> None:
        self.codes[term] = codes.astype(np.min_scalar_type(self.size(term)), copy=False)

    def __getitem__(self, term: Term) -> Ints:
        if term in self.codes:
            return self.codes[term]
        if term == POSITION:
            return self._position_codes
        if term.path[0].way == "parent":
            parent, rows = self.parents[term.path[0].link], self.parent_rows[term.path[0].link]
            if rows.min(initial=0) != NO_ROW:
                return parent.at(term.onward, rows)
        return self.at(term, np.arange(len(self)))

    def at(self, term: Term, rows: Ints) -> Ints:
        """The term's codes in some rows, at a cost that does not grow with the other rows."""
        if term in self.codes:
            return self.codes[term].take(rows)
        if term == POSITION:
            return self._position_codes.take(rows)
        onward = term.onward
        frame, reached = self._step(term, rows)
        there = reached != NO_ROW
        if there.all():
            return frame.at(onward, reached)
        size = self.size(term)
        result = np.full(len(rows), size - 1, np.min_scalar_type(size))
        result[there] = frame.at(onward, reached[there])
        return result

    def _step(self, term: Term, rows: Ints) -> tuple["Frame", Ints]:
        step = term.path[0]
        if step.way == "previous":
            return self, sibling_rows(step, rows, self.position[rows])
        return self.parents[step.link], self.parent_rows[step.link][rows]

    def quantity(self, term: Term, rows: Ints, notation: Notation | None = None) -> Floats:
        """A column's values in some rows, NaN where there is none, in the unit of `notation`."""
        if term.path:
            frame, reached = self._step(term, rows)
            there = reached != NO_ROW
            result = np.full(len(rows), np.nan)
            result[there] = frame.quantity(term.onward, reached[there], notation)
            return result
        values = self.quantities[term.name][rows]
        encoder = self.blueprint.column_of(self.table, term).encoder
        if notation and isinstance(encoder, Bins) and encoder.notation.kind != notation.kind:
            to_days = notation.kind == "date"
            return np.floor(values / SECONDS_PER_DAY) if to_days else values * SECONDS_PER_DAY
        return values

    def reach(self, reach: Reach, rows: Ints | None = None) -> Ints:
        """For some rows or all, a number for the row or key that each reaches, or `NO_ROW`."""
        rows = np.arange(len(self)) if rows is None else rows
        if not reach.links:
            return self._key(reach.column, rows) if reach.column else self.first_row + rows
        parent, reached = self.parents[reach.links[0]], self.parent_rows[reach.links[0]][rows]
        there, result = reached != NO_ROW, np.full(len(rows), NO_ROW)
        result[there] = parent.reach(Reach(reach.links[1:], reach.column), reached[there])
        return result

    def _key(self, column: str, rows: Ints) -> Ints:
        for name, parent in self.parents.items():
            link = self.blueprint.links[name]
            if column in link.columns and parent is not self:
                far = link.parent_columns[link.columns.index(column)]
                return self.reach(Reach((name,), far), rows)
        if self.table in self.blueprint.public:
            keys = self.blueprint.public[self.table].keys
            return keys[column][rows] if column in keys else rows
        if column in self.quantities:  # the bits of a double are a number for it
            return self.quantities[column][rows].view(np.int64)
        if Term("column", column) in self.codes:
            return self.codes[Term("column", column)][rows].astype(np.int64)
        plan = self.blueprint.plans[self.table]
        if any(n.column == column and n.within_owner for n in plan.numberings):
            return self.position[rows]
        return self.first_row + rows

    def keep(self, kept: Mask) -> "Frame":
        """The frame without some rows, whose siblings close ranks."""
        rows = np.flatnonzero(kept)
        return Frame(
            self.blueprint,
            self.table,
            ranks(rows - self.position[rows]),
            self.first_row,
            {term: codes[rows] for term, codes in self.codes.items()},
            {name: values[rows] for name, values in self.quantities.items()},
            dict(self.parents),
            {link: parents[rows] for link, parents in self.parent_rows.items()},
            None if self.typical is None else int(kept[: self.typical].sum()),
        )


def concatenated(chunks: Sequence[Frame]) -> Frame:
    first = chunks[0]
    return Frame(
        first.blueprint,
        first.table,
        np.concatenate([chunk.position for chunk in chunks]),
        first.first_row,
        {term: np.concatenate([c.codes[term] for c in chunks]) for term in first.codes},
        {name: np.concatenate([c.quantities[name] for c in chunks]) for name in first.quantities},
        dict(first.parents),
        {link: np.concatenate([c.parent_rows[link] for c in chunks]) for link in first.parent_rows},
    )


def sibling_rows(step: Step, rows: Ints, position: Ints) -> Ints:
    if step.sibling == "eldest":
        return np.where(position > 1, rows - position, NO_ROW)
    return np.where(position == 1 if step.sibling == "only" else position > 0, rows - 1, NO_ROW)


def ranks(groups: Ints) -> Ints:
    """Each element's place in its run of equal values."""
    places = np.arange(len(groups), dtype=np.int32)
    begins = np.ones(len(groups), bool)
    begins[1:] = groups[1:] != groups[:-1]
    result: Ints = places - np.maximum.accumulate(np.where(begins, places, 0))
    return result
