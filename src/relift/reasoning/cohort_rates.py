"""The joint distribution of some properties in one individual: exact if it can be, else estimated.

It is an array with a row for each stratum, as in `cohort_counts`, and two columns: without and with
the property that is counted. Individuals outside the condition are left out of it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from relift import progress
from relift.encoding.comparison import share
from relift.encoding.encoders import Bins
from relift.model.blueprint import Condition
from relift.model.conditionals import LogLinear
from relift.model.generative import Generative
from relift.model.terms import COHORT, Term
from relift.reasoning.cohort_formulas import Property, Test, tables_in
from relift.reasoning.cohort_network import is_plain, plain_table
from relift.reasoning.cohort_particles import particles, satisfied
from relift.tables.arrays import Floats
from relift.tables.elimination import eliminate
from relift.tables.factor import Factor
from relift.tables.ordering import TooLarge

_MAX_FAMILY_CELLS = 2_000_000
_BATCH = 25_000
_BATCHES = (8, 24)
"""The least, and the most that are drawn for the sake of a rare stratum."""
_ENOUGH = 15_000


@dataclass(frozen=True)
class Joint:
    chances: Floats
    particles: int = 0
    effective: Floats | None = None
    """For each stratum, how many independent particles its rate is worth; None if it is exact."""


def joint(
    generative: Generative,
    table: str,
    given: Property,
    known: Sequence[Property],
    counted: Property,
    seed: int,
) -> Joint:
    properties = [given, *reversed(known), counted]
    if (exact := _exactly(generative, table, properties)) is not None:
        return Joint(exact.reshape(2, -1, 2)[1])
    needed = tables_in(table, sum(properties, ()))
    batches, drawn = [], 0
    for batch in range(_BATCHES[1]):
        progress.report("Drawing particles", min(batch, _BATCHES[0]), _BATCHES[0])
        frames = particles(generative, table, needed, _BATCH, seed * _BATCHES[1] + batch)
        cells = np.zeros(len(frames[table]), dtype=np.int64)
        for parts in properties:
            cells = 2 * cells + satisfied(frames, table, parts)
        batches.append(np.bincount(cells, minlength=2 ** len(properties)).reshape(2, -1, 2)[1])
        drawn += len(cells)
        seen = np.sum(batches, axis=(0, 2))
        if batch + 1 >= _BATCHES[0] and seen.any() and seen[seen > 0].min() >= _ENOUGH:
            break
    counts = np.array(batches, dtype=np.float64)
    return Joint(counts.sum(axis=0) / max(drawn, 1), drawn, _effective(counts))


def _effective(counts: Floats) -> Floats:
    """Siblings are alike, so batches may differ more than independent draws would."""
    sizes, hits = counts.sum(axis=2), counts[..., 1]
    total = sizes.sum(axis=0)
    rate = hits.sum(axis=0) / np.maximum(total, 1)
    scatter = ((hits - rate * sizes) ** 2).sum(axis=0) * len(counts) / (len(counts) - 1)
    return np.asarray(total / np.maximum(1, scatter / np.maximum(total * rate * (1 - rate), 1)))


def _exactly(generative: Generative, table: str, properties: list[Property]) -> Floats | None:
    """Variable elimination, where only a row's own plain columns matter and their families fit."""
    asked: dict[Term, dict[Condition, list[int]]] = defaultdict(lambda: defaultdict(list))
    for number, parts in enumerate(properties):
        for part in parts:
            if not isinstance(part, Test) or part.path:
                return None
            if part.condition:
                asked[part.condition.term][part.condition].append(number)
    if (network := _ancestors(generative, table, list(asked))) is None:
        return None
    # Each term has a state that says which properties it spoils; those of all terms are or-ed.
    states, before = 2 ** len(properties), None
    if states > 64:
        return None
    factors: list[Factor[Term | int | None]] = [*network, Factor((None,), np.eye(states)[0])]
    for step, (term, conditions) in enumerate(asked.items()):
        outcomes = _outcomes(generative, table, term, list(conditions))
        moves = np.zeros((len(outcomes[0][1]), states, states))
        for passed, chances in outcomes:
            failed = {
                n for c, ok in zip(conditions, passed, strict=True) if not ok for n in conditions[c]
            }
            spoiled = sum(states >> (number + 1) for number in failed)
            moves[:, np.arange(states), np.arange(states) | spoiled] += chances[:, None]
        factors.append(Factor((term, before, step), moves))
        before = step
    try:
        return eliminate(factors, [before]).values[::-1]
    except TooLarge:
        return None


