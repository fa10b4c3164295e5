"""Fit a log-linear conditional to two-way tables, on a population of particles.

The particles supply the joint distribution of the parents, which the tables do not hold. Iterative
proportional fitting then scales one factor at a time until the particles, were they to draw the
term, would reproduce every table.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relift.model.conditionals import LogLinear
from relift.model.terms import Term
from relift.tables.arrays import Floats, Ints, Mask

LARGEST_STEP = 30.0
LARGEST_FACTOR = 1e4
TINY = np.float32(1e-30)
CENTRING_STEPS = 8
DENSE_CODES = 64


class Grouping:
    """The particles, by their code in one term."""

    def __init__(self, codes: Ints, size: int) -> None:
        self.codes = codes.astype(np.intp)
        self.counts = np.bincount(self.codes, minlength=size)
        self._indicators: Floats | None = None

    def sums(self, weights: Floats) -> Floats:
        size, width = len(self.counts), weights.shape[1]
        if size > DENSE_CODES:
            cells = (self.codes[:, None] * width + np.arange(width)).ravel()
            sums = np.bincount(cells, weights.ravel(), size * width)
            return np.asarray(sums, np.float64).reshape(size, width)
        if self._indicators is None:
            self._indicators = np.zeros((size, len(self.codes)), np.float32)
            self._indicators[self.codes, np.arange(len(self.codes))] = 1
        return self._indicators @ weights


@dataclass
class _Margin:
    grouping: Grouping
    conditional: Floats | None  # to be reproduced; None if the factor only holds zeros
    factor: Floats
    caution: float = 0.0  # as a share of the particles
    target: Floats | None = None


class Fit:
    def __init__(self, prior: Floats, particles: int) -> None:
        self._prior = (prior / prior.sum()).astype(np.float32)
        self._margins: dict[Term, _Margin] = {}
        self._ones = np.ones(len(prior), np.float32)
        self._weights = np.tile(self._prior, (particles, 1))

    @property
    def parents(self) -> tuple[Term, ...]:
        return tuple(self._margins)

    def foreseen(self, grouping: Grouping) -> Floats:
        """The term's distribution for each code of another, as the fit stands."""
        sums = grouping.sums(self._weights) + 1e-6 * self._prior
        conditional: Floats = sums / sums.sum(axis=1, keepdims=True)
        return conditional

    def add(
        self,
        parent: Term,
        grouping: Grouping,
        conditional: Floats,
        foreseen: Floats,
        allowed: Mask,
        caution: float,
    ) -> None:
        """Take a parent, with the conditional that it should give.

        `caution` draws each cell of the factor towards 1 with the weight of that share of the
        particles. It keeps the factor from chasing a cell that the others do not let it reach.
        """
        counts = np.maximum(grouping.counts, 1)[:, None] / len(self._weights)
        factor = (conditional * counts + caution) / (foreseen * counts + caution)
        factor = np.clip(factor, 1 / LARGEST_FACTOR, LARGEST_FACTOR) * allowed
        self._margins[parent] = _Margin(grouping, conditional, factor.astype(np.float32), caution)
        self._scale(grouping, self._margins[parent].factor)

    def forbid(self, parent: Term, grouping: Grouping, allowed: Mask) -> None:
        self._margins[parent] = _Margin(grouping, None, allowed.astype(np.float32))
        self._scale(grouping, self._margins[parent].factor)

    def regroup(self, groupings: dict[Term, Grouping]) -> None:
        """Go on with other codes for some parents or, given all parents, with other particles."""
        particles = len(next(iter(groupings.values())).codes)
        self._weights = np.tile(self._prior, (particles, 1))
        for parent, margin in self._margins.items():
            if parent in groupings:
                margin.grouping, margin.target = groupings[parent], None
            self._scale(margin.grouping, margin.factor)

    def sweep(self, boost: float = 1.0) -> None:
        """Scale each factor once. A `boost` over 1 oversteps, which converges sooner."""
        for margin in reversed(self._margins.values()):
            if margin.conditional is None:
                continue
            if margin.target is None:
                margin.target = self._target(margin.conditional, margin.grouping.counts)
            caution = margin.caution * len(self._weights)
            reached = margin.grouping.sums(self._weights) + caution * margin.factor
            ratio = (margin.target + caution) / (reached + 1e-9)
            ratio[margin.grouping.counts == 0] = 1
            factor = margin.factor * np.clip(ratio, 1 / LARGEST_STEP, LARGEST_STEP) ** boost
            factor = np.clip(factor, 1 / LARGEST_FACTOR, LARGEST_FACTOR) * (margin.factor > 0)
            step = factor / np.where(margin.factor > 0, margin.factor, 1)
            margin.factor = factor.astype(np.float32)
            self._scale(margin.grouping, step.astype(np.float32))

    def centre(self, groupings: Sequence[Grouping]) -> None:
        """Set the term's own distribution right on particles that the fit has not seen.

        Many factors adapt to the particles at hand, and elsewhere overstate a rare value.
        """
        self.regroup(dict(zip(self._margins, groupings, strict=True)))
        goal, scale = self._goal(), self._ones.copy()
        for _ in range(CENTRING_STEPS):
            reached = scale * ((1 / (self._weights @ scale + TINY)) @ self._weights)
            scale *= np.clip((goal + 0.5) / (reached + 0.5), 0.5, 2)
        first = next(iter(self._margins.values()))
        first.factor = first.factor * scale

    def conditional(self) -> LogLinear:
        return LogLinear(self._prior, self.parents, tuple(m.factor for m in self._margins.values()))

    def _goal(self) -> Floats:
        """The term's counts among these particles, going by its strongest parent."""
        first = next(iter(self._margins.values()))
        if first.conditional is None:
            return np.asarray(self._prior * len(self._weights))
        return first.grouping.counts @ first.conditional

    def _target(self, conditional: Floats, counts: Ints) -> Floats:
        """The table on the particles' own margin, raked so that all tables agree on the term's."""
        target = conditional * counts[:, None]
        goal = self._goal()
        for _ in range(3):
            target = target * (goal / (target.sum(axis=0) + 1e-9))
            target *= (counts / (target.sum(axis=1) + 1e-30))[:, None]
        return target

    def _scale(self, grouping: Grouping, step: Floats) -> None:
        self._weights *= step.take(grouping.codes, axis=0)
        self._weights *= (1 / (self._weights @ self._ones + TINY))[:, None]
