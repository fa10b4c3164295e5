"""Class-level probabilities without the data, by variable elimination."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from relift.errors import ReliftError, ReliftWarning, warn
from relift.logic.binding import Conjunction
from relift.logic.nodes import (
    FALSE,
    TRUE,
    Node,
    Variable,
    components,
    embeddings,
    links_of,
    variables_of,
)
from relift.model.network_states import Encoders
from relift.model.networks import Family, Multinet, Network, ancestors
from relift.reasoning.calibration import BOTH, CONDITION_ONLY, Test, calibrated
from relift.reasoning.likelihoods import likelihoods
from relift.tables.arrays import Floats
from relift.tables.elimination import Elimination, eliminate, posterior
from relift.tables.factor import Factor
from relift.tables.ordering import TooLarge

MOST_TESTS, MOST_LINKS = 8, 3  # of a query that is fitted to the two-way tables


def probability(
    multinet: Multinet, encoders: Encoders, formula: Conjunction, given: Conjunction
) -> float:
    """An individual is read as a variable: that is the instantiation principle (8, 10)."""
    both = formula & given
    for identity in both.identities:
        raise identity.place.error("A model knows no individuals to compare. Query the source.")
    nodes = [node for node in both.nodes if node.functor.kind != "class"]
    factors = _factors(multinet, nodes)
    joint = _log_mass([*factors, *likelihoods(multinet, encoders, both.conditions)])
    with warnings.catch_warnings():  # all have been given by now
        warnings.simplefilter("ignore", ReliftWarning)
        evidence = _log_mass([*factors, *likelihoods(multinet, encoders, given.conditions)])
        if evidence == -np.inf:
            raise ReliftError(
                "The model gives the condition probability 0, so nothing follows from it."
            )
        if multinet.margins and _can_be_fitted(both):
            with suppress(TooLarge):
                meeting, passing = _fitted_masses(multinet, encoders, both, given)
                if meeting > 0:
                    return min(1.0, passing / meeting)
    return min(1.0, float(np.exp(joint - evidence)))


def marginal(network: Network, node: Node) -> Floats:
    """θ_ik: the distribution of one node."""
    needed = _ancestral(network.families, [node])
    return posterior([Factor(family.nodes, family.table) for family in needed], [node]).values


def _can_be_fitted(query: Conjunction) -> bool:
    return (
        sum(not node.is_link for node in query.nodes) <= MOST_TESTS
        and len(links_of(query.nodes)) <= MOST_LINKS
        and all(len(condition.nodes) == 1 for condition in query.conditions)
    )


def _fitted_masses(
    multinet: Multinet, encoders: Encoders, both: Conjunction, given: Conjunction
) -> tuple[float, float]:
    """P(given) and P(both), fitted where links are true. False ones follow as in 8.1."""
    tests = {
        node: Test(node, *(tuple(c for c in f.conditions if c.left == node) for f in (given, both)))
        for node in dict.fromkeys([*both.nodes, *links_of(both.nodes)])
    }
    outcomes = {
        node: test.outcomes(encoders, None if node.is_predicate else multinet.states_of(node))
        for node, test in tests.items()
    }
    links = links_of(tests)
    drawn = [node for node in tests if not node.is_link and node.functor.kind != "class"]

    @cache
    def fitted(nodes: tuple[Node, ...], chain: tuple[Node, ...]) -> Factor[Node]:
        factors: list[Factor[Any]] = [
            *_factors(multinet, [*chain, *nodes]),
            *(Factor((link,), np.arange(2) == TRUE) for link in chain),
            *(Factor((node, i), outcomes[node]) for i, node in enumerate(nodes)),
        ]
        joint = eliminate(factors, range(len(nodes))).values
        return Factor(
            nodes, calibrated(multinet, encoders, joint, [tests[n] for n in nodes], chain)
        )

    def when_true(true: Sequence[Node], present: Sequence[Node]) -> Floats:
        masses = np.ones(2)
        for variables, chain in components(variables_of(drawn), true):
            own = [n for n in drawn if n.arguments[0] in variables]
            part = fitted(tuple(n for n in own if not n.arguments[1:] or n.link in chain), chain)
            masses *= _masses(part.marginal([n for n in present if n in part.variables]).values)
        return masses

    total = np.zeros(2)
    for true in _subsets(links):
        false = [link for link in links if link not in true]
        present = [node for node in drawn if node.link not in false]
        settled = np.ones(2)
        for node in (node for node in tests if node not in present):
            state = FALSE if node in false else -1  # the last is T, or an attribute's `na`
            settled *= _masses(outcomes[node][state])
        if settled.any():
            terms = (
                (-1) ** len(more) * when_true([*true, *more], present) for more in _subsets(false)
            )
            total += settled * np.maximum(sum(terms), 0)
    return float(total[0]), float(total[1])


def _masses(outcomes: Floats) -> Floats:
    """Of the cells that meet the condition, and of the one that meets the formula too."""
    meeting = outcomes[(slice(CONDITION_ONLY, None),) * outcomes.ndim].sum()
    return np.array([meeting, outcomes[(BOTH,) * outcomes.ndim]])


def _subsets(links: Sequence[Node]) -> Iterator[tuple[Node, ...]]:
    return (subset for size in range(len(links) + 1) for subset in combinations(links, size))


def _log_mass(factors: Iterable[Factor[Node]]) -> float:
    return float(Elimination([factor.log() for factor in factors]).result.values)


def _factors(multinet: Multinet, nodes: Sequence[Node]) -> list[Factor[Node]]:
    """Variables that no relationship joins are drawn independently, so each group goes alone."""
    networks = sorted(multinet.networks, key=lambda n: (len(n.links), len(n.variables)))
    if len(networks) == 1 and (covering := _covering(networks, nodes)):
        return covering
    factors = []
    for variables, _ in components(variables_of(nodes), links_of(nodes)):
        joined = [node for node in nodes if node.arguments[0] in variables]
        factors += _covering(networks, joined) or _composed(networks, joined)
    return factors


def _covering(networks: Sequence[Network], nodes: Sequence[Node]) -> list[Factor[Node]]:
    """The smallest network that has all the nodes, in the query's variables."""
    for network in networks:
        found = embeddings([*links_of(nodes), *nodes], network.nodes)
        if names := max(found, key=lambda n: sum(a == b for a, b in n.items()), default=None):
            # The network's other variables must not be taken for the query's.
            back = {v: Variable(f"{v} of {nodes[0]}", v.table) for v in network.variables}
            back |= {theirs: ours for ours, theirs in names.items()}
            needed = _ancestral(network.families, [node.renamed(names) for node in nodes])
            return [Factor(family.renamed(back).nodes, family.table) for family in needed]
    return []


