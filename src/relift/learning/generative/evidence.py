"""The two-way tables of every term with its candidate parents, counted in one batch."""

from collections.abc import Mapping, Sequence

import numpy as np

from relift.counting.query import Counter, CountQuery, Rows
from relift.learning.generative.lattice import Slot, is_fine
from relift.learning.generative.translation import Translator
from relift.model.blueprint import Blueprint
from relift.model.terms import Term
from relift.tables.arrays import Ints

LARGEST_DENSE = 1 << 20
FEWEST_PARENTS_OF_FINE = 12
CODES_OF_FINE = 10_000  # over all of its tables
Key = tuple[str, Term, Term]


def parents_of(blueprint: Blueprint, slot: Slot) -> tuple[Term, ...]:
    if not is_fine(blueprint, slot.table, slot.term):
        return (*slot.candidates, *slot.fine)
    nearest = [term for term in slot.candidates if term not in slot.required]
    most = max(FEWEST_PARENTS_OF_FINE, CODES_OF_FINE // blueprint.size(slot.table, slot.term))
    return (*nearest[-most:], *slot.fine)


class Evidence:
    def __init__(
        self,
        counter: Counter,
        blueprint: Blueprint,
        translator: Translator,
        samples: Mapping[str, Rows],
        slots: Sequence[Slot],
    ) -> None:
        def query(table: str, *terms: Term) -> CountQuery:
            by = tuple(translator.code(table, term) for term in terms)
            return CountQuery(samples[table], by, tuple(blueprint.size(table, t) for t in terms))

        singles = {(slot.table, slot.term): query(slot.table, slot.term) for slot in slots}
        dense: dict[Key, CountQuery] = {}
        sparse: dict[Key, CountQuery] = {}
        for slot in slots:
            for parent in parents_of(blueprint, slot):
                pair = query(slot.table, parent, slot.term)
                large = pair.shape[0] * pair.shape[1] > LARGEST_DENSE
                large &= is_fine(blueprint, slot.table, slot.term)
                (sparse if large else dense)[slot.table, parent, slot.term] = pair
        tables = counter.tabulate([*singles.values(), *dense.values()])
        self._singles = dict(zip(singles, tables, strict=False))
        self._dense = dict(zip(dense, tables[len(singles) :], strict=True))
        self._sparse = dict(zip(sparse, counter.tally(list(sparse.values())), strict=True))

    def marginal(self, table: str, term: Term) -> Ints:
        return self._singles[table, term]

    def has(self, table: str, parent: Term, term: Term) -> bool:
        return (table, parent, term) in self._dense or (table, term, parent) in self._dense

    def pair(self, table: str, parent: Term, term: Term) -> Ints:
        """The counts, with a row for each of the parent's codes."""
        if (table, parent, term) in self._dense:
            return self._dense[table, parent, term]
        return self._dense[table, term, parent].T

    def cells(self, table: str, parent: Term, term: Term) -> tuple[Ints, Ints, Ints]:
        """The parent's code, the term's code and the count of each cell that is not empty."""
        if (table, parent, term) in self._sparse:
            tally = self._sparse[table, parent, term]
            return np.asarray(tally.values[0]), np.asarray(tally.values[1]), tally.counts
        counts = self.pair(table, parent, term)
        parents, codes = np.nonzero(counts)
        return parents, codes, counts[parents, codes]
