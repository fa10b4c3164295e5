"""Split each domain into cells, on the evidence, the query and the constraints."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

import numpy as np

from relift.lifted.bundles import Cell, Logvar
from relift.lifted.parfactors import Argument, ParfactorGraph, Parsed, Selection
from relift.tables.ordering import TooLarge

MAX_PIECES = 500_000


class Cells:
    """`grounded` holds the cells, from an earlier split, that must fall into single individuals."""

    def __init__(
        self,
        graph: ParfactorGraph,
        observations: Sequence[tuple[Selection, int]],
        grounded: Collection[Cell] = (),
    ) -> None:
        marks: dict[str, list[tuple[range, Hashable]]] = defaultdict(list)
        for number, (selection, code) in enumerate(observations):
            domains = graph.variables[selection.variable].domains
            for position, (domain, spans) in enumerate(zip(domains, selection.spans, strict=True)):
                # Individuals of whom the same is known stay together, however it was listed.
                mark = (selection.variable, code) if len(domains) == 1 else (number, position)
                marks[domain] += [(span, mark) for span in spans]
        self.alone: dict[str, set[int]] = defaultdict(set)
        """The individuals that had to be grounded."""
        for cell in grounded:
            self._ground(cell.domain, cell.spans)
        named: dict[str, set[int]] = defaultdict(set)
        for parfactor in graph.parsed:
            if parfactor.source.allowed is not None:
                for position, domain in enumerate(parfactor.logvars.values()):
                    self.alone[domain].update(row[position] for row in parfactor.source.allowed)
            for left, sign, right in parfactor.constraints:
                if sign == "<" and not order_is_immaterial(parfactor, left, right):
                    domain = parfactor.logvars[left]
                    self._ground(domain, [range(1, graph.domains[domain] + 1)])
            for argument in parfactor.arguments:
                domains = graph.variables[argument.variable].domains
                for term, domain in zip(argument.terms, domains, strict=True):
                    if isinstance(term, int):
                        named[domain].add(term)
        self.of: dict[str, list[Cell]] = {}
        self._runs: dict[str, tuple[list[int], list[Cell]]] = {}
        for domain, size in graph.domains.items():
            singles = named[domain] | self.alone[domain]
            self._split(domain, size, marks[domain] + [(range(n, n + 1), n) for n in singles])

    def _ground(self, domain: str, spans: Sequence[range]) -> None:
        if sum(map(len, spans)) > MAX_PIECES:
            raise TooLarge(f"That needs more than the limit of {MAX_PIECES:,} ground factors.")
        self.alone[domain].update(*spans)

    def _split(self, domain: str, size: int, marks: list[tuple[range, Hashable]]) -> None:
        cuts = sorted({1, size + 1, *(end for run, _ in marks for end in (run.start, run.stop))})
        found: list[set[Hashable]] = [set() for _ in cuts[1:]]
        for span, mark in marks:
            for run in range(
                bisect.bisect_left(cuts, span.start), bisect.bisect_left(cuts, span.stop)
            ):
                found[run].add(mark)
        signatures = list(map(frozenset, found))
        spans: dict[frozenset[Hashable], list[range]] = defaultdict(list)
        for signature, (start, stop) in zip(signatures, itertools.pairwise(cuts), strict=True):
            runs = spans[signature]
            runs.append(range(runs.pop().start if runs and runs[-1].stop == start else start, stop))
        cells = {key: Cell(domain, tuple(runs), sum(map(len, runs))) for key, runs in spans.items()}
        self.of[domain] = list(cells.values())
        self._runs[domain] = cuts[:-1], [cells[signature] for signature in signatures]

    def holding(self, domain: str, individual: int) -> Cell:
        starts, cells = self._runs[domain]
        return cells[bisect.bisect_right(starts, individual) - 1]

    def meeting(self, domain: str, spans: Iterable[range]) -> list[Cell]:
        starts, cells = self._runs[domain]
        runs = (
            cells[
                bisect.bisect_right(starts, span.start) - 1 : bisect.bisect_left(starts, span.stop)
            ]
            for span in spans
        )
        return list(dict.fromkeys(itertools.chain.from_iterable(runs)))


def placements(options: Sequence[Sequence[Cell]]) -> Iterator[tuple[Logvar, ...]]:
    """Every way to give each position one of its cells, and to say which positions are equal."""

    def extend(placed: tuple[Logvar, ...]) -> Iterator[tuple[Logvar, ...]]:
        if len(placed) == len(options):
            yield placed
            return
        for cell in options[len(placed)]:
            used = len({logvar for logvar in placed if logvar.cell is cell})
            for number in range(min(used + 1, cell.size)):
                yield from extend((*placed, Logvar(cell, number)))

    return extend(())


def order_is_immaterial(parfactor: Parsed, left: str, right: str) -> bool:
    """Whether swapping two logical variables changes nothing: X < Y is then half of X != Y."""
    mentions = [each for each in parfactor.constraints if {left, right} & {each[0], each[2]}]
    if len(mentions) > 1 or left == right or parfactor.source.allowed is not None:
        return False
    swap: dict[object, str] = {left: right, right: left}
    swapped = [
        Argument(each.variable, tuple(swap.get(term, term) for term in each.terms), each.counted)
        for each in parfactor.arguments
    ]
    if set(swapped) != set(parfactor.arguments) or len(set(swapped)) < len(swapped):
        return False
    order = [parfactor.arguments.index(each) for each in swapped]
    return np.array_equal(parfactor.table, parfactor.table.transpose(order))
