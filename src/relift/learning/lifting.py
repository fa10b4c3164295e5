"""ε-colour passing on the generative network: merge alike factors, then whole cohorts.

A family's conditionals for two cohorts differ in one row of one two-way factor alone. So those rows
are compared, as distributions of the family's term. Cohorts whose factors all end up in the same
groups get one colour, and become one cohort.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from msgspec import structs

from relift.model.blueprint import Blueprint
from relift.model.conditionals import LogLinear
from relift.model.generative import Family, Generative
from relift.model.lifting import Lifting
from relift.model.terms import Term
from relift.tables.arrays import Floats

DEFAULT_TOLERANCE = 0.05
ROUNDING = 1e-6  # factors are stored in single precision


def lift(generative: Generative, tolerance: float | None) -> tuple[Generative, Lifting]:
    tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
    blueprint = generative.blueprint
    bounds: dict[str, float] = defaultdict(float)
    families = []
    for family in generative.families:
        merged, bound = _merge_factors(blueprint, family, tolerance)
        families.append(merged)
        bounds[family.table] += bound
    lifted = Generative(blueprint, tuple(families))
    for plan in blueprint.tables:
        if len(groups := _alike_cohorts(lifted, plan.name, tolerance)) < len(plan.cohorts):
            lifted = _merge_cohorts(lifted, plan.name, groups, bounds)
    return lifted, Lifting(
        tolerance,
        factors=sum(_ground_factors(blueprint, family) for family in generative.families),
        distinct_factors=_distinct_factors(generative),
        merged_factors=_distinct_factors(lifted),
        cohorts=sum(len(plan.cohorts) for plan in blueprint.tables),
        merged_cohorts=sum(len(plan.cohorts) for plan in lifted.blueprint.tables),
        bound=sum(bounds.values()),
        bounds={table: bound for table, bound in bounds.items() if bound},
    )


def equivalent_rows(rows: Floats, tolerance: float) -> list[list[int]]:
    """Each row joins the group of least squared error whose every member it is equivalent to."""
    ratio = (1 + tolerance) * (1 + ROUNDING) if tolerance else 1
    within = np.asarray((rows[:, None] <= rows[None] * ratio).all(axis=2))
    groups: list[list[int]] = []
    for row, values in enumerate(rows):
        open_groups = [each for each in groups if (within[row, each] & within[each, row]).all()]
        if open_groups:
            min(open_groups, key=lambda each: ((rows[each] - values) ** 2).sum()).append(row)
        else:
            groups.append([row])
    return groups


def _cohorts_of(blueprint: Blueprint, family: Family, term: Term) -> str | None:
    """The table whose cohorts a term's codes are."""
    if term.kind != "cohort" or _is_mean(term):
        return None
    return blueprint.table_after(family.table, term.path)


def _is_mean(term: Term) -> bool:
    return any(step.way == "mean" for step in term.path)


def _cohort_parents(blueprint: Blueprint, family: Family) -> Iterator[tuple[int, str]]:
    for position, parent in enumerate(family.conditional.parents):
        if table := _cohorts_of(blueprint, family, parent):
            yield position, table


def _log_ratios(new: Floats, old: Floats) -> Floats:
    return np.log(np.divide(new, old, out=np.ones(old.shape), where=old > 0))


def _merge_factors(blueprint: Blueprint, family: Family, tolerance: float) -> tuple[Family, float]:
    """The family with means in place of equivalent rows, and its part of the bound."""
    conditional = family.conditional
    if not tolerance or not isinstance(conditional, LogLinear):
        return family, 0.0
    factors, bound = list(conditional.factors), 0.0
    prior, drawn = conditional.prior.astype(np.float64), conditional.prior > 0
    for position, table in _cohort_parents(blueprint, family):
        count = len(blueprint.plans[table].cohorts)
        old = rows = factors[position][:count].astype(np.float64)
        totals = (old @ prior / prior.sum())[:, None]
        # A row's scale is immaterial, unless zeros on all sides can leave it to choose among them.
        if sum(not factor[:, drawn].all() for factor in factors) < 2:
            rows = np.divide(old, totals, out=old.copy(), where=totals > 0)
        new = factors[position].copy()
        for group in equivalent_rows(rows * prior, tolerance):
            if len(group) > 1:
                new[group] = rows[group].mean(axis=0)
        if np.array_equal(new, factors[position]):
            continue
        changed = (new[:count] != factors[position][:count]).any(axis=1)
        logs = _log_ratios(new[:count], rows)[changed][:, drawn]
        if len(factors) == 1 and rows is not old:
            bound += float(np.ptp(np.append(logs, 0.0)))
        else:
            # The normaliser moves by a mean of these ratios, whichever the other parents make it.
            bound += 2 * float(np.ptp(logs, axis=1).max())
        factors[position] = new
    merged = structs.replace(conditional, factors=tuple(factors))
    return structs.replace(family, conditional=merged), bound


