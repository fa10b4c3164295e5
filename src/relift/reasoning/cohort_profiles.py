"""Describe each cohort: its rule in words, and figures from the model's own particles."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from relift.encoding.comparison import label
from relift.encoding.encoders import EMPTY, Bins, Categories
from relift.encoding.spelling import spell
from relift.model.blueprint import ColumnPlan
from relift.model.generative import Generative
from relift.model.terms import COHORT
from relift.reasoning.cohort_particles import particles
from relift.sampling.frame import NO_ROW, Frame
from relift.tables.arrays import Floats, Ints, Mask

_PARTICLES = 40_000
_VALUES_SHOWN = 3

Figure: TypeAlias = float | str | None
_Measure: TypeAlias = tuple[str, Callable[[Mask], Figure]]


@dataclass(frozen=True)
class Cohort:
    """`cohort = number` selects it in a question about a group."""

    table: str
    number: int
    rule: str
    share: float
    rows: int
    figures: dict[str, Figure]
    """Medians, shares of common values, and mean numbers of children."""


def describe_cohorts(generative: Generative) -> list[Cohort]:
    """A root table without cohorts is described as one."""
    blueprint, cohorts = generative.blueprint, []
    plans = [plan for plan in blueprint.tables if plan.cohorts or not plan.owner]
    if not plans:
        return []
    needed = {plan.name for plan in plans}
    needed |= {link.child for link in blueprint.schema.links if link.parent in needed}
    frames = particles(generative, min(plans, key=blueprint.rows).name, needed, _PARTICLES, seed=0)
    for plan in plans:
        frame, measures = frames[plan.name], list(_measures(frames, plan.name))
        for code, rule in enumerate(plan.cohorts or ("all rows",)):
            members = frame[COHORT] == code if plan.cohorts else np.ones(len(frame), dtype=bool)
            share = float(members.sum() / max(len(frame), 1))
            figures = {name: measure(members) for name, measure in measures}
            rows = round(share * blueprint.rows(plan))
            cohorts.append(Cohort(plan.name, code + 1, rule, round(share, 4), rows, figures))
    return cohorts


def _measures(frames: Mapping[str, Frame], table: str) -> Iterator[_Measure]:
    frame = frames[table]
    blueprint = frame.blueprint
    for column in blueprint.plans[table].columns:
        yield from _of_column(frame, column, column.name, np.arange(len(frame)))
    links = blueprint.schema.links_to(table)
    for link in links:
        child = frames[link.child]
        parents = child.parent_rows[link.name]
        degrees = np.bincount(parents[parents != NO_ROW], minlength=len(frame))
        name = link.name if sum(k.child == link.child for k in links) > 1 else link.child
        yield f"{name}, mean number", partial(_mean, degrees, np.arange(len(frame)))
        if degrees.max(initial=0) <= 1 or any(
            link.child in r for r in blueprint.plans[table].cohorts
        ):
            for column in blueprint.plans[link.child].columns:
                yield from _of_column(child, column, f"{name}.{column.name}", parents)


def _of_column(frame: Frame, column: ColumnPlan, name: str, owners: Ints) -> Iterator[_Measure]:
    """`owners` gives, for each row, the individual whose cohort it counts for."""
    encoder, codes = column.encoder, frame[column.term]
    if isinstance(encoder, Bins):
        yield f"{name}, median", partial(_median, encoder, frame.quantities[column.name], owners)
    elif isinstance(encoder, Categories):
        counts = np.bincount(codes, minlength=encoder.size)
        counts[EMPTY] = 0
        common = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        # Of two values the rarer says it all.
        for code in common[1:] if len(common) == 2 else common[:_VALUES_SHOWN]:
            yield f"{name} = {label(encoder, code)}, share", partial(_mean, codes == code, owners)


def _mean(values: Ints | Mask, owners: Ints, members: Mask) -> Figure:
    chosen = values[np.append(members, False)[owners]]
    return round(float(chosen.mean()), 3) if len(chosen) else None


def _median(bins: Bins, quantities: Floats, owners: Ints, members: Mask) -> Figure:
    chosen = quantities[np.append(members, False)[owners] & ~np.isnan(quantities)]
    if not len(chosen):
        return None
    middle = np.quantile(chosen, [0.5], method="lower")
    if bins.notation.kind == "number":
        return float(middle[0])
    return str(spell(middle, bins.notation)[0].as_py())
