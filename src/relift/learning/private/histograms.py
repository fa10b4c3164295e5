"""What noisy histograms, each finer than the last, say of a quantity's distribution."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from relift.counting.expressions import Bin, Expression, apply
from relift.encoding.encoders import EMPTY, Bins
from relift.encoding.notation import Notation
from relift.learning.private.grids import FEW_TICKS, round_cuts, ticks_per_unit
from relift.privacy.counter import Noisy
from relift.tables.arrays import Floats, Ints, Mask

# In standard deviations of the noise: a cell shows by itself, or beside one that does, or stays.
ALONE, BESIDE, STAYS = 4.5, 1.0, 3.0
MOST_BINS = 24


@dataclass(frozen=True)
class Histogram:
    """Cell i + 1 holds the ticks from `lows[i]` up to `ends[i]`, and cell 0 the empty cells.

    A value in no cell counts for the one below it, or else the first. `counts` and `covariance`
    are a normal posterior.
    """

    notation: Notation
    lows: tuple[int, ...]
    ends: tuple[int, ...]
    counts: Floats
    covariance: Floats

    @property
    def size(self) -> int:
        return len(self.lows) + 1

    @property
    def filled(self) -> float:
        return max(float(self.counts[1:].sum()), 1.0)

    @property
    def is_exact(self) -> bool:
        """Whether every cell is one value."""
        return sum(self.ends) - sum(self.lows) == len(self.lows)

    @property
    def is_concentrated(self) -> bool:
        """Whether one cell, which could still be cut, holds most of the values."""
        wide = np.subtract(self.ends, self.lows) > FEW_TICKS
        return bool((self.counts[1:][wide] > 0.7 * self.filled).any())

    def code(self, quantity: Expression) -> Expression:
        return cell_code(quantity, self.lows, self.notation)

    def updated(self, noisy: Noisy) -> "Histogram":
        """The posterior after one more measurement of these very cells."""
        spread = self.covariance + noisy.deviation**2 * np.eye(self.size)
        gain = np.linalg.solve(spread, self.covariance).T
        counts = self.counts + gain @ (noisy.counts - self.counts)
        return replace(self, counts=counts, covariance=gain * noisy.deviation**2)

    def refined(self, pieces: int) -> "Histogram":
        """Cut so that no cell is expected to hold much more than one part in `pieces`."""
        few = sum(self.ends) - sum(self.lows) <= FEW_TICKS
        cuts = {}
        for i, (low, end) in enumerate(zip(self.lows, self.ends, strict=True)):
            parts = end - low if few else round(self.counts[i + 1] * pieces / self.filled + 0.2)
            clear = self.counts[i + 1] / self._deviations[i + 1]
            if end - low <= 5 and clear > (STAYS if low < 0 else STAYS * (end - low)):
                parts = end - low  # codes and small counts, whose neighbours say little of them
            cuts[i] = round_cuts(low, end, parts) if parts > 1 else []
        return self._cut(cuts, {})

    def with_spikes(self, spikes: Mapping[int, float]) -> "Histogram":
        """Give each of these ticks a cell of its own, with about the given count."""
        cuts = {
            i: sorted({e for tick in spikes for e in (tick, tick + 1) if low < e < end})
            for i, (low, end) in enumerate(zip(self.lows, self.ends, strict=True))
        }
        return self._cut(cuts, spikes)

    def bins(self) -> tuple[Bins, Floats, Floats]:
        """The encoder, without the cells that hold only noise, and its codes' counts and variances."""
        kept = self._credible()
        counts = np.maximum(self.counts[kept + 1], 1e-6)
        firsts = runs_of_equal_weight(counts, MOST_BINS)
        pieces = [self._pieces(i, kept) for i in kept]
        unit = ticks_per_unit(self.notation)
        lows, ends, shares = np.concatenate(pieces).T
        encoder = Bins(
            self.notation,
            tuple(sum(map(len, pieces[:first])) for first in firsts),
            tuple((lows / unit).tolist()),
            tuple(((ends - 1) / unit).tolist()),
            (0.0 if self.notation.decimals is None else 1 / unit,) * len(lows),
            tuple((shares * np.repeat(counts, list(map(len, pieces)))).tolist()),
        )
        variances = self._deviations**2
        return (
            encoder,
            np.append(self.counts[EMPTY], np.add.reduceat(counts, firsts)),
            np.append(variances[EMPTY], np.add.reduceat(variances[kept + 1], firsts)),
        )

    def _credible(self) -> Ints:
        """The cells that are clearly filled, and the faint ones that their neighbours vouch for."""
        clear = self.counts[1:] / self._deviations[1:]
        widths = np.subtract(self.ends, self.lows, dtype=float)
        density = self.counts[1:] / widths
        touches = np.equal(self.ends[:-1], self.lows[1:])
        kept = clear >= min(STAYS, clear.max())
        for _ in range(2):
            offered = np.where(kept, density, np.inf)
            below = np.append(np.inf, np.where(touches, offered[:-1], np.inf))
            above = np.append(np.where(touches, offered[1:], np.inf), np.inf)
            beside = np.minimum(below, above)
            is_tail = (widths > 5) & np.isfinite(beside)
            kept |= (clear > BESIDE) & (is_tail | (density > 0.15 * beside))
        return np.flatnonzero(kept)

    def _pieces(self, i: int, kept: Ints) -> Floats:
        """The low, end and share of each part of a cell. An outermost cell thins out."""
        low, end = self.lows[i], self.ends[i]
        edges = [low + (end - low) * part // 4 for part in range(5)]
        if end - low < 8 or len(kept) < 3:
            return np.array([[low, end, 1]], float)
        parts = list(pairwise(edges))
        shares = self._shares(i, parts, {})
        if i in (kept[0], kept[-1]):
            inner = kept[1] if i == kept[0] else kept[-2]
            ratio = self.counts[inner + 1] / (self.ends[inner] - self.lows[inner])
            ratio /= max(self.counts[i + 1], 1e-6) / (end - low)
            fall = np.clip(ratio, 1, 1e4) ** -(0.6 * np.arange(4))
            shares = (fall[::-1] if i == kept[0] else fall) / fall.sum()
            return np.column_stack([np.array(parts, float), shares])[shares > 0.02]
        return np.column_stack([np.array(parts, float), shares])

    @property
    def _deviations(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 1e-12))

    def _cut(self, cuts: Mapping[int, list[int]], spikes: Mapping[int, float]) -> "Histogram":
        cells = [list(pairwise([low, *cuts[i], self.ends[i]])) for i, low in enumerate(self.lows)]
        size = 1 + sum(map(len, cells))
        split, doubt = np.zeros((size, self.size)), np.zeros((size, size))
        split[EMPTY, EMPTY], place = 1, 1
        for i, parts in enumerate(cells):
            shares, block = self._shares(i, parts, spikes), slice(place, place + len(parts))
            split[block, i + 1] = shares
            count = max(self.counts[i + 1], self._deviations[i + 1])
            doubt[block, block] = count**2 * _doubt(shares)
            place += len(parts)
        lows, ends = zip(*(part for parts in cells for part in parts), strict=True)
        covariance = split @ self.covariance @ split.T + doubt
        return Histogram(self.notation, lows, ends, split @ self.counts, covariance)

    def _shares(self, i: int, parts: list[tuple[int, int]], spikes: Mapping[int, float]) -> Floats:
        """How a cell is expected to divide: its density leans towards that of its neighbours."""
        lows, ends = np.array(self.lows, float), np.array(self.ends, float)
        density = np.maximum(self.counts[1:], self._deviations[1:]) / np.maximum(ends - lows, 1)
        smooth = (ends - lows > 1) | (np.arange(len(lows)) == i)
        middles = [(low + end) / 2 for low, end in parts]
        lean = np.interp(middles, (lows + ends)[smooth] / 2, np.log(density[smooth] / density[i]))
        shares = np.exp(np.clip(lean, -2, 1)) * [float(end - low) for low, end in parts]
        known = np.array([spikes.get(low, 0.0) if end == low + 1 else 0.0 for low, end in parts])
        if known.any():
            rest = max(self.counts[i + 1] - known.sum(), 0.1 * known.sum())
            shares = np.where(known > 0, known, rest * shares / shares.sum())
        normalised: Floats = shares / shares.sum()
        return normalised