def _alike_cohorts(generative: Generative, table: str, tolerance: float) -> list[list[int]]:
    """Cohorts with equal factors, whose chances of being drawn depend alike on any parents."""
    blueprint = generative.blueprint
    count = len(blueprint.plans[table].cohorts)
    equal: list[Floats] = [np.zeros((count, 0))]
    equivalent: list[Floats] = [np.zeros((count, 0))]
    for family in generative.families:
        conditional = family.conditional
        terms = [
            term
            for term in (family.term, *conditional.parents)
            if term.kind == "cohort" and blueprint.table_after(family.table, term.path) == table
        ]
        if not terms:
            continue
        if not isinstance(conditional, LogLinear) or any(map(_is_mean, terms)):
            return [[cohort] for cohort in range(count)]
        for parent, factor in zip(conditional.parents, conditional.factors, strict=True):
            if parent in terms:
                equal.append(factor[:count])
            if family.term in terms:
                equivalent.append(factor.T[:count])
    columns = np.hstack(equivalent)
    return sorted(
        [alike[member] for member in group]
        for alike in equivalent_rows(np.hstack(equal), 0.0)
        for group in equivalent_rows(columns[alike], tolerance)
    )


def _merge_cohorts(
    generative: Generative, table: str, groups: list[list[int]], bounds: dict[str, float]
) -> Generative:
    blueprint, families = generative.blueprint, []
    words = blueprint.plans[table].cohorts

    def with_na(size: int) -> list[list[int]]:
        return groups + [[code] for code in range(len(words), size)]

    for family in generative.families:
        if isinstance(conditional := family.conditional, LogLinear):
            prior, factors = conditional.prior, list(conditional.factors)
            if _cohorts_of(blueprint, family, family.term) == table:
                merged = with_na(len(prior))
                prior = np.array([prior[group].sum() for group in merged], dtype=prior.dtype)
                home = np.argsort(np.concatenate(merged))
                home = np.repeat(np.arange(len(merged)), list(map(len, merged)))[home]
                for position, old in enumerate(factors):
                    factors[position] = np.stack([old[:, g].mean(axis=1) for g in merged], axis=1)
                    logs = _log_ratios(factors[position][:, home], old)
                    bounds[family.table] += 2 * float(np.ptp(logs, axis=1).max())
            for position, parent_table in _cohort_parents(blueprint, family):
                if parent_table == table:
                    kept = [group[0] for group in with_na(len(factors[position]))]
                    factors[position] = factors[position][kept]
            conditional = LogLinear(prior, conditional.parents, tuple(factors))
        families.append(structs.replace(family, conditional=conditional))
    rules = tuple(
        " or ".join(f"({words[each]})" for each in group) if len(group) > 1 else words[group[0]]
        for group in groups
    )
    plans = tuple(
        structs.replace(plan, cohorts=rules) if plan.name == table else plan
        for plan in blueprint.tables
    )
    return Generative(structs.replace(blueprint, tables=plans), tuple(families))


def _ground_factors(blueprint: Blueprint, family: Family) -> int:
    """One for each cohort of the family's cohort parents, or else of its table or an owner."""
    if family.term == Term("cohort") and not family.conditional.parents:
        return 1
    tables = [table for _, table in _cohort_parents(blueprint, family)]
    plan = blueprint.plans[family.table]
    while plan.owner and not plan.cohorts:
        plan = blueprint.plans[blueprint.links[plan.owner].parent]
    return max(1, sum(len(blueprint.plans[table].cohorts) for table in tables or [plan.name]))


def _distinct_factors(generative: Generative) -> int:
    blueprint, total = generative.blueprint, 0
    for family in generative.families:
        conditional, distinct = family.conditional, 0
        for position, table in _cohort_parents(blueprint, family):
            count = len(blueprint.plans[table].cohorts)
            if isinstance(conditional, LogLinear):
                count = len({row.tobytes() for row in conditional.factors[position][:count]})
            distinct += count
        total += max(distinct, 1)
    return total
