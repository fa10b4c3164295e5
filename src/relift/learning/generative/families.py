"""Choose each term's parents by what the family so far fails to explain, and fit it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from relift.encoding.encoders import Bins
from relift.learning.generative.evidence import Evidence
from relift.learning.generative.fitting import Fit, Grouping
from relift.learning.generative.lattice import Slot, is_fine
from relift.learning.generative.scores import deviance, held_out_gain, independent, is_function
from relift.learning.generative.smoothing import backed_off, denoised, is_complete
from relift.learning.generative.tails import fit_tail, ties
from relift.model.conditionals import Conditional, LogLinear
from relift.model.terms import SIBLINGS, Term
from relift.sampling.draws import draw
from relift.sampling.frame import Frame
from relift.tables.arrays import Floats, Ints, Mask

SEARCHED = 3_000  # particles
FITTED = (SEARCHED, 20_000)
SHORTLIST = 24
ROUNDS = (2, 4, 8)  # how many parents each round of the search may add
FEW_VALUES = 6  # such a term is cheap to fit, and gets twice the candidates and a round more
# The deviance that a parent needs for each degree of freedom, of which chance gives 1. In a small
# table a weak dependence hides below that, and is cheap to keep; a large one would only slow down.
LEAST_DEVIANCE = {1_000: 0.5, 5_000: 1.1, 100_000: 1.5}
SLACK = 3.0  # lets in any table of a few cells
RANK_PENALTY = 1.5
SWEEPS = (1.3, 1.3, 1.0)
CHAIN_ROUNDS = 3
BOOST = 1.3
CAUTION = 0.3  # rows
NEVER = 6.0  # an empty cell is a rule if independence would have put so many rows there
MANY_CELLS = 40  # a smaller table has too little noise to tell rows by
MOST_TIES = 2  # a value that one family alone has fixes all else about it, by accident
MOST_RULES = 8
MOST_GROUPINGS = 96


class Particles:
    """Some rows of a frame, that families are fitted on."""

    def __init__(self, frame: Frame, rows: Ints) -> None:
        self.frame, self.rows = frame, rows
        self._groupings: dict[Term, Grouping] = {}

    def by(self, term: Term) -> Grouping:
        codes, known = self.frame.at(term, self.rows), self._groupings.get(term)
        if known is None or not np.array_equal(known.codes, codes):  # a link may have been set
            if len(self._groupings) > MOST_GROUPINGS:
                self._groupings.clear()
            known = self._groupings[term] = Grouping(codes, self.frame.size(term))
        return known


class FamilyFitter:
    def __init__(
        self,
        evidence: Evidence,
        slots: Sequence[Slot],
        family_sizes: Mapping[str, float],
        rng: Generator,
    ) -> None:
        self._evidence, self._family_sizes, self._rng = evidence, family_sizes, rng
        self._slots = {(slot.table, slot.term): slot for slot in slots}
        self._particles: list[Particles] = []

    def __call__(self, frame: Frame, term: Term) -> Conditional:
        slot, marginal = self._slots[frame.table, term], self._evidence.marginal(frame.table, term)
        if is_fine(frame.blueprint, frame.table, term):
            return fit_tail(frame.blueprint, slot, self._evidence)
        if np.count_nonzero(marginal) < 2 or not len(frame):
            prior = marginal if marginal.any() else np.arange(len(marginal)) == 0
            return LogLinear((prior / prior.sum()).astype(np.float32))
        if not self._particles or self._particles[0].frame is not frame:
            rows = self._rng.permutation(len(frame) if frame.typical is None else frame.typical)
            size = min(int(np.clip(1.5 * marginal.sum(), *FITTED)), len(rows))
            rest = rows[size:] if len(rows) > 1.2 * size else rows
            parts = rows[:SEARCHED], rows[:size], rest[:size]
            self._particles = [Particles(frame, np.sort(part)) for part in parts]
        few, many, others = self._particles
        if term.kind == "group" and not term.path:
            category = self._slots[frame.table, Term("column", term.name)]
            tied = ties(frame.blueprint, category, self._evidence)
            slot = replace(slot, required=(*slot.required, *tied[:MOST_TIES]))
        fit = _Search(slot, self._evidence, few, self._family_sizes).run(self._rng)
        if fit.parents:  # the search needs few particles, but their noise would stay in the factors
            fit.regroup({parent: many.by(parent) for parent in fit.parents})
            for boost in SWEEPS[-len(fit.parents) :]:
                fit.sweep(boost)
            if len(fit.parents) > 2:
                fit.centre([others.by(parent) for parent in fit.parents])
        return fit.conditional()


class _Search:
    def __init__(
        self,
        slot: Slot,
        evidence: Evidence,
        particles: Particles,
        family_sizes: Mapping[str, float],
    ) -> None:
        self._slot, self._particles, self._family_sizes = slot, particles, family_sizes
        marginal = evidence.marginal(slot.table, slot.term)
        self._prior = marginal / marginal.sum()
        self._least = np.interp(marginal.sum(), [*LEAST_DEVIANCE], [*LEAST_DEVIANCE.values()])
        self._caution = CAUTION / min(marginal.sum(), FITTED[1])
        self._tables = {
            p: evidence.pair(slot.table, p, slot.term) for p in (*slot.candidates, *slot.fine)
        }
        self._groupings: dict[Term, Grouping] = {}
        self._fit = Fit(self._prior, len(particles.rows))

    def run(self, rng: Generator) -> Fit:
        fit, slot = self._fit, self._slot
        cheap = int(np.count_nonzero(self._prior)) <= FEW_VALUES
        siblings = [p for step in SIBLINGS if (p := slot.term.via(step)) in self._tables]
        others = [parent for parent in self._tables if parent not in siblings]
        ranked = self._ranked(others, fitted=False)
        fixing = [parent for parent in ranked[:SHORTLIST] if _fixes(self._tables[parent])][:1]
        columns = [] if fixing else [p for p in ranked if all(s.way == "parent" for s in p.path)]
        fixed = [parent for parent in columns if _fixes(self._tables[parent].T)][:MOST_TIES]
        for parent in dict.fromkeys((*fixing, *slot.required, *fixed)):
            self._add(parent, strict=True)
        if fixing:
            return fit
        # A parent may tell nothing alone, and much beside another.
        shortlist = list(dict.fromkeys(ranked + others if cheap and self._least < 1.25 else ranked))
        shortlist = shortlist[: SHORTLIST * (1 + cheap)]
        for most in (*ROUNDS, *ROUNDS[-2:-1] * cheap):
            waiting = [parent for parent in shortlist if parent not in fit.parents]
            chosen = self._ranked(waiting, fitted=bool(fit.parents))[:most]
            if not chosen:
                break
            for parent in chosen:
                self._add(parent)
            fit.sweep(BOOST)
        self._forbid([p for p in ranked if p not in fit.parents and p not in slot.fine])
        self._chain(self._ranked(siblings, fitted=False), rng)
        return fit

    def _by(self, parent: Term) -> Grouping:
        if parent not in self._groupings:
            self._groupings[parent] = self._particles.by(parent)
        return self._groupings[parent]

    def _repeats(self, parent: Term) -> float:
        """A parent row's value is counted once for each child, which overstates the evidence."""
        above = parent.path and parent.path[0].way == "parent"
        return self._family_sizes.get(parent.path[0].link, 1.0) if above else 1.0

    def _ranked(self, parents: Sequence[Term], *, fitted: bool) -> list[Term]:
        """Those whose table differs from what the fit, or else the prior, foresees. Best first."""
        merits = {}
        for parent in parents:
            counts = self._tables[parent]
            if np.count_nonzero(counts.any(axis=1)) < 2:
                continue
            foreseen = self._fit.foreseen(self._by(parent)) if fitted else self._prior
            if parent in self._slot.fine:
                cells = np.nonzero(counts)
                gain = held_out_gain(
                    cells[0], counts[cells], np.broadcast_to(foreseen, counts.shape)[cells]
                )
                freedom = 0.0
            else:
                gain, freedom = deviance(counts, foreseen * counts.sum(axis=1, keepdims=True))
            freedom *= self._repeats(parent) ** 0.5  # siblings are neither equal nor independent
            if gain > max(self._least * freedom - SLACK, 0.01):
                merits[parent] = gain - RANK_PENALTY * freedom
        return sorted(merits, key=lambda parent: -merits[parent])

    def _allowed(self, parent: Term) -> Mask:
        """All cells but the empty ones that chance would not have left empty."""
        counts = self._tables[parent]
        allowed: Mask = (counts > 0) | (independent(counts) < NEVER * self._repeats(parent))
        return allowed

    def _add(self, parent: Term, *, strict: bool = False) -> None:
        """A `strict` parent's empty cells are all rules."""
        counts, foreseen = self._tables[parent], self._fit.foreseen(self._by(parent))
        strict |= parent in self._slot.fine and is_complete(counts)
        seen = counts.any(axis=1, keepdims=True)
        allowed = (counts > 0) | ~seen if strict else self._allowed(parent)
        table: Floats = counts.astype(np.float64)
        if not strict and parent in self._slot.fine:
            table = backed_off(counts, foreseen)
        elif not strict and counts.size > MANY_CELLS and _are_columns(parent, self._slot.term):
            ordered = self._is_ordered(parent) and self._is_ordered(self._slot.term)
            table = denoised(counts, foreseen, ordered=ordered)
        table = np.where(seen, table * allowed, foreseen)
        caution = self._caution * (1 if strict else self._repeats(parent) ** 0.5)
        conditional = table / table.sum(axis=1, keepdims=True)
        self._fit.add(parent, self._by(parent), conditional, foreseen, allowed, caution)

    def _is_ordered(self, term: Term) -> bool:
        encoder = self._particles.frame.blueprint.column_of(self._slot.table, term).encoder
        return isinstance(encoder, Bins) and encoder.size > FEW_VALUES

    def _forbid(self, parents: Sequence[Term]) -> None:
        """Take further parents for their zeros alone, where the fit would break them."""
        added = 0
        for parent in parents:
            allowed = self._allowed(parent)
            if added == MOST_RULES or allowed.all():
                continue
            if (self._fit.foreseen(self._by(parent)) * ~allowed).max() > 1e-6:
                self._fit.forbid(parent, self._by(parent), allowed)
                added += 1

    def _chain(self, siblings: Sequence[Term], rng: Generator) -> None:
        """Siblings' codes come from the family itself, so it is fitted to its own draws.

        Each round draws all rows at once, from the codes of the round before, and settles one more
        position. Drawing in turn would let an error grow along the family, and the fit oscillate.
        """
        frame, term, fit = self._particles.frame, self._slot.term, self._fit
        for settled in range(CHAIN_ROUNDS + 1 if siblings else 0):
            codes = draw(fit.conditional(), frame, term, rng, in_turn=False)
            frame[term] = (
                np.where(frame.position < settled, frame[term], codes) if settled else codes
            )
            self._groupings |= {parent: self._particles.by(parent) for parent in siblings}
            if settled:
                fit.regroup({parent: self._groupings[parent] for parent in siblings})
            waiting = [parent for parent in siblings if parent not in fit.parents]
            for parent in self._ranked(waiting, fitted=True)[: 1 + settled] if settled < 2 else ():
                self._add(parent)
            if not any(parent in fit.parents for parent in siblings):
                return
            if settled < CHAIN_ROUNDS:
                fit.sweep(BOOST)


def _are_columns(*terms: Term) -> bool:
    return all(term.kind in ("column", "group") and not term.path for term in terms)


def _fixes(counts: Ints) -> bool:
    if np.count_nonzero(counts) > len(counts):
        return False
    parents, codes = np.nonzero(counts)
    return is_function(parents, codes, counts[parents, codes])
