"""Choose each term's parents by what the family so far fails to explain, and fit it."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from relift.encoding.encoders import Categories
from relift.learning.generative.evidence import Evidence, parents_of
from relift.learning.generative.fitting import Fit, Grouping
from relift.learning.generative.lattice import Slot, is_fine
from relift.learning.generative.scores import held_out_gain, independent, is_function, surprise
from relift.model.conditionals import Conditional, LogLinear, SparseTable
from relift.model.terms import PREVIOUS, Term
from relift.sampling.draws import draw
from relift.sampling.frame import Frame
from relift.tables.arrays import Floats, Ints, Mask

import os

PENALTY = float(os.environ.get("PEN", 0.5))
SHORTLIST = int(os.environ.get("SHORT", 28))
ROUNDS = eval(
    os.environ.get("ROUNDS", "(2, 4, 8)")
)  # how many parents each round of the search may add
SWEEPS = int(os.environ.get("SWEEPS", 3))
CHAIN_ROUNDS = int(os.environ.get("CHAIN", 3))
BOOST = float(os.environ.get("BOOST", 1.3))
SMOOTHING = float(os.environ.get("SMOOTH", 0.3))  # rows, spread over each row of a table
NEVER = 6.0  # an empty cell is a rule if independence would have put so many rows there
MOST_RULES = 8
MOST_FITTED = int(os.environ.get("FITTED", 16000))
DEFF = float(os.environ.get("DEFF", 0.5))


class FamilyFitter:
    def __init__(
        self,
        evidence: Evidence,
        slots: Sequence[Slot],
        family_sizes: dict[str, float],
        rng: Generator,
    ) -> None:
        self._family_sizes = family_sizes
        self._evidence, self._rng = evidence, rng
        self._slots = {(slot.table, slot.term): slot for slot in slots}
        self._frame: Frame | None = None
        self._groupings: dict[Term, Grouping] = {}
        self._rows: Ints = np.zeros(0, np.intp)

    def __call__(self, frame: Frame, term: Term) -> Conditional:
        slot = self._slots[frame.table, term]
        marginal = self._evidence.marginal(frame.table, term)
        if is_fine(frame.blueprint, frame.table, term):
            return self._sparse_table(frame, slot, marginal)
        if np.count_nonzero(marginal) < 2 or not len(frame):
            prior = marginal if marginal.any() else np.arange(len(marginal)) == 0
            return LogLinear((prior / prior.sum()).astype(np.float32))
        if frame is not self._frame:
            self._frame, self._groupings = frame, {}
            typical = len(frame) if frame.typical is None else frame.typical
            self._rows = np.sort(self._rng.permutation(typical)[:MOST_FITTED])
        return self._log_linear(frame, slot, marginal)

    def _grouping(self, frame: Frame, term: Term) -> Grouping:
        codes = frame.at(term, self._rows)
        known = self._groupings.get(term)
        if known is None or not np.array_equal(known.codes, codes):
            if len(self._groupings) > 4 * SHORTLIST:
                self._groupings.clear()
            known = self._groupings[term] = Grouping(codes, frame.size(term))
        return known

    def _log_linear(self, frame: Frame, slot: Slot, marginal: Ints) -> LogLinear:
        term, prior = slot.term, marginal / marginal.sum()
        tables = {
            p: self._evidence.pair(slot.table, p, term) for p in (*slot.candidates, *slot.fine)
        }
        chained = [p for p in (term.via(PREVIOUS),) if p in tables]
        fit = Fit(prior, len(self._rows))
        groupings: dict[Term, Grouping] = {}

        def grouping(parent: Term) -> Grouping:
            if parent not in groupings:
                groupings[parent] = self._grouping(frame, parent)
            return groupings[parent]

        def repeated(parent: Term, power: float = DEFF) -> float:
            """A parent's value is counted once for each child, which overstates the evidence."""
            if not parent.path or parent.path[0].link not in frame.blueprint.degrees:
                return 1.0
            return (
                self._family_sizes[parent.path[0].link] ** power
                if parent.path[0].way == "parent"
                else 1.0
            )

        def gain(parent: Term, foreseen: Floats) -> float:
            counts = tables[parent]
            if parent in slot.fine:
                rows, codes = np.nonzero(counts)
                foreseen = np.broadcast_to(foreseen, counts.shape)
                return held_out_gain(rows, counts[rows, codes], foreseen[rows, codes])
            return surprise(
                counts, foreseen * counts.sum(axis=1, keepdims=True), PENALTY * repeated(parent)
            )

        def add(parent: Term) -> None:
            strict = parent in slot.required or parent in slot.fine or parent in fixing
            counts = tables[parent]
            allowed = counts > 0 if strict else _allowed(counts, repeated(parent, 1))
            totals = counts.sum(axis=1, keepdims=True)
            conditional = np.where(totals > 0, counts / np.maximum(totals, 1), prior)
            caution = (
                SMOOTHING
                * max(1.0, len(self._rows) / marginal.sum())
                * (1 if strict else repeated(parent))
            )
            fit.add(parent, grouping(parent), conditional, allowed | (totals == 0), caution)

        def redraw() -> None:
            """Siblings' codes come from the family itself, so it is fitted to its own draws."""
            frame[term] = draw(fit.conditional(), frame, term, self._rng, in_turn=False)
            for parent in chained:
                groupings.pop(parent, None)
            if any(parent in fit.parents for parent in chained):
                fit.regroup({parent: grouping(parent) for parent in chained})

        gains = {parent: gain(parent, prior) for parent in tables}
        shortlist = sorted((p for p in tables if gains[p] > 0), key=lambda p: -gains[p])
        chained = [parent for parent in chained if parent in shortlist]
        shortlist = [parent for parent in shortlist if parent not in chained][:SHORTLIST]
        fixing = [p for p in shortlist if _fixes(tables[p])][:1]
        for parent in dict.fromkeys((*fixing, *slot.required)):
            add(parent)
        if fixing:
            return fit.conditional()
        for most in ROUNDS:
            waiting = [parent for parent in shortlist if parent not in fit.parents]
            if fit.parents:
                gains = {parent: gain(parent, fit.foreseen(grouping(parent))) for parent in waiting}
            chosen = sorted((p for p in waiting if gains[p] > 0), key=lambda p: -gains[p])[:most]
            for parent in chosen:
                add(parent)
            if not chosen:
                break
            if len(fit.parents) > 1:
                fit.sweep(BOOST)
        for parent in [p for p in shortlist if p not in fit.parents and p not in slot.fine]:
            allowed = _allowed(tables[parent], repeated(parent, 1)) | (prior == 0)
            if not allowed.all() and len(fit.parents) < sum(ROUNDS) + MOST_RULES:
                if (fit.foreseen(grouping(parent)) * ~allowed).max() > 1e-6:
                    fit.forbid(parent, grouping(parent), allowed)
        if chained:
            redraw()
            chained = [p for p in chained if gain(p, fit.foreseen(grouping(p))) > 0]
            for parent in chained[:1]:
                add(parent)
            for _ in range(CHAIN_ROUNDS if chained else 0):
                fit.sweep(BOOST)
                redraw()
        for left in reversed(range(SWEEPS if len(fit.parents) > 1 else 1)):
            fit.sweep(BOOST if left else 1.0)
        return fit.conditional()

    def _sparse_table(self, frame: Frame, slot: Slot, marginal: Ints) -> SparseTable:
        """A category given its group and the one parent that tells most of it within the group."""
        encoder = frame.blueprint.column_of(slot.table, slot.term).encoder
        assert isinstance(encoder, Categories)
        groups, group = np.array(encoder.groups), Term("group", slot.term.name)
        within = marginal / np.maximum(np.bincount(groups, marginal)[groups], 1)
        seen = np.flatnonzero(marginal) if marginal.any() else np.zeros(1, np.int64)
        weights = np.maximum(marginal[seen], 1).astype(np.float32)
        best = SparseTable(
            (group,), np.column_stack([groups[seen], seen]).astype(np.int32), weights
        )
        best_gain = 0.0
        for parent in parents_of(frame.blueprint, slot):
            parents, codes, counts = self._evidence.cells(slot.table, parent, slot.term)
            contexts = parents.astype(np.int64) * (groups.max() + 1) + groups[codes]
            gain = held_out_gain(contexts, counts, within[codes])
            if parent in slot.fine and (
                is_function(parents, codes, counts) or is_function(codes, parents, counts)
            ):
                gain += 100.0 * counts.sum()  # a code and its label must stay together
            if gain > best_gain:
                cells = np.column_stack([groups[codes], parents, codes]).astype(np.int32)
                best, best_gain = (
                    SparseTable((group, parent), cells, counts.astype(np.float32)),
                    gain,
                )
        return best


def _allowed(counts: Ints, repeated: float) -> Mask:
    """All cells but the empty ones that chance would not have left empty."""
    allowed: Mask = (counts > 0) | (independent(counts) < NEVER * repeated)
    return allowed


def _fixes(counts: Ints) -> bool:
    if np.count_nonzero(counts) > len(counts):
        return False
    parents, codes = np.nonzero(counts)
    return is_function(parents, codes, counts[parents, codes])
