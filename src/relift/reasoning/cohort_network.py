"""One individual with its first child along each link, as a Bayesian network of small treewidth.

A log-linear family with twenty parents has a normaliser over all twenty, which no table can hold.
So a family keeps its own conditional only where that fits. Otherwise it keeps its most telling
parents, and its table is counted among the model's particles. Either way the parents lie in one
clique of a junction tree that grows with the network, so exact inference always fits.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from relift.model.blueprint import Blueprint
from relift.model.conditionals import VETO, LogLinear
from relift.model.generative import Family, Generative
from relift.model.terms import COHORT, POSITION, Step, Term
from relift.sampling.frame import NO_ROW, Frame
from relift.tables.arrays import Floats, Ints

MAX_VALUES = 400
_MAX_EXACT_CELLS = 20_000
_MAX_COUNTED_CELLS = 2_000
_MAX_CLIQUE_CELLS = 100_000
_SMOOTHING = 0.1  # particles, spread over each row of a counted table


@dataclass(eq=False)
class Node:
    """A term of a table's representative row or, without a term, whether there is such a row.

    Below the root, a term has a last code for "no such row".
    """

    table: str
    term: Term | None
    size: int
    codes: Ints
    parents: list["Node"] = field(default_factory=list)
    tables: list[Floats] = field(default_factory=list)
    """For each cohort of the root, the conditional table, with the node's own axis last."""
    exact: bool = False