def _composed(networks: Sequence[Network], nodes: Sequence[Node]) -> list[Factor[Node]]:
    """Join every network that fits inside the query, as if they were independent given overlaps.

    A family that several of them refine is divided out until it counts once.
    """
    links, variables = links_of(nodes), variables_of(nodes)
    families: dict[tuple[Node, frozenset[Node]], Family] = {}
    for network in networks:
        alone = [v for v in network.variables if v not in variables_of(network.links)]
        if network.links:
            renamings = [] if alone else list(embeddings(network.links, links))
        else:
            renamings = [{alone[0]: v} for v in variables if [v.table] == [a.table for a in alone]]
        for family in (f.renamed(names) for names in renamings for f in network.families):
            families.setdefault((family.child, frozenset(family.parents)), family)
    children = {child for child, _ in families}
    for node in nodes:
        if node not in children:
            raise ReliftError(_absent(networks, node))
    warn(
        f"No network holds all of {', '.join(map(str, links or nodes))}. The answer joins smaller"
        " ones, and misses any dependence that lies only between them."
    )
    powers: dict[Node, list[tuple[Family, int]]] = {}
    needed = _ancestral(families.values(), [*nodes, *_meeting_points(families.values())])
    for family in sorted(needed, key=lambda f: -len(f.parents)):
        larger = powers.setdefault(family.child, [])
        counted = sum(power for f, power in larger if set(family.parents) < set(f.parents))
        larger.append((family, 1 - counted))
    return [
        Factor(
            family.nodes, np.where(family.table > 0, family.table, 1) ** power * (family.table > 0)
        )
        for versions in powers.values()
        for family, power in versions
        if power
    ]


def _meeting_points(families: Iterable[Family]) -> list[Node]:
    """The children of attributes across two different links, which tie those attributes."""
    across: dict[Node, set[frozenset[Node]]] = {}
    for family in families:
        own = family.child.arguments
        far = frozenset(p for p in family.parents if not p.is_link and p.arguments != own)
        if far:
            across.setdefault(family.child, set()).add(far)
    return [child for child, versions in across.items() if len(versions) > 1]


def _absent(networks: Sequence[Network], node: Node) -> str:
    table = node.functor.table
    known = dict.fromkeys(
        str(n)
        for network in networks
        for n in network.nodes
        if n.functor.table == table and (n.is_link or n.functor.column == node.functor.column)
    )
    hint = f" Of '{table}' they have {', '.join(known)}." if known else ""
    return f"The networks have no term like {node}.{hint} Query the source instead."


def _ancestral(families: Iterable[Family], nodes: Sequence[Node]) -> list[Family]:
    """The other families sum to one."""
    listed = list(families)
    parents: dict[Node, list[Node]] = {}
    for family in listed:
        parents.setdefault(family.child, []).extend(family.parents)
    needed = ancestors(nodes, parents)
    return [family for family in listed if family.child in needed]
