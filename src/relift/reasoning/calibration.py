"""Fit a network's answer to the two-way tables that were counted at its point.

Each term of a query has three outcomes: it fails the condition, passes that alone, or passes
the formula too. Proportional fitting then gives the distribution of outcomes that is nearest to the
network's among those that agree with every pair's counts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from relift.logic.binding import Condition
from relift.logic.nodes import Node, embeddings
from relift.model.network_states import Encoders
from relift.model.networks import Margins, Multinet, States
from relift.reasoning.likelihoods import passes
from relift.tables.arrays import Floats
from relift.tables.factor import Factor

FAILS, CONDITION_ONLY, BOTH = range(3)
ROUNDS, CLOSE = 200, 1e-9
# Of the network, added to the rows that meet the condition. In a sample those may be too few.
PRIOR_ROWS = {True: 1e-6, False: 2.0}


@dataclass(frozen=True)
class Test:
    """What a query asks of one term: in its condition, and in condition and formula together."""

    node: Node
    given: tuple[Condition, ...]
    both: tuple[Condition, ...]

    def outcomes(self, encoders: Encoders, states: States | None) -> Floats:
        """For each state, the chance of each outcome."""
        given, both = (passes(self.node, states, encoders, c) for c in (self.given, self.both))
        return np.maximum(np.stack([1 - given, given - both, both], axis=1), 0)


def calibrated(
    multinet: Multinet,
    encoders: Encoders,
    joint: Floats,
    tests: Sequence[Test],
    links: Sequence[Node],
) -> Floats:
    """`joint` has an axis for each test, and is the network's where the links are true."""
    found = _margins_of(multinet, [test.node for test in tests], links)
    if found is None or not (mass := joint.sum()):
        return joint
    margins, places = found
    outcomes = {i: tests[i].outcomes(encoders, margins.states[at]) for i, at in places.items()}
    start = Factor(tuple(range(len(tests))), joint / mass)
    meeting = start.values[(slice(CONDITION_ONLY, None),) * len(tests)].sum()
    prior = PRIOR_ROWS[margins.whole] / max(meeting, 1e-6)
    targets = []
    for i, j in combinations_with_replacement(places, 2):
        table = margins.table(places[i], places[j])
        if i == j:
            counts = Factor((i,), table.diagonal() @ outcomes[i])
        else:
            counts = Factor((i, j), outcomes[i].T @ table @ outcomes[j])
        expected = start.marginal(counts.variables).values
        leaning = counts.values * (expected > 0) + prior * expected
        targets.append(Factor(counts.variables, leaning / leaning.sum()))
    return np.asarray(_fitted(start, targets).values * mass)


def _fitted(joint: Factor[int], targets: Sequence[Factor[int]]) -> Factor[int]:
    for _ in range(ROUNDS):
        before = joint.values
        for target in targets:
            joint *= target / joint.marginal(target.variables)
        if np.abs(joint.values - before).max() < CLOSE:
            break
    return joint


def _margins_of(
    multinet: Multinet, nodes: Sequence[Node], links: Sequence[Node]
) -> tuple[Margins, Mapping[int, int]] | None:
    """The tables of the point with just these links, and where in them each node is, if it is."""
    for margins in multinet.margins:
        if len(margins.links) == len(links):
            for names in embeddings(links or nodes[:1], margins.links or margins.nodes):
                renamed = [node.renamed(names) for node in nodes]
                known = {n: at for at, n in enumerate(margins.nodes)}
                return margins, {i: known[n] for i, n in enumerate(renamed) if n in known}
    return None