class Network:
    def __init__(self, generative: Generative, frames: Mapping[str, Frame], root: str) -> None:
        self.blueprint, self.root, self._frames = generative.blueprint, root, frames
        self.cohorts = max(1, len(self.blueprint.plans[root].cohorts))
        count = len(frames[root])
        self.cohort = np.zeros(count, dtype=np.int64)
        if self.blueprint.plans[root].cohorts:
            self.cohort += frames[root][COHORT]
        self.nodes: dict[tuple[str, Term | None], Node] = {}
        self.left_out: list[Family] = []
        self._cliques: list[set[Node]] = [set()]
        self._rows: dict[str, Ints] = {root: np.arange(count)}
        for family in generative.families:
            if (family.table, family.term) != (root, COHORT) and self._reach(family.table):
                self._add_family(family)
        for plan in self.blueprint.tables:
            self._reach(plan.name)

    def _reach(self, table: str) -> bool:
        """Find each individual's representative row of a table, if the root owns the table."""
        if table in self._rows:
            return True
        owner = self.blueprint.plans[table].owner
        if owner is None or not self._reach(parent := self.blueprint.links[owner].parent):
            return False
        frame = self._frames[table]
        firsts = np.full(len(self._frames[parent]) + 1, NO_ROW)
        firsts[frame.parent_rows[owner][frame.position == 0]] = np.flatnonzero(frame.position == 0)
        firsts[NO_ROW] = NO_ROW
        rows = self._rows[table] = firsts[self._rows[parent]]
        node = Node(table, None, 2, (rows != NO_ROW).astype(np.int64))
        degree = self.nodes.get((parent, Term("degree", owner)), self.nodes.get((parent, None)))
        node.parents = [degree] if degree else []
        self._count(node)
        self._attach(node)
        return True

    def _add_family(self, family: Family) -> None:
        table, term, rows = family.table, family.term, self._rows[family.table]
        size = self.blueprint.size(table, term)
        if size > MAX_VALUES:
            self.left_out.append(family)
            return
        size += table != self.root and not term.path
        codes = np.append(self._frames[table][term].astype(np.int64), size - 1)[rows]
        node = Node(table, term, size, codes)
        sources = [self._source(table, parent) for parent in family.conditional.parents]
        there = [self.nodes[table, None]] if table != self.root else []
        node.parents = list(dict.fromkeys([*there, *(s for s in sources if isinstance(s, Node))]))
        node.exact = (
            None not in sources
            and isinstance(family.conditional, LogLinear)
            and is_plain(self.blueprint, table, term)
            and self._fits(node, node.parents, _MAX_EXACT_CELLS)
        )
        if node.exact and isinstance(family.conditional, LogLinear):
            node.tables = list(self._own_tables(node, family.conditional, sources))
        else:
            self._choose_parents(node, there)
            self._count(node)
        self._attach(node)

    def _source(self, table: str, term: Term) -> Node | Term | int | None:
        """A parent as a node, as the root's cohort, or as the code that a first child has."""
        if (table, term) == (self.root, COHORT):
            return COHORT
        if (table, term) in self.nodes:
            return self.nodes[table, term]
        if term == POSITION:
            return 0
        if not term.path:
            return None
        step, owner = term.path[0], self.blueprint.plans[table].owner
        if step.way == "previous":
            return self.blueprint.size(table, term) - 1
        if owner and step == Step("parent", owner):
            return self._source(self.blueprint.links[owner].parent, term.onward)
        if step.way == "first":
            source = self._source(self.blueprint.links[step.link].child, term.onward)
            return source if isinstance(source, Node) else None
        return None

    def _fits(self, node: Node, parents: list[Node], most: int) -> bool:
        cells = node.size * math.prod(parent.size for parent in parents)
        return cells <= most and any(clique.issuperset(parents) for clique in self._cliques)

    def _attach(self, node: Node) -> None:
        host = next(each for each in reversed(self._cliques) if each.issuperset(node.parents))
        clique = {node, *node.parents}
        for other in reversed(self.nodes.values()):
            cells = other.size * math.prod(member.size for member in clique)
            if other in host and cells <= _MAX_CLIQUE_CELLS and len(clique) < 16:
                clique.add(other)
        self._cliques.append(clique)
        self.nodes[node.table, node.term] = node

    def _own_tables(
        self, node: Node, conditional: LogLinear, sources: list[Node | Term | int | None]
    ) -> Iterator[Floats]:
        shape = [parent.size for parent in node.parents]
        rows = math.prod(shape)
        grid = dict(zip(node.parents, np.indices(shape).reshape(len(shape), rows), strict=True))
        for cohort in range(self.cohorts):
            codes = [
                np.minimum(grid[source], len(factor) - 1)
                if isinstance(source, Node)
                else np.full(rows, cohort if source == COHORT else source)
                for source, factor in zip(sources, conditional.factors, strict=True)
            ]
            table = np.zeros((rows, node.size))
            table[:, : len(conditional.prior)] = plain_table(conditional, codes, rows)
            if node.table != self.root:
                table[grid[self.nodes[node.table, None]] == 0] = np.eye(node.size)[-1]
            yield table.reshape(*shape, node.size)

    def _counts(self, node: Node, parents: list[Node]) -> Ints:
        shape = [self.cohorts, *(each.size for each in (*parents, node))]
        cells = np.ravel_multi_index([self.cohort, *(n.codes for n in (*parents, node))], shape)
        return np.bincount(cells, minlength=math.prod(shape)).reshape(shape)

    def _choose_parents(self, node: Node, required: list[Node]) -> None:
        """Greedily, by Akaike's criterion on the particles."""

        def score(parents: list[Node]) -> float:
            counts = self._counts(node, parents).reshape(-1, node.size)
            cells, rows = counts[counts > 0], counts.sum(axis=1)[counts.any(axis=1)]
            return float(cells @ np.log(cells) - rows @ np.log(rows) - len(cells) + len(rows))

        candidates, chosen = [each for each in node.parents if each not in required], required
        most = max(_MAX_COUNTED_CELLS, 50 * node.size)
        while True:
            wider = [[*chosen, each] for each in candidates if each not in chosen]
            best = max([chosen, *(w for w in wider if self._fits(node, w, most))], key=score)
            if best is chosen:
                break
            chosen = best
        node.parents = chosen

    def _count(self, node: Node) -> None:
        below = node.term is not None and node.table != self.root
        for counts in self._counts(node, node.parents):
            present = counts[1] if below else counts
            overall = present.reshape(-1, node.size).sum(axis=0) + 0.0
            overall = (
                overall / overall.sum() if overall.any() else np.full(node.size, 1 / node.size)
            )
            table = counts + overall * (_SMOOTHING if node.term else ~counts.any(-1, keepdims=True))
            if below:
                table[0] = np.eye(node.size)[-1]
            node.tables.append(table / table.sum(axis=-1, keepdims=True))


def is_mean(term: Term) -> bool:
    return any(step.way == "mean" for step in term.path)


def plain_table(conditional: LogLinear, parents: list[Ints], rows: int) -> Floats:
    """The conditional's rows, in which what a zero factor rules out is exactly zero."""
    chances = conditional.probabilities(parents, rows)
    return np.where(chances < math.exp(VETO / 2), 0.0, chances)


def is_plain(blueprint: Blueprint, table: str, term: Term) -> bool:
    """Whether the term stays as it is drawn: no rule redraws it, and no far row replaces it."""
    plan = blueprint.plans[table]
    if term.path or term.kind == "linked":
        return False
    if term.kind in ("cohort", "degree"):
        return True
    column = plan.column(term.name)
    keyed = term.name in blueprint.schema.table(plan.name).primary_key
    ruled = column.gap or column.orders or column.never or column.fixed or column.function_of
    return not (ruled or keyed or plan.ordered_by == term.name)
