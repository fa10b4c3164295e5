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
from relift.logic.nodes import Node, links_of, variables_of
from relift.model.networks import UNSEEN, Multinet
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
