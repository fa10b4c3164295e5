"""Plan variable elimination from the scopes alone, before any table is built."""

import heapq
import math
import random
from collections.abc import Collection, Iterable, Mapping, Sequence

from relift.errors import ReliftError
from relift.tables.factor import Variable

MAX_CELLS = 2**26
"""The largest table that inference builds: half a gibibyte."""
_MAX_TOTAL_CELLS = 8 * MAX_CELLS
_MAX_NEIGHBOURS = 40
_CELLS_WORTH_A_TRIAL = 2_000
"""Planning one variable takes about as long as computing this many cells."""
_MAX_TRIALS = 24


class TooLarge(ReliftError):
    """Exact inference would not fit in memory."""


def check_cells(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLarge(
            f"Exact inference needs a table of about 10^{math.log10(cells):.0f} cells, "
            f"and the limit is {MAX_CELLS:,}."
        )


def elimination_order(
    scopes: Iterable[Sequence[Variable]],
    sizes: Mapping[Variable, int],
    keep: Collection[Variable] = (),
) -> list[Variable]:
    """Least fill-in first, tried again with random jolts while that is cheaper than the work."""
    variables = list(sizes)
    number = {variable: position for position, variable in enumerate(variables)}
    neighbours: list[set[int]] = [set() for _ in variables]
    for scope in scopes:
        members = [number[variable] for variable in scope]
        for member in members:
            neighbours[member].update(members)
    for member, around in enumerate(neighbours):
        around.discard(member)
    lengths, kept = list(sizes.values()), {number[variable] for variable in keep}
    check_cells(math.prod(lengths[member] for member in kept))

    cost, order = _least_fill(neighbours, lengths, kept, None)
    jolts = random.Random(0)
    for trial in range(1, min(_MAX_TRIALS, 20_000 // (len(variables) + 1))):
        if cost < trial * len(variables) * _CELLS_WORTH_A_TRIAL:
            break
        cost, order = min((cost, order), _least_fill(neighbours, lengths, kept, jolts))
    if cost > _MAX_TOTAL_CELLS:
        raise TooLarge(
            f"Exact inference over these {len(variables):,} variables needs tables past the limit "
            f"of {MAX_CELLS:,} cells: they are too densely connected."
        )
    return [variables[member] for member in order]


def _least_fill(
    graph: list[set[int]], sizes: list[int], kept: set[int], jolts: random.Random | None
) -> tuple[float, list[int]]:
    """The cells of all tables together, infinite if one would not fit, and the order."""
    neighbours = [set(around) for around in graph]

    def score(member: int) -> tuple[float, float]:
        around = neighbours[member]
        if len(around) > _MAX_NEIGHBOURS:
            return math.inf, math.inf
        cells = sizes[member] * math.prod([sizes[other] for other in around])
        if cells > MAX_CELLS:
            return math.inf, math.inf
        fill = sum(len(around) - 1 - len(around & neighbours[other]) for other in around)
        return fill * (jolts.uniform(1, 1.6) if jolts else 1), cells

    scores = {member: score(member) for member in range(len(sizes)) if member not in kept}
    queue = [(value, member) for member, value in scores.items()]
    heapq.heapify(queue)
    total, order = 0.0, []
    while queue:
        value, member = heapq.heappop(queue)
        if scores.get(member) != value:
            continue
        del scores[member]
        total += value[1]
        order.append(member)
        if total == math.inf:
            break
        around = neighbours[member]
        changed = set(around)
        for other in around:
            neighbours[other].discard(member)
            for joined in around - neighbours[other] - {other}:
                changed |= neighbours[other] & neighbours[joined]
                neighbours[other].add(joined)
        for other in changed:
            if other in scores:
                scores[other] = score(other)
                heapq.heappush(queue, (scores[other], other))
    return total, order
