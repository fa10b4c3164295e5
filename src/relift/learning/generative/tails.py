"""The conditional of a column with many categories, once its group is drawn."""

import numpy as np

from relift.encoding.encoders import Categories
from relift.learning.generative.evidence import Evidence, parents_of
from relift.learning.generative.lattice import Slot
from relift.learning.generative.scores import held_out_gain, is_nearly_function
from relift.model.blueprint import Blueprint
from relift.model.conditionals import SparseTable
from relift.model.terms import Term
from relift.tables.arrays import Ints


def is_tie(parent: Term, parents: Ints, codes: Ints, counts: Ints) -> bool:
    """Whether a parent and a column of many categories fix each other, one way or the other."""
    if parent.kind not in ("column", "row") or any(step.way != "parent" for step in parent.path):
        return False
    return is_nearly_function(parents, codes, counts) or is_nearly_function(codes, parents, counts)


def ties(blueprint: Blueprint, slot: Slot, evidence: Evidence) -> list[Term]:
    """The parents that a column's group must agree with, so that its category can. Finest first."""
    cells = {p: evidence.cells(slot.table, p, slot.term) for p in parents_of(blueprint, slot)}
    tied = [parent for parent in cells if is_tie(parent, *cells[parent])]
    return sorted(tied, key=lambda parent: -len(np.unique(cells[parent][0])))


def fit_tail(blueprint: Blueprint, slot: Slot, evidence: Evidence) -> SparseTable:
    """A category given its group and the one parent that tells most of it within the group."""
    encoder = blueprint.column_of(slot.table, slot.term).encoder
    assert isinstance(encoder, Categories)
    marginal = evidence.marginal(slot.table, slot.term)
    groups, group = np.array(encoder.groups), Term("group", slot.term.name)
    within = marginal / np.maximum(np.bincount(groups, marginal)[groups], 1)
    seen = np.flatnonzero(marginal) if marginal.any() else np.zeros(1, np.int64)
    weights = np.maximum(marginal[seen], 1).astype(np.float32)
    best = SparseTable((group,), np.column_stack([groups[seen], seen]).astype(np.int32), weights)
    best_merit = (False, 0.0)
    for parent in parents_of(blueprint, slot):
        parents, codes, counts = evidence.cells(slot.table, parent, slot.term)
        contexts = parents.astype(np.int64) * (groups.max() + 1) + groups[codes]
        # A code and its label must stay together.
        tied = is_tie(parent, parents, codes, counts)
        merit = tied, held_out_gain(contexts, counts, within[codes])
        if merit > best_merit:
            cells = np.column_stack([groups[codes], parents, codes]).astype(np.int32)
            best, best_merit = SparseTable((group, parent), cells, counts.astype(np.float32)), merit
    return best
