"""A network's states: how they are named, and how a database is counted by them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from relift.counting.axes import coded_axis
from relift.counting.mobius import contingency_table
from relift.counting.patterns import Axis, PatternCounter
from relift.encoding.comparison import label
from relift.encoding.encoders import EMPTY, Bins, Encoder
from relift.errors import ReliftError
from relift.logic.nodes import Node, links_of, variables_of
from relift.model.networks import UNSEEN, Margins, Multinet, States, cycle_in
from relift.tables.arrays import Floats
from relift.tables.counts import Counts

Encoders = Mapping[str, Mapping[str, Encoder]]


def encoder_of(encoders: Encoders, node: Node) -> Encoder:
    return encoders[node.functor.table][node.functor.column]


def labels(multinet: Multinet, encoders: Encoders, node: Node) -> list[str]:
    """A name for each state: a value, a range, or the commonest of several categories."""
    if node.is_predicate:
        return ["F", "T"]
    encoder, states = encoder_of(encoders, node), multinet.states_of(node)
    names = []
    for state in range(states.size):
        codes = np.flatnonzero(states.of_code == state)
        if not len(codes) or codes[0] == EMPTY:
            names.append(label(encoder, EMPTY))
        elif isinstance(encoder, Bins):
            names.append(label(_merged(encoder, int(codes[0]), int(codes[-1])), 1))
        else:
            commonest = label(encoder, int(codes[states.shares[codes].argmax()]))
            names.append(commonest + (f" and {len(codes) - 1} more" if len(codes) > 1 else ""))
    return names + ["na"] * node.has_na


def _merged(encoder: Bins, first: int, last: int) -> Bins:
    """One bin in place of a run of them."""
    pieces = slice(encoder.starts[first - 1], (*encoder.starts, None)[last])
    parts = {name: getattr(encoder, name)[pieces] for name in ("lows", "highs", "steps", "weights")}
    return structs.replace(encoder, starts=(0,), **parts)


@dataclass(frozen=True)
class StateCounter:
    """Counts by a multinet's states.

    A value that the networks never saw has a state of its own, after theirs and before `na`.
    """

    counter: PatternCounter
    encoders: Encoders
    multinet: Multinet

    def require(self, nodes: Sequence[Node]) -> None:
        known = self.counter.vocabulary.functors
        for node in nodes:
            if node.functor not in known:
                raise ReliftError(
                    f"The networks need {node}, which this database lacks. Give it the tables,"
                    " columns and keys of the one that they were learned from."
                )

    def axis(self, node: Node) -> Axis:
        if node.is_predicate:
            return coded_axis(self.counter.vocabulary, node, None)
        states = self.multinet.states_of(node)
        recoding = np.where(states.of_code == UNSEEN, states.size, states.of_code)
        encoder = encoder_of(self.encoders, node)
        return coded_axis(self.counter.vocabulary, node, encoder, recoding, states.size + 1)

    def table(
        self, nodes: Sequence[Node], *, keys: Sequence[Axis] = (), true: Collection[Node] = ()
    ) -> Counts:
        """The contingency table of the nodes, for each individual that the `keys` tell apart."""
        self.require([*nodes, *true])
        axes = [*keys, *(self.axis(node) for node in dict.fromkeys(nodes) if not node.is_link)]
        named = [axis.owner for axis in keys if not isinstance(axis.owner, Node)]
        variables = list(dict.fromkeys([*named, *variables_of([*nodes, *true])]))
        links = links_of([*nodes, *true])
        return contingency_table(self.counter, variables, links, axes, true=true)

    def dense(self, nodes: Sequence[Node]) -> Floats:
        """The counts of a family, without the groundings that have a value never seen."""
        counts = self.table(nodes).dense(nodes)
        for axis, node in enumerate(nodes):
            if not node.is_predicate:
                counts = np.delete(counts, self.multinet.states_of(node).size, axis)
        return counts


def check_multinet(multinet: Multinet, encoders: Encoders) -> None:
    """Raise a `ValueError` or a `LookupError` unless a multinet from a file holds together."""
    for table, columns in multinet.states.items():
        for column, states in columns.items():
            _check_states(states, encoders[table][column], f"{table}.{column}")
    for margins in multinet.margins:
        _check_margins(margins, encoders)
    for family in multinet.families:
        shape = tuple(map(multinet.size, family.nodes))
        fits = family.table.shape == shape and family.weights.shape == shape[:-1]
        sound = all(
            ((part >= 0) & (part <= 1.001)).all() for part in (family.table, family.weights)
        )
        if not (fits and sound and len(set(family.nodes)) == len(shape)):
            raise ValueError(f"the family of {family.child} is no conditional distribution")
    for network in multinet.networks:
        parents = {family.child: family.parents for family in network.families}
        if cycle_in(parents) or not all(p in parents for ps in parents.values() for p in ps):
            raise ValueError(f"the edges of {network.name} are no network")


def _check_states(states: States, encoder: Encoder, name: str) -> None:
    codes = states.of_code
    fits = codes.shape == states.shares.shape == (encoder.size,) and codes.dtype.kind == "i"
    if not (fits and UNSEEN <= codes.min() <= codes.max() < encoder.size):
        raise ValueError(f"the states of {name} do not fit its codes")


def _check_margins(margins: Margins, encoders: Encoders) -> None:
    rows = 0
    for node, states, strip in zip(margins.nodes, margins.states, margins.strips, strict=True):
        if states is not None:
            _check_states(states, encoder_of(encoders, node), str(node))
        size = 2 if states is None else states.size + node.has_na
        rows += size
        fits = strip.shape == (rows, size) and strip.dtype.kind == "u"
        if not fits or node.is_predicate != (states is None):
            raise ValueError(f"the two-way tables of {node} do not fit its states")