def _doubt(shares: Floats) -> Floats:
    """The prior covariance of shares that add up to 1: their logs wander, mostly smoothly."""
    places = np.cumsum(shares) - shares / 2
    logs = 0.6 * np.exp(-(np.subtract.outer(places, places) ** 2) / 0.2) + 0.3 * np.eye(len(shares))
    slopes = np.diag(shares) - np.outer(shares, shares)
    evenly = np.eye(len(shares)) - 1 / len(shares)  # a narrow part may still hold a good deal
    covariance: Floats = slopes @ logs @ slopes + evenly * (0.3 / len(shares)) ** 2
    return covariance


def cell_code(quantity: Expression, lows: tuple[int, ...], notation: Notation) -> Expression:
    edges = tuple(low / ticks_per_unit(notation) for low in lows[1:])
    return apply("coalesce", apply("+", Bin(quantity, edges), 1), EMPTY)


def located(
    notation: Notation, edges: list[int], noisy: Noisy, *, declared: bool
) -> Histogram | None:
    """The cells of a public grid that clearly hold values, with their tails; None if none does.

    A `declared` grid has few cells and no absurd ones, so less evidence will do, or none at all.
    """
    clear = noisy.counts[1:] / noisy.deviation
    kept = clear > (ALONE if not declared else STAYS)
    if not kept.any():
        if not declared:
            return None
        kept[:] = True
    for _ in range(3):
        kept |= _beside(kept) & (clear > BESIDE)
    kept |= _beside(kept)
    if declared and len(kept) <= FEW_TICKS:
        kept[:] = True
    cells = np.flatnonzero(kept)
    lows = [edges[i] for i in cells]
    if notation.kind == "number" and lows[0] > 0:  # a long thin tail towards zero
        lows[0] = max(0, edges[0])
    return Histogram(
        notation,
        tuple(lows),
        tuple(edges[i + 1] for i in cells),
        noisy.counts[np.append(EMPTY, cells + 1)],
        noisy.deviation**2 * np.eye(len(cells) + 1),
    )


def _beside(kept: Mask) -> Mask:
    return np.convolve(kept, [1, 0, 1])[1:-1] > 0


def runs_of_equal_weight(weights: Floats, most: int) -> list[int]:
    """The starts of at most `most` runs, made by joining the lightest neighbours first."""
    starts, totals = list(range(len(weights))), [float(weight) for weight in weights]
    while len(starts) > most:
        i = min(range(len(starts) - 1), key=lambda i: math.prod(totals[i : i + 2]))
        totals[i : i + 2] = [totals[i] + totals[i + 1]]
        del starts[i + 1]
    return starts
