"""Particles: individuals that the model draws, with their children, to estimate from."""

import warnings
from collections.abc import Collection, Mapping

import numpy as np
from msgspec import structs

from relift.errors import ReliftWarning
from relift.model.generative import Generative
from relift.model.terms import COHORT
from relift.reasoning.cohort_formulas import Exists, Property, Test
from relift.sampling.frame import NO_ROW, Frame
from relift.sampling.population import Population
from relift.sampling.values import holds
from relift.tables.arrays import Mask

_ROWS_PER_INDIVIDUAL = 12  # with more than this, fewer individuals are drawn


def particles(
    generative: Generative, table: str, needed: Collection[str], count: int, seed: int
) -> dict[str, Frame]:
    """About `count` rows of a table, drawn as `sample` draws them, as far as the needed tables."""
    blueprint = generative.blueprint
    plans = blueprint.tables
    if not any(far.late for plan in plans for far in plan.far):
        plans = plans[: 1 + max(n for n, plan in enumerate(plans) if plan.name in needed)]
    rows = max(blueprint.rows(blueprint.plans[table]), 1.0)
    rows = max(rows, sum(map(blueprint.rows, plans)) / _ROWS_PER_INDIVIDUAL)
    population = Population(
        structs.replace(blueprint, tables=plans),
        lambda frame, term: generative.conditionals[frame.table, term],
        np.random.default_rng(seed),
        scale=count / rows,
        keep_all=True,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ReliftWarning)  # about a sample that nobody sees
        return population.run()


def satisfied(frames: Mapping[str, Frame], table: str, parts: Property) -> Mask:
    result = np.ones(len(frames[table]), dtype=bool)
    for part in parts:
        result &= _exists(frames, part) if isinstance(part, Exists) else _test(frames, table, part)
    return result


def _exists(frames: Mapping[str, Frame], some: Exists) -> Mask:
    found = satisfied(frames, some.links[-1].child, some.parts)
    for link in reversed(some.links):
        parents = frames[link.child].parent_rows[link.name][found]
        found = np.bincount(parents[parents != NO_ROW], minlength=len(frames[link.parent])) > 0
    return found


def _test(frames: Mapping[str, Frame], table: str, test: Test) -> Mask:
    condition, frame = test.condition, frames[table]
    if not test.path:
        if condition is None:
            return np.ones(len(frame), dtype=bool)
        if condition.term == COHORT:
            return np.isin(frame[COHORT], np.array(condition.values, dtype=np.int64))
        return holds(frame, condition)
    # A row that is not there has empty cells.
    absent = bool(condition and condition.operator == ("=" if None in condition.values else "!="))
    (way, link), onward = test.path[0], Test(test.path[1:], condition)
    parents = frames[link.child].parent_rows[link.name]
    if way == "parent":
        return np.append(_test(frames, link.parent, onward), absent)[parents]
    result = np.full(len(frame) + 1, absent)
    result[parents] = _test(frames, link.child, onward)
    return result[:-1]
