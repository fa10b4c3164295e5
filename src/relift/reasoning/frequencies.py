"""Grounding counts and frequencies in a database (equations 5 to 7)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from relift.counting.axes import owner_of, raw_axis
from relift.counting.expressions import Expression, apply, flag
from relift.counting.mobius import contingency_table
from relift.counting.patterns import Axis, PatternCounter
from relift.encoding.comparison import TESTS
from relift.encoding.encoders import Encoder
from relift.errors import ReliftError
from relift.logic.binding import Condition, Conjunction
from relift.logic.nodes import TRUE, Node, Variable
from relift.reasoning.cells import cell_test, comparable
from relift.reasoning.values import passes_na, predicate_passes
from relift.tables.arrays import Ints, Mask
from relift.tables.counts import Counts

EncoderOf = Callable[[Node], Encoder]


def frequency(
    counter: PatternCounter, encoder_of: EncoderOf, formula: Conjunction, given: Conjunction
) -> float:
    variables = (formula & given).variables
    for variable in variables:
        if not counter.population(variable):
            raise ReliftError(f"Table '{variable.table}' has no rows, so it has no frequencies.")
    possible = grounding_count(counter, encoder_of, given, variables)
    if not possible:
        raise ReliftError("No grounding satisfies the condition, so nothing is probable given it.")
    return grounding_count(counter, encoder_of, formula & given, variables) / possible


def grounding_count(
    counter: PatternCounter,
    encoder_of: EncoderOf,
    formula: Conjunction,
    variables: Sequence[Variable],
) -> int:
    """In how many groundings of the variables the formula holds."""
    if not formula.identities:
        return _count(counter, encoder_of, formula.conditions, variables)
    first, rest = formula.identities[0], replace(formula, identities=formula.identities[1:])
    kept, merged = sorted((first.left, first.right), key=lambda variable: not variable.key)
    same = 0
    if not merged.key or merged.key == kept.key:
        fewer = [v for v in variables if v != merged or v == kept]
        same = grounding_count(counter, encoder_of, _merged(rest, merged, kept), fewer)
    return same if first.same else grounding_count(counter, encoder_of, rest, variables) - same


def _merged(formula: Conjunction, old: Variable, new: Variable) -> Conjunction:
    names = {old: new}
    return Conjunction(
        tuple(
            replace(
                c,
                left=c.left.renamed(names),
                right=c.right.renamed(names) if isinstance(c.right, Node) else c.right,
            )
            for c in formula.conditions
        ),
        tuple(
            replace(i, left=names.get(i.left, i.left), right=names.get(i.right, i.right))
            for i in formula.identities
        ),
    )


def _count(
    counter: PatternCounter,
    encoder_of: EncoderOf,
    conditions: Sequence[Condition],
    variables: Sequence[Variable],
) -> int:
    """A comparison with values is made in the engine, so that it costs one bit of the table."""
    if not conditions:
        return math.prod(map(counter.population, variables))
    links = list(dict.fromkeys(n.link for c in conditions for n in c.nodes if n.link))
    true = list(dict.fromkeys(c.left.link for c in conditions if c.left.link and _needs_link(c)))
    axes: dict[tuple[int, int], Axis] = {}
    for number, condition in enumerate(conditions):
        node, right = condition.left, condition.right
        if node.is_predicate:
            continue
        if isinstance(right, Node):
            sides = comparable(counter, encoder_of, condition)
            for side, pair in enumerate(zip((node, right), sides, strict=True)):
                axes[number, side] = replace(raw_axis(counter, *pair), name=(number, side))
        else:
            test = _test(counter, encoder_of(node), condition)
            axes[number, 0] = Axis((number, 0), owner_of(node), test, 2 + node.has_na)
    table = contingency_table(counter, variables, links, list(axes.values()), true=true)
    holds = np.ones(len(table), bool)
    for number, condition in enumerate(conditions):
        holds &= _holds(table, condition, axes.get((number, 0)), axes.get((number, 1)))
    return int(table.counts[holds].sum())


def _needs_link(condition: Condition) -> bool:
    if isinstance(condition.right, Node):
        return condition.operator not in ("=", "!=")
    return not (
        predicate_passes(condition)[0] if condition.left.is_predicate else passes_na(condition)
    )


def _test(counter: PatternCounter, encoder: Encoder, condition: Condition) -> Expression:
    assert isinstance(condition.right, tuple)
    operator = "=" if condition.operator in ("!=", "in") else condition.operator
    tests = (cell_test(counter, condition.left, encoder, operator, v) for v in condition.right)
    passes = flag(apply("or", *tests))
    return apply("-", 1, passes) if condition.operator == "!=" else passes


def _holds(table: Counts, condition: Condition, left: Axis | None, right: Axis | None) -> Mask:
    def truth(node: Node) -> Ints:
        return table.columns[node] if node.link else np.full(len(table), TRUE)

    if left is None:
        if isinstance(condition.right, Node):
            return np.asarray(
                TESTS[condition.operator](truth(condition.left), truth(condition.right))
            )
        return predicate_passes(condition)[truth(condition.left)]
    if right is None:
        return np.array([False, True, passes_na(condition)])[table.columns[left.name]]
    one, other = (
        ranks[table.columns[axis.name]]
        for axis, ranks in zip((left, right), _ranks(left, right), strict=True)
    )
    passes: Mask = TESTS[condition.operator](one, other)
    return passes if condition.operator in ("=", "!=") else passes & (one >= 0) & (other >= 0)


def _ranks(*axes: Axis) -> list[Ints]:
    """Each code's place in one order of all values; -1 for the empty cell and -2 for `na`."""
    listed = [axis.values.to_pylist() for axis in axes if axis.values is not None]
    ordered = sorted({value for values in listed for value in values} - {None})
    rank = {value: place for place, value in enumerate(ordered)}
    return [np.array([*(rank.get(value, -1) for value in values), -2]) for values in listed]
