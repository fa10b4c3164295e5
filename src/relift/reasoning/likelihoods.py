"""What a formula says of a network's states, within which values lie as a sample has them."""

from collections.abc import Sequence

import numpy as np

from relift.encoding.comparison import TESTS, share
from relift.encoding.encoders import EMPTY, Bins, Categories, Encoder
from relift.encoding.literals import quantity_of
from relift.encoding.notation import SECONDS_PER_DAY, Notation
from relift.errors import ReliftError, warn
from relift.logic.binding import Condition
from relift.logic.formulas import Value
from relift.logic.nodes import Node
from relift.model.network_states import Encoders, encoder_of
from relift.model.networks import Multinet, States
from relift.reasoning.values import passes_na, predicate_passes, warn_if_absent
from relift.tables.arrays import Floats, Ints
from relift.tables.factor import Factor

QUANTILES = 64  # that stand for a bin's values, when they are compared with another column's
EMPTY_RANK, NA_RANK = -1, -2


def likelihoods(
    multinet: Multinet, encoders: Encoders, conditions: Sequence[Condition]
) -> list[Factor[Node]]:
    """For each state, the chance that a value drawn from it passes."""
    factors: list[Factor[Node]] = []
    by_node: dict[Node, list[Condition]] = {}
    for condition in conditions:
        left, right = condition.left, condition.right
        if isinstance(right, Node):
            factors.append(_pair_test(multinet, encoders, condition, right))
        elif left.functor.kind == "class":
            factors.append(Factor((), np.array(float(predicate_passes(condition)[1]))))
        elif left.is_predicate:
            factors.append(Factor((left,), predicate_passes(condition).astype(float)))
        else:
            by_node.setdefault(left, []).append(condition)
    for node, listed in by_node.items():
        factors.append(Factor((node,), passes(node, multinet.states_of(node), encoders, listed)))
    return factors


def passes(
    node: Node, states: States | None, encoders: Encoders, conditions: Sequence[Condition]
) -> Floats:
    """For each state, the chance of passing all comparisons with values. A predicate has none."""
    if states is None:
        return np.array(
            [all(predicate_passes(c)[code] for c in conditions) for code in (0, 1)], float
        )
    passing = _passing(node, encoder_of(encoders, node), conditions) * states.shares
    chances = np.bincount(np.maximum(states.of_code, 0), passing, states.size)
    return np.append(chances, [all(map(passes_na, conditions))] * node.has_na)


def _passing(node: Node, encoder: Encoder, conditions: Sequence[Condition]) -> Floats:
    """For each code, the chance that one drawn value passes all the conditions.

    Each value that they name, and each gap between two such, passes or fails as a whole.
    """

    def chance(operator: str, value: Value) -> Floats:
        if value.kind == "na":
            return np.zeros(encoder.size)
        if value.kind != "empty":
            warn_if_absent(node, encoder, operator, value)
        try:
            return share(encoder, operator, value.plain)
        except ReliftError as error:
            raise value.place.error(f"{node}: {error}") from None

    tests = [(c.operator, c.right) for c in conditions if isinstance(c.right, tuple)]
    passing = np.ones(encoder.size)
    for operator, values in tests:
        if operator in ("=", "!=", "in"):
            equal = np.minimum(1, sum(chance("=", value) for value in values))
            passing *= 1 - equal if operator == "!=" else equal
        else:
            passing *= chance(operator, values[0])
    if not isinstance(encoder, Bins):
        return passing
    named = {
        value: quantity_of(value.plain, encoder.notation)
        for _, values in tests
        for value in values
        if value.plain is not None
    }
    points = sorted({q: value for value, q in named.items() if q is not None}.items())

    def holds(quantity: float) -> bool:
        return all(
            any(named.get(value) == quantity for value in values) != (operator == "!=")
            if operator in ("=", "!=", "in")
            else TESTS[operator](quantity, named[values[0]])
            for operator, values in tests
        )

    total = np.zeros(encoder.size)
    reached: Floats = np.zeros(encoder.size)
    for quantity, value in points:
        below, at_most = chance("<", value), chance("<=", value)
        total += (below - reached) * holds(np.nextafter(quantity, -np.inf))
        total += (at_most - below) * holds(quantity)
        reached = at_most
    total += (1 - reached) * holds(np.inf)
    total[EMPTY] = passing[EMPTY]
    return np.maximum(total, 0)


def _pair_test(
    multinet: Multinet, encoders: Encoders, condition: Condition, right: Node
) -> Factor[Node]:
    """Two terms' values are taken to be independent within their states."""
    left, test = condition.left, TESTS[condition.operator]
    if "class" in (left.functor.kind, right.functor.kind):
        raise condition.place.error("A class is always T. Write T in its place.")
    if left.arguments == right.arguments and not left.is_predicate:
        warn(
            f"The networks keep {left} and {right} only as ranges or categories, and know no order"
            " between two values of one range. For an exact answer, query a database."
        )
    if left.is_predicate:
        table = test(*np.indices((2, 2))).astype(float)
    else:
        sides = [_drawn(encoders, condition, node) for node in (left, right)]
        if len({isinstance(v, str) for values, _, _ in sides for v in values}) > 1:
            raise condition.place.error(f"{left} and {right} are not of one kind.")
        rank = {v: i for i, v in enumerate(sorted({v for values, _, _ in sides for v in values}))}
        spreads = []
        for node, (values, codes, weights) in zip((left, right), sides, strict=True):
            states = multinet.states_of(node)
            spread = np.zeros((multinet.size(node), len(rank) + 2))
            places = (states.of_code[codes], np.array([rank[value] for value in values], int))
            np.add.at(spread, places, weights * states.shares[codes])
            spread[states.of_code[EMPTY], EMPTY_RANK] = states.shares[EMPTY]
            spread[-1, NA_RANK] = node.has_na
            spreads.append(spread)
        one, other = spreads
        equal = one @ other.T
        ordered_equal = one[:, :NA_RANK] @ other[:, :NA_RANK].T
        at_least = one[:, :NA_RANK] @ other[:, :NA_RANK].cumsum(axis=1).T
        at_most = one[:, :NA_RANK].cumsum(axis=1) @ other[:, :NA_RANK].T
        table = {
            "=": equal,
            "!=": 1 - equal,
            "<": at_most - ordered_equal,
            "<=": at_most,
            ">": at_least - ordered_equal,
            ">=": at_least,
        }[condition.operator]
    if left == right:
        raise condition.place.error(f"{left} is compared with itself.")
    return Factor((left, right), np.maximum(table, 0))


def _drawn(
    encoders: Encoders, condition: Condition, node: Node
) -> tuple[list[str] | list[float], Ints, float]:
    """Values that stand for an attribute's, the code of each, and its weight within that code."""
    encoder = encoder_of(encoders, node)
    if isinstance(encoder, Bins):
        codes = np.repeat(np.arange(1, encoder.size), QUANTILES)
        uniform = (np.arange(len(codes)) % QUANTILES + 0.5) / QUANTILES
        unit = SECONDS_PER_DAY if encoder.notation.kind == "date" else 1
        return (encoder.draw(codes, uniform) * unit).tolist(), codes, 1 / QUANTILES
    if not isinstance(encoder, Categories):
        raise condition.place.error(f"The model keeps no values of {node}. Query the source.")
    numbers = [n for v in encoder.values if (n := quantity_of(v, Notation())) is not None]
    values = numbers if len(numbers) == len(encoder.values) else list(encoder.values)
    return values, np.arange(1, encoder.size), 1.0