def _ancestors(
    generative: Generative, table: str, terms: list[Term]
) -> list[Factor[Term | int | None]] | None:
    blueprint = generative.blueprint
    factors: list[Factor[Term | int | None]] = []
    plan = blueprint.plans[table]
    # Rows are dropped for breaking a rule or a key, which the network alone does not know.
    key = blueprint.schema.table(table).primary_key
    if plan.owner or plan.far or any(c.never or c.name in key for c in plan.columns):
        return None
    for term in terms:
        conditional = generative.conditionals.get((table, term))
        if not isinstance(conditional, LogLinear) or not is_plain(blueprint, table, term):
            return None
        shape = [len(factor) for factor in conditional.factors]
        if math.prod(shape) * len(conditional.prior) > _MAX_FAMILY_CELLS:
            return None
        codes = np.indices(shape).reshape(len(shape), math.prod(shape))
        values = plain_table(conditional, list(codes), math.prod(shape))
        factors.append(Factor((*conditional.parents, term), values.reshape(*shape, -1)))
        terms += [parent for parent in conditional.parents if parent not in terms]
    return factors


def _outcomes(
    generative: Generative, table: str, term: Term, conditions: list[Condition]
) -> list[tuple[list[bool], Floats]]:
    """Which conditions a value passes, and for each code the chance of that.

    Within a bin, the quantities that the conditions name cut the line into points and gaps, on
    each of which every condition is settled.
    """
    blueprint = generative.blueprint
    size = blueprint.size(table, term)
    encoder = None if term == COHORT else blueprint.column_of(table, term).encoder
    pieces: list[tuple[Floats, dict[str | float | None, str]]] = []
    if isinstance(encoder, Bins):
        named = {value for each in conditions for value in each.values if value is not None}
        rank = {v: share(encoder, "<", v).sum() + share(encoder, "<=", v).sum() for v in named}
        reached = np.zeros(size)
        for value in sorted(named, key=rank.__getitem__):
            for sign, test in (("<", "<"), ("=", "<=")):
                signs: dict[str | float | None, str] = {
                    other: sign
                    if rank[other] == rank[value]
                    else "<>"[int(rank[other] < rank[value])]
                    for other in named
                }
                upto = np.maximum(share(encoder, test, value), reached)
                pieces.append((upto - reached, signs))
                reached = upto
        pieces.append((share(encoder, "!=", None) - reached, dict.fromkeys(named, ">")))
        pieces.append((share(encoder, "=", None), {None: "="}))
        return [
            ([_passes(each, signs) for each in conditions], np.maximum(chances, 0))
            for chances, signs in pieces
        ]
    passing = []
    for each in conditions:
        if encoder is None:
            passing.append(np.isin(np.arange(size), np.array(each.values, dtype=np.int64)))
        else:
            operator = "=" if each.operator == "!=" else each.operator
            hit = np.any([share(encoder, operator, value) for value in each.values], axis=0)
            passing.append(hit ^ (each.operator == "!="))
    kinds, kind_of = np.unique(np.array(passing).T, axis=0, return_inverse=True)
    return [(kind.tolist(), 1.0 * (kind_of.ravel() == n)) for n, kind in enumerate(kinds)]


def _passes(condition: Condition, signs: dict[str | float | None, str]) -> bool:
    """`signs` says how the quantity compares with each value; the empty cell has only its own."""
    found = [signs.get(value, "?") for value in condition.values]
    if condition.operator == "!=":
        return "=" not in found
    return any(sign in condition.operator for sign in found)
