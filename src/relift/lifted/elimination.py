"""Lifted variable elimination: remove the logical variables, then eliminate what is left.

Summing out comes first, the smallest table first. When nothing can be summed out, a bundle is
counted, and failing that two are paired. When none of these applies, the smallest cell of each
part that is stuck is grounded, and the work starts again.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from relift.lifted.bundles import Atom, Bundle, Cell, Piece, logvars_of
from relift.lifted.histograms import histogram_count, log_multiplicities
from relift.lifted.operators import (
    Count,
    Drawn,
    Pairing,
    Rewrite,
    Step,
    SumOut,
    aligned_atoms,
    spread_counts,
)
from relift.lifted.parfactors import ParfactorGraph, Selection
from relift.lifted.shattering import Shattered
from relift.tables.arrays import Floats
from relift.tables.elimination import Elimination
from relift.tables.factor import Factor
from relift.tables.ordering import MAX_CELLS, TooLarge

_MAX_LIFTED_CELLS = MAX_CELLS // 4
_WORTH_GROUNDING = 64
"""If counts over cells this small do not fit, their individuals may, in a better order."""


class LiftedElimination:
    """One pass gives ln Z. The way back gives every marginal, or exact samples."""

    def __init__(self, shattered: Shattered) -> None:
        self.shattered = shattered
        self._steps: list[Step] = []
        self._draws: list[SumOut | Pairing | Bundle] = []
        self._settled: list[Piece] = []
        self._open: dict[Bundle, dict[Piece, None]] = defaultdict(dict)
        self._changed: dict[Bundle, None] = {}
        self._live: dict[Bundle, None] = {}
        # A piece of ones on each bundle: its belief is the bundle's marginal.
        self._probes: dict[Bundle, Piece] = {}
        for states in shattered.states.values():
            for bundle in states.values():
                if isinstance(bundle, Bundle):
                    self._probes[bundle] = Factor((bundle.atom,), np.zeros(bundle.size))
                    self._wake(bundle)
        for piece in (*self._probes.values(), *shattered.pieces):
            self._add(piece)

    def run(self) -> list[Cell]:
        """Eliminate everything, or else return the cells that must be grounded."""
        while self._live:
            self._sum_out_all()
            if self._live and not (self._count() or self._pair()):
                return self._stuck()
        try:
            self._ground = Elimination(self._settled)
        except TooLarge:
            counted = (each for each in self._draws if isinstance(each, Bundle))
            cells = {
                each.counted[0].logvars[each.counted[1]].cell for each in counted if each.counted
            }
            if small := [cell for cell in cells if cell.size <= _WORTH_GROUNDING]:
                return small
            raise
        self.log_z = float(self._ground.result.values)
        return []

    @property
    def widest(self) -> int:
        """The most numbers that drawing one sample of one count takes."""
        counts = (each for each in self._draws if isinstance(each, Bundle))
        sizes = (each.size * math.prod(x.cell.size for x in each.logvars) for each in counts)
        return max(sizes, default=1)

    def marginals(self) -> dict[Bundle, Floats]:
        beliefs = dict(zip(self._settled, self._ground.beliefs(), strict=True))
        for step in reversed(self._steps):
            beliefs.update(zip(step.inputs, step.beliefs(beliefs.pop(step.output)), strict=True))
        return {each: beliefs[probe] / beliefs[probe].sum() for each, probe in self._probes.items()}

    def sample(self, count: int, rng: np.random.Generator) -> Drawn:
        drawn = {atom.bundle: values for atom, values in self._ground.sample(count, rng).items()}
        for step in reversed(self._draws):
            if isinstance(step, Bundle):
                spread_counts(step, drawn, rng)
            else:
                step.draw(drawn, count, rng)
        return drawn

    def _wake(self, bundle: Bundle) -> None:
        if bundle.logvars:
            self._live[bundle] = self._changed[bundle] = None

    def _add(self, piece: Piece) -> None:
        """A piece is listed under its bundles, and under every bundle that one of them counts."""
        if not any(atom.logvars or atom.bundle.counted for atom in piece.variables):
            self._settled.append(piece)
            return
        waits = [bundle for bundle in _mentioned(piece) if bundle in self._live]
        for bundle in waits:
            self._open[bundle][piece] = self._changed[bundle] = None
        if not waits:
            self._settled.append(piece)

    def _remove(self, piece: Piece) -> None:
        for bundle in _mentioned(piece):
            if bundle in self._live:
                self._open[bundle].pop(piece, None)
                self._changed[bundle] = None

    def _apply(self, step: Step) -> None:
        self._steps.append(step)
        for piece in step.inputs:
            self._remove(piece)
        self._add(step.output)

    def _sum_out_all(self) -> None:
        queue: list[tuple[int, int, Bundle]] = []
        tickets: dict[Bundle, int] = {}
        clock = itertools.count()
        while self._changed or queue:
            # A bundle in very many pieces is priced once all else is done, not after each step.
            for bundle in [b for b in self._changed if not queue or len(self._open[b]) < 32]:
                del self._changed[bundle]
                tickets[bundle] = next(clock)
                if bundle in self._live and (cost := self._cost(bundle)) <= _MAX_LIFTED_CELLS:
                    heapq.heappush(queue, (int(cost), tickets[bundle], bundle))
            if queue:
                _, ticket, bundle = heapq.heappop(queue)
                if tickets[bundle] == ticket and bundle not in self._changed:
                    self._retire(bundle)

    def _cost(self, bundle: Bundle) -> float:
        """The cells that summing out takes; 0 if only its count is left; ∞ if it is not allowed."""
        pieces = self._open[bundle]
        uses = [sum(atom.bundle is bundle for atom in piece.variables) for piece in pieces]
        if not any(uses):
            return 0 if len(_counts_in(pieces, bundle)) == 1 else math.inf
        if _counts_in(pieces, bundle) or any(
            used != 1 or len(logvars_of(piece.variables)) > len(bundle.logvars)
            for piece, used in zip(pieces, uses, strict=True)
        ):
            return math.inf
        scope = {atom for piece in pieces for atom in aligned_atoms(piece, bundle)}
        return math.prod(atom.bundle.size for atom in scope)

    def _retire(self, bundle: Bundle) -> None:
        pieces = list(self._open[bundle])
        if not (counts := _counts_in(pieces, bundle)):
            step = SumOut(bundle, pieces)
            self._apply(step)
            self._draws.append(step)
            del self._live[bundle]
            return
        # Only the histogram is left. Weighted by the assignments that have it, it is a variable
        # like any other.
        [count] = counts
        assert count.counted is not None
        weights = log_multiplicities(bundle.individuals(count.counted[1]), bundle.size)
        for piece in pieces:
            self._remove(piece)
        del self._live[bundle]
        self._wake(count)
        self._draws.append(count)
        for piece in (*pieces, Factor((count.atom,), weights)):
            self._add(piece)

    def _count(self) -> bool:
        """Convert, in each piece that allows it, the bundles that are cheapest to count."""
        offers: list[tuple[int, int, Bundle, int]] = []
        for bundle in self._live:
            pieces = self._open[bundle]
            begun = [each.counted[1] for each in _counts_in(pieces, bundle) if each.counted]
            for position in begun[:1] or range(len(bundle.logvars)):
                if not begun and not any(_blocks(piece, bundle) for piece in pieces):
                    continue
                individuals = bundle.individuals(position)
                if min(individuals, bundle.size) > 64 and not begun:
                    continue
                cost = 0 if begun else histogram_count(individuals, bundle.size)
                if cost <= _MAX_LIFTED_CELLS:
                    offers.append((cost, len(offers), bundle, position))
        touched: set[Bundle] = set()
        for _, _, bundle, position in sorted(offers):
            if bundle in touched:
                continue
            near = {each for piece in self._open[bundle] for each in _mentioned(piece)}
            begun_already = bool(_counts_in(self._open[bundle], bundle))
            convertible = {
                piece: atom
                for piece in self._open[bundle]
                if (atom := _countable(piece, bundle, position)) is not None
            }
            if begun_already or any(_blocks(piece, bundle) for piece in convertible):
                for piece, atom in convertible.items():
                    self._apply(Count(piece, atom, position))
                if convertible:
                    touched |= near
        return bool(touched)

    def _pair(self) -> bool:
        for bundle in self._live:
            for piece in self._open[bundle] if len(bundle.logvars) == 1 else ():
                for first, second in itertools.combinations(piece.variables, 2):
                    if len(first.logvars) != 1 or first.logvars != second.logvars:
                        continue
                    if not (first.bundle in self._live and second.bundle in self._live):
                        continue
                    cell, size = first.logvars[0].cell, first.bundle.size * second.bundle.size
                    if size <= 64 and histogram_count(cell.size, size) * size <= _MAX_LIFTED_CELLS:
                        self._join(Pairing(first.bundle, second.bundle))
                        return True
        return False

    def _join(self, pairing: Pairing) -> None:
        self._wake(pairing.joint)
        for piece in {piece: None for side in pairing.sides for piece in self._open[side]}:
            self._apply(Rewrite(piece, pairing))
        for side in pairing.sides:
            del self._live[side]
        self._draws.append(pairing)

    def _stuck(self) -> list[Cell]:
        """The smallest cell of each connected part of what is left."""
        cells, seen = [], set()
        for start in self._live:
            if start in seen:
                continue
            part = [start]
            seen.add(start)
            for bundle in part:
                for other in (each for piece in self._open[bundle] for each in _mentioned(piece)):
                    if other in self._live and other not in seen:
                        seen.add(other)
                        part.append(other)
            logvars = (logvar for bundle in part for logvar in bundle.logvars)
            cells.append(min((logvar.cell for logvar in logvars), key=lambda cell: cell.size))
        return cells


def _mentioned(piece: Piece) -> Iterator[Bundle]:
    for atom in piece.variables:
        yield atom.bundle
        if atom.bundle.counted:
            yield atom.bundle.counted[0]


def _counts_in(pieces: Iterable[Piece], bundle: Bundle) -> list[Bundle]:
    if not bundle.counts:
        return []
    present = {atom.bundle for piece in pieces for atom in piece.variables}
    return [count for count in bundle.counts.values() if count in present]


def _blocks(piece: Piece, bundle: Bundle) -> bool:
    """Whether the piece has a logical variable that the bundle lacks."""
    return len(logvars_of(piece.variables)) > len(bundle.logvars)


def _countable(piece: Piece, bundle: Bundle, position: int) -> Atom | None:
    """An atom of the bundle that has a logical variable to itself, if counting it would fit."""
    for atom in piece.variables:
        if atom.bundle is bundle:
            logvar = atom.logvars[position]
            if sum(logvar in each.logvars for each in piece.variables) == 1:
                cells = math.prod(each.bundle.size for each in Count.scope(piece, atom, position))
                if cells * bundle.size <= MAX_CELLS:
                    return atom
    return None


def eliminate(
    graph: ParfactorGraph, observations: Sequence[tuple[Selection, int]]
) -> LiftedElimination:
    grounded: list[Cell] = []
    while True:
        try:
            elimination = LiftedElimination(Shattered(graph, observations, grounded))
            if not (stuck := elimination.run()):
                return elimination
        except TooLarge as error:
            domains = ", ".join(sorted({f"'{cell.domain}'" for cell in grounded})[:5])
            cause = f"No lifted step applies to {domains}, which must be grounded. " * bool(domains)
            smaller = "use smaller domains or less varied evidence, or " * bool(graph.domains)
            raise TooLarge(
                f"{cause}{error} Instead, {smaller}estimate from `relift graph sample`."
            ) from None
        grounded += stuck
