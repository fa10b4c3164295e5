"""Bring a parfactor graph into normal form, with its evidence absorbed."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from relift.lifted.bundles import Atom, Bundle, Cell, Logvar, Piece, choices, logvars_of
from relift.lifted.cells import MAX_PIECES, Cells, order_is_immaterial, placements
from relift.lifted.grounding import Contradiction
from relift.lifted.histograms import histograms, rank
from relift.lifted.parfactors import Argument, ParfactorGraph, Parsed, Selection, spelled
from relift.tables.arrays import Floats, Ints
from relift.tables.factor import Factor
from relift.tables.ordering import TooLarge, check_cells

Place = tuple[Logvar, ...]


def normal(place: Sequence[Logvar]) -> Place:
    """Renumber each cell's logical variables in the order in which they first stand."""
    renamed: dict[Logvar, Logvar] = {}
    for logvar in place:
        if logvar not in renamed:
            renamed[logvar] = Logvar(logvar.cell, sum(each.cell is logvar.cell for each in renamed))
    return tuple([renamed[logvar] for logvar in place])


def free(place: Sequence[Logvar]) -> Place:
    """A cell of one individual leaves nothing to choose."""
    return tuple({logvar: None for logvar in place if logvar.cell.size > 1})


class Shattered:
    """The pieces of a graph, and for each variable and place its bundle or its observed value."""

    def __init__(
        self,
        graph: ParfactorGraph,
        observations: Sequence[tuple[Selection, int]],
        grounded: Collection[Cell] = (),
    ) -> None:
        self.graph, self.cells = graph, Cells(graph, observations, grounded)
        self._check_size()
        known: dict[tuple[str, tuple[Cell, ...]], int] = {}
        for selection, code in observations:
            for cells in itertools.product(*self.options(selection)):
                if known.setdefault((selection.variable, cells), code) != code:
                    raise Contradiction(spelled(selection.variable, cells))
        self.states: dict[str, dict[Place, Bundle | int]] = {}
        for name, variable in graph.variables.items():
            self.states[name] = states = {}
            for place in placements([self.cells.of[domain] for domain in variable.domains]):
                if graph.exists(name, place):
                    key = (name, tuple([logvar.cell for logvar in place]))
                    certain = 0 if len(variable.values) == 1 else known.get(key)
                    bundle = Bundle(free(place), len(variable.values))
                    states[place] = bundle if certain is None else certain
        self.pieces = [piece for parfactor in graph.parsed for piece in self._pieces(parfactor)]

    def options(self, selection: Selection) -> list[list[Cell]]:
        domains = self.graph.variables[selection.variable].domains
        return list(map(self.cells.meeting, domains, selection.spans))

    def place_of(self, name: str, individuals: Sequence[int]) -> Place:
        cells = map(self.cells.holding, self.graph.variables[name].domains, individuals)
        return normal(list(map(Logvar, cells, individuals)))

    def _check_size(self) -> None:
        def places(domains: Sequence[str]) -> int:
            options = [self.cells.of[domain] for domain in domains]
            return math.prod(
                len(cells) + domains[:at].count(domains[at]) for at, cells in enumerate(options)
            )

        # What the graph lists outright is as large as its file, and is never refused.
        pieces = sum(places(variable.domains) - 1 for variable in self.graph.variables.values())
        for parfactor in self.graph.parsed:
            if parfactor.source.allowed is None:
                pieces += places(list(parfactor.logvars.values())) - 1
        if pieces > MAX_PIECES:
            raise TooLarge(
                f"Splitting gives about {pieces:,} factors and variables, "
                f"and the limit is {MAX_PIECES:,}."
            )

    def _pieces(self, parfactor: Parsed) -> Iterator[Piece]:
        domains, allowed = list(parfactor.logvars.values()), parfactor.source.allowed
        places: Iterator[Place] = placements([self.cells.of[domain] for domain in domains])
        if allowed is not None:
            rows = (map(self.cells.holding, domains, row) for row in allowed)
            places = (tuple(Logvar(cell, 0) for cell in row) for row in rows)
        halved = {
            (left, right)
            for left, sign, right in parfactor.constraints
            if sign == "<" and order_is_immaterial(parfactor, left, right)
        }
        logs = Factor((), parfactor.table).log().values * 0.5 ** len(halved)
        for place in places:
            chosen = dict(zip(parfactor.logvars, place, strict=True))
            if all(
                chosen[left] != chosen[right]
                if sign == "!=" or (left, right) in halved
                else chosen[left].cell.spans[0].start < chosen[right].cell.spans[0].start
                for left, sign, right in parfactor.constraints
            ):
                parts = [self._parts(argument, chosen) for argument in parfactor.arguments]
                if all(parts):
                    piece = self._piece(logs, parfactor.arguments, parts)
                    # Logical variables that no atom is left to mention repeat the same factor.
                    copies = choices(free(place), logvars_of(piece.variables)) if place else 1
                    yield Factor(piece.variables, np.asarray(piece.values * as_power(copies)))

    def _parts(
        self, argument: Argument, chosen: dict[str, Logvar]
    ) -> list[tuple[Atom | int, int | None]]:
        """The atoms or observed values that make up an argument; for a count, of how many each."""
        domains, states = (
            self.graph.variables[argument.variable].domains,
            self.states[argument.variable],
        )
        place = [
            chosen[term] if isinstance(term, str) else Logvar(self.cells.holding(domain, term), 0)
            for term, domain in zip(argument.terms, domains, strict=True)
            if term is not None
        ]
        if len(place) == len(domains):
            state = states.get(normal(place))
            if isinstance(state, Bundle):
                return [(Atom(state, free(place)), None)]
            return [] if state is None else [(state, None)]
        position = argument.terms.index(None)
        parts: list[tuple[Atom | int, int | None]] = []
        for cell in self.cells.of[domains[position]]:
            present = [logvar for logvar in dict.fromkeys(place) if logvar.cell is cell]
            rest = cell.size - len(present)
            for logvar in present + [Logvar(cell, -1)] * (rest > 0):
                whole = [*place[:position], logvar, *place[position:]]
                state = states.get(normal(whole))
                if isinstance(state, Bundle):
                    atom = Atom(state, free(whole))
                    if logvar in present or cell.size == 1:
                        parts.append((atom, None))
                    else:
                        parts.append((atom.counted(atom.logvars.index(logvar)), rest))
                elif state is not None:
                    parts.append((state, 1 if logvar in present else rest))
        return parts

    def _piece(
        self,
        logs: Floats,
        arguments: Sequence[Argument],
        parts: list[list[tuple[Atom | int, int | None]]],
    ) -> Piece:
        atoms = tuple({part: None for each in parts for part, _ in each if isinstance(part, Atom)})
        if len(atoms) == len(arguments) and not any(each.counted for each in arguments):
            return Factor(atoms, logs)
        check_cells(math.prod(atom.bundle.size for atom in atoms))
        grid = dict(
            zip(atoms, np.indices([a.bundle.size for a in atoms], sparse=True), strict=True)
        )
        index: list[Ints | int] = []
        for argument, its_parts in zip(arguments, parts, strict=True):
            if not argument.counted:
                part = its_parts[0][0]
                index.append(grid[part] if isinstance(part, Atom) else part)
                continue
            values = len(self.graph.variables[argument.variable].values)
            total = np.zeros(values, dtype=np.int64)
            for part, many in its_parts:
                if isinstance(part, Atom):
                    total = total + histograms(many or 1, values)[grid[part]]
                else:
                    total[..., part] += many or 1
            index.append(rank(total, argument.counted))
        return Factor(atoms, np.asarray(logs[tuple(index)]))


def as_power(copies: int) -> float:
    if copies > 10**200:
        raise TooLarge("The graph stands for more than 10^200 factors.")
    return float(copies)
