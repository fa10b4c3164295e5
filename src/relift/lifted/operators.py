"""The steps of lifted variable elimination.

Each replaces some pieces by one. Run backwards, a step turns the distribution of the new piece's
atoms, in any one of its groundings, into that of the old ones', and draws what it eliminated.
"""

import math
from typing import Protocol, TypeAlias

import numpy as np

from relift.lifted.bundles import Atom, Bundle, Logvar, Piece, choices, logvars_of
from relift.lifted.histograms import histograms, rank
from relift.lifted.shattering import as_power
from relift.tables.arrays import Floats, Ints
from relift.tables.elimination import conditional, draw, log_product, log_sum
from relift.tables.factor import Factor
from relift.tables.ordering import check_cells

Drawn: TypeAlias = dict[Bundle, Ints]
"""For each bundle an array with an axis for the samples, and one for each logical variable."""


class Step(Protocol):
    inputs: list[Piece]
    output: Piece

    def beliefs(self, belief: Floats) -> list[Floats]: ...


class SumOut:
    """Sum out every variable of a bundle at once: each has factors of its own, all alike."""

    def __init__(self, bundle: Bundle, inputs: list[Piece]) -> None:
        self.bundle, self.inputs = bundle, inputs
        self._aligned = [Factor(aligned_atoms(piece, bundle), piece.values) for piece in inputs]
        atoms = (atom for piece in self._aligned for atom in piece.variables)
        self._scope = tuple(dict.fromkeys([bundle.atom, *atoms]))
        copies = as_power(choices(bundle.logvars, logvars_of(self._scope[1:])))
        self.output = Factor(self._scope[1:], np.asarray(log_sum(self._product()) * copies))

    def _product(self) -> Floats:
        return log_product(self._aligned, self._scope)

    def beliefs(self, belief: Floats) -> list[Floats]:
        joint = Factor(self._scope, conditional(self._product()) * belief)
        return [joint.marginal(piece.variables).values for piece in self._aligned]

    def draw(self, drawn: Drawn, count: int, rng: np.random.Generator) -> None:
        logvars = self.bundle.logvars
        shape = (count, *(logvar.cell.size for logvar in logvars))
        axes = ("sample", *logvars)
        others = [
            Factor(("sample", *atom.logvars), drawn[atom.bundle]).aligned(axes)
            for atom in self._scope[1:]
        ]
        values = np.arange(self.bundle.size).reshape(-1, *[1] * len(shape))
        logs = self._product()[(values, *others)]
        drawn[self.bundle] = draw(np.broadcast_to(logs, (self.bundle.size, *shape)), rng)


def aligned_atoms(piece: Piece, bundle: Bundle) -> tuple[Atom, ...]:
    """The piece's atoms, with its logical variables renamed to the bundle's own."""
    own = next(atom for atom in piece.variables if atom.bundle is bundle)
    if own.logvars == bundle.logvars:
        return piece.variables
    renamed = dict(zip(own.logvars, bundle.logvars, strict=True))
    return tuple(
        Atom(atom.bundle, tuple(renamed[each] for each in atom.logvars)) for atom in piece.variables
    )


class Count:
    """Counting conversion: the product over X of φ(R(X)) is that over values v of φ(v)^#v.

    X must differ from the piece's other logical variables of its cell, so the values that those
    individuals have are taken off the histogram.
    """

    def __init__(self, piece: Piece, atom: Atom, position: int) -> None:
        self.inputs, self._atom, self._position = [piece], atom, position
        self._scope = self.scope(piece, atom, position)
        check_cells(math.prod(each.bundle.size for each in self._scope) * atom.bundle.size)
        weights, logs = self._weights(), piece.aligned((atom, *self._scope))
        total = np.zeros([each.bundle.size for each in self._scope])
        for weight, of_value in zip(weights, logs, strict=True):
            total += weight * np.where(weight > 0, of_value, 0.0)
        self.output = Factor(self._scope, total)

    @staticmethod
    def scope(piece: Piece, atom: Atom, position: int) -> tuple[Atom, ...]:
        others = [each for each in piece.variables if each != atom]
        rivals = _rivals(piece, atom, position)
        return tuple(dict.fromkeys([atom.counted(position), *others, *rivals]))

    def _weights(self) -> Ints:
        atom, position, values = self._atom, self._position, self._atom.bundle.size
        counts = histograms(atom.bundle.individuals(position), values)
        weights = Factor((atom, atom.counted(position)), counts.T)
        for rival in _rivals(self.inputs[0], atom, position):
            weights = weights - Factor((atom, rival), np.eye(values, dtype=np.int64))
        return np.asarray(np.maximum(weights.aligned((atom, *self._scope)), 0))

    def beliefs(self, belief: Floats) -> list[Floats]:
        joint = Factor((self._atom, *self._scope), self._weights() * belief)
        return [joint.marginal(self.inputs[0].variables).normalised().values]


