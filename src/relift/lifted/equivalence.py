"""Sort tables into classes: equal up to the order of their arguments, or ε-equivalent.

Both functions take tables whose axes have the same `ranges`, and give for each table the number of
the first table of its class, and the order of axes that aligns it with the class.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from relift.lifted.neighbours import Neighbours
from relift.lifted.symmetry import (
    Axes,
    fingerprint,
    histogram_codes,
    listed_orders,
    order_between,
)
from relift.tables.arrays import Floats, Ints

ROUNDING = 1e-12
"""0.22 / 0.2 exceeds 1.1 in floating point, and must count as equal to it."""
_KEY_LENGTH = 16
_LOG_OF_ZERO = -1e6


def exchangeable(tables: Sequence[Floats], ranges: Axes) -> list[tuple[int, Axes]]:
    identity = tuple(range(len(ranges)))
    if len(tables) == 1:
        return [(0, identity)]
    found: list[tuple[int, Axes]] = []
    if listed := listed_orders(tables[0].shape, ranges):
        orders, cells = listed
        firsts: dict[bytes, int] = {}
        for number, table in enumerate(tables):
            spelled = [row.tobytes() for row in table.ravel()[cells]]
            least = min(spelled)
            found.append((firsts.setdefault(least, number), orders[spelled.index(least)]))
        return found
    candidates: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for number, table in enumerate(tables):
        alike = candidates[fingerprint(table, ranges)]
        for first in alike:
            if (order := order_between(table, tables[first], tables[first], ranges)) is not None:
                found.append((first, order))
                break
        else:
            alike.append(number)
            found.append((number, identity))
    return found


@np.errstate(over="ignore")
def equivalent(tables: Sequence[Floats], ranges: Axes, tolerance: float) -> list[tuple[int, Axes]]:
    """Each table joins the class of least squared error whose every member it is equivalent to.

    A class keeps the least and the greatest potential of each cell, which decides that at once. A
    table that founds a class announces it to its neighbours, so no table is compared with
    classes that are far away.
    """
    identity = tuple(range(len(ranges)))
    if len(tables) == 1:
        return [(0, identity)]
    shape, ratio = tables[0].shape, (1 + tolerance) * (1 + ROUNDING)
    rows = np.stack([table.ravel() for table in tables])
    keys = _keys(rows, histogram_codes(shape, ranges))
    neighbours = Neighbours(keys, math.log(ratio) + ROUNDING)
    floor, ceiling = rows / ratio, rows * ratio
    total, size = rows.copy(), np.ones(len(rows))
    scatter = np.zeros(len(rows))
    listed = listed_orders(shape, ranges)

    def alignments(number: int, near: Ints) -> tuple[Ints, list[Axes], Floats]:
        """The classes that the table may join, each with an order and the table in that order."""
        if listed:
            turned = rows[number][listed[1]]
            fits = (floor.take(near, 0)[:, None] <= turned) & (
                turned <= ceiling.take(near, 0)[:, None]
            )
            classes, ways = np.logical_and.reduce(fits, axis=2).nonzero()
            return near[classes], [listed[0][way] for way in ways.tolist()], turned.take(ways, 0)
        table = tables[number]
        tried = {
            first: order_between(
                table, floor[first].reshape(shape), ceiling[first].reshape(shape), ranges
            )
            for first in near
        }
        orders = {first: order for first, order in tried.items() if order is not None}
        turned = np.array([table.transpose(order).ravel() for order in orders.values()])
        return np.array(list(orders)), list(orders.values()), turned

    announced: dict[int, list[int]] = defaultdict(list)
    found: list[tuple[int, Axes]] = []
    for number in range(len(rows)):
        orders: list[Axes] = []
        if near := announced.pop(number, None):
            classes, orders, turned = alignments(number, np.array(near))
        if not orders:
            found.append((number, identity))
            for neighbour in neighbours.after(number).tolist():
                announced[neighbour].append(number)
            continue
        # The squared error against all members is their scatter plus that against their mean.
        members = size[classes]
        gaps = ((turned - total.take(classes, 0) / members[:, None]) ** 2).sum(axis=1)
        best = int((scatter[classes] + members * gaps).argmin())
        first, row = int(classes[best]), turned[best]
        np.maximum(floor[first], row / ratio, out=floor[first])
        np.minimum(ceiling[first], row * ratio, out=ceiling[first])
        scatter[first] += gaps[best] * size[first] / (size[first] + 1)
        total[first] += row
        size[first] += 1
        found.append((first, orders[best]))
    return found


def _keys(rows: Floats, histograms: Ints) -> Floats:
    """Log potentials, sorted within each histogram: within ln(1 + ε) for equivalent tables."""
    logs = np.log(rows, out=np.full_like(rows, _LOG_OF_ZERO), where=rows > 0)
    order = np.lexsort((logs, np.broadcast_to(histograms, rows.shape)))
    chosen = np.linspace(0, rows.shape[1] - 1, min(_KEY_LENGTH, rows.shape[1])).astype(np.int64)
    return np.take_along_axis(logs, order[:, chosen], axis=1)
