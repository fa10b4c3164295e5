"""Whether the parts of a model that was read from a file fit together."""

import numpy as np

from relift.encoding.encoders import Bins
from relift.model.blueprint import Blueprint
from relift.model.conditionals import LogLinear
from relift.model.generative import Family
from relift.model.model import Learned
from relift.model.network_states import check_multinet
from relift.model.terms import Term


def check(learned: Learned) -> None:
    """Raise a `ValueError` or a `LookupError` unless they do."""
    blueprint = learned.generative.blueprint
    for table in blueprint.schema.tables:
        if table.name not in blueprint.plans:
            rows, catalogue = learned.public[table.name], blueprint.public[table.name]
            rows.validate(full=True)
            _require(rows.column_names == [column.name for column in table.columns], table.name)
            _require(
                all(len(part) == catalogue.rows for part in (rows, *catalogue.codes)), table.name
            )
    needed = [(blueprint.links[link].parent, Term("degree", link)) for link in blueprint.degrees]
    binned = [degree.bins for degree in blueprint.degrees.values()]
    for plan in blueprint.tables:
        _require(0 <= blueprint.rows(plan) < np.inf, plan.name)
        terms = (*plan.terms, *(term for far in plan.far for term in far.terms))
        needed += [(plan.name, term) for term in terms]
        binned += [column.encoder for column in plan.columns if isinstance(column.encoder, Bins)]
    _require(learned.generative.conditionals.keys() >= set(needed), "the list of families")
    for bins in binned:
        pieces = {len(part) for part in (bins.lows, bins.highs, bins.steps, bins.weights)}
        _require(len(pieces) == 1 and max(bins.starts) < len(bins.lows), "a column's bins")
    if learned.class_level is not None:
        check_multinet(learned.class_level, learned.encoders)
    for family in learned.generative.families:
        _check_family(blueprint, family)


def _check_family(blueprint: Blueprint, family: Family) -> None:
    conditional, name = family.conditional, f"{family.table}.{family.term}"
    *sizes, size = (blueprint.size(family.table, t) for t in (*conditional.parents, family.term))
    if isinstance(conditional, LogLinear):
        weights = [conditional.prior, *conditional.factors]
        _require([w.shape for w in weights] == [(size,), *((s, size) for s in sizes)], name)
    else:
        weights, cells = [conditional.weights], conditional.cells
        _require(cells.shape == (len(weights[0]), len(sizes) + 1), name)
        _require(bool(((cells >= 0) & (cells < [*sizes, size])).all()), name)
    _require(weights[0].any() and all(((w >= 0) & (w < np.inf)).all() for w in weights), name)


def _require(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"{part} does not fit the rest")