def _rivals(piece: Piece, atom: Atom, position: int) -> list[Atom]:
    def at(logvar: Logvar) -> Atom:
        return Atom(atom.bundle, (*atom.logvars[:position], logvar, *atom.logvars[position + 1 :]))

    cell = atom.logvars[position].cell
    others = (each for each in logvars_of(piece.variables) if each not in atom.logvars)
    return [at(logvar) for logvar in others if logvar.cell is cell]


def spread_counts(count: Bundle, drawn: Drawn, rng: np.random.Generator) -> None:
    """Deal each drawn histogram out to its individuals, in a random order."""
    assert count.counted is not None
    bundle, position = count.counted
    cell = bundle.logvars[position].cell
    ends = histograms(bundle.individuals(position), bundle.size).cumsum(axis=1)[drawn[count]]
    keys = rng.random((*drawn[count].shape, cell.size))
    grid: list[Ints] = list(np.indices(keys.shape, sparse=True))
    for axis, logvar in enumerate(count.logvars, 1):
        if logvar.cell is cell:
            keys += grid[axis] == grid[-1]  # an individual is not among its own others
    turns = keys.argsort(axis=-1).argsort(axis=-1)
    values = (ends[..., :-1, None] <= turns[..., None, :]).sum(axis=-2)
    drawn[bundle] = np.moveaxis(values, -1, position + 1)


class Pairing:
    """Two bundles over one cell as one whose values are pairs, so that both can be counted."""

    def __init__(self, first: Bundle, second: Bundle) -> None:
        self.joint = Bundle(first.logvars, first.size * second.size)
        self.sides = dict(
            zip((first, second), np.divmod(np.arange(self.joint.size), second.size), strict=True)
        )

    def replacement(self, atom: Atom) -> tuple[Atom, Ints]:
        """The atom that now decides this one, and for each of its values the old atom's."""
        if atom.bundle in self.sides:
            return Atom(self.joint, atom.logvars), self.sides[atom.bundle]
        if atom.bundle.counted and (side := atom.bundle.counted[0]) in self.sides:
            individuals = side.individuals(0)
            projection = np.eye(side.size, dtype=np.int64)[self.sides[side]]
            counts = histograms(individuals, self.joint.size) @ projection
            return self.joint.count(0).atom, rank(counts, individuals)
        return atom, np.arange(atom.bundle.size)

    def draw(self, drawn: Drawn, count: int, rng: np.random.Generator) -> None:
        for side, values in self.sides.items():
            drawn[side] = values[drawn[self.joint]]
            for counts in side.counts.values():
                seen = (drawn[side][..., None] == np.arange(side.size)).sum(axis=1)
                drawn[counts] = rank(seen, side.individuals(0))


class Rewrite:
    """One piece, in terms of a pairing."""

    def __init__(self, piece: Piece, pairing: Pairing) -> None:
        self.inputs = [piece]
        replaced = [pairing.replacement(atom) for atom in piece.variables]
        scope = tuple(dict.fromkeys(atom for atom, _ in replaced))
        check_cells(math.prod(atom.bundle.size for atom in scope))
        self._index = tuple(Factor((atom,), values).aligned(scope) for atom, values in replaced)
        self.output = Factor(scope, piece.values[self._index])

    def beliefs(self, belief: Floats) -> list[Floats]:
        old = np.zeros(self.inputs[0].values.shape)
        np.add.at(old, self._index, belief)
        return [old]
