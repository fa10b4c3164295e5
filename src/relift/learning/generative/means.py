"""Find the terms in which siblings resemble each other, and let their parent draw their mean.

The previous sibling carries a resemblance over a few rows. A mean carries it through a whole
family, and to the far end of a link, whose rows have no order.
"""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import structs

from relift.counting.expressions import Children, Expression, apply, degree
from relift.counting.query import Counter, CountQuery, Rows, Tally
from relift.database.schema import Link
from relift.learning.generative.lattice import far_terms, own_terms
from relift.learning.generative.survey import thinned
from relift.learning.generative.translation import Translator
from relift.model.blueprint import Blueprint, TablePlan
from relift.model.terms import PREVIOUS, Step, Term

SEARCH_ROWS = 50_000  # children
MOST_SEARCHED = 32
MOST_MEANS = 10
LARGE_FAMILY = 4.0
LEAST_LIKENESS = 0.02
NEARLY_EQUAL = 0.9
CONFIDENCE = 4.0  # standard errors


def find_means(
    counter: Counter, blueprint: Blueprint, samples: Mapping[str, Rows], sizes: Mapping[str, int]
) -> Blueprint:
    for plan in reversed(blueprint.tables):  # children first: a mean may have a mean in turn
        links = [plan.owner, *(far.link for far in plan.far if not far.late and not far.scopes)]
        for name in links:
            if name in blueprint.degrees and blueprint.degrees[name].most > 1:
                link = blueprint.links[name]
                size = max(sizes[link.parent], sizes[link.child])
                rows = thinned(samples[link.parent], size, SEARCH_ROWS)
                if rows.share < 1:
                    rows = structs.replace(rows, sampled_by=link.parent_columns)
                found = _alike(counter, blueprint, plan, link, rows, sizes)
                degrees = {name: structs.replace(blueprint.degrees[name], means=found)}
                blueprint = structs.replace(blueprint, degrees=blueprint.degrees | degrees)
    return blueprint


def _alike(
    counter: Counter,
    blueprint: Blueprint,
    plan: TablePlan,
    link: Link,
    rows: Rows,
    sizes: Mapping[str, int],
) -> tuple[Term, ...]:
    owned = link.name == plan.owner
    anchored = {c.term for c in plan.columns if c.gap and c.gap.anchor.path != (PREVIOUS,)}
    terms = [term for term in own_terms(blueprint, plan.name) if term not in anchored]
    if owned:
        terms += [
            t
            for far in plan.far
            if not far.late and not far.scopes
            for t in far_terms(blueprint, far)
        ]
        terms += [Term("gap", column.name) for column in plan.columns if column.gap]
        for below in blueprint.schema.links_to(plan.name):
            if below.name in blueprint.degrees and below.child != below.parent:
                terms += [Term("degree", below.name), *blueprint.degrees[below.name].means]
    # In a small family the siblings before are most of the others. A mean is then worth its cost
    # only for a degree, or where it carries an equality on to the parent's own siblings.
    children = blueprint.degrees[link.name].total
    large = not owned or children >= LARGE_FAMILY * _with_rows(blueprint, link, sizes)
    if not large and not blueprint.plans[link.parent].siblings:
        terms = [t for t in terms if t.kind == "degree" or any(s.way == "mean" for s in t.path)]
    terms = terms[:MOST_SEARCHED]
    translator = Translator(blueprint)
    codes = [translator.code(plan.name, term) for term in terms]

    def summed(value: Expression) -> Expression:
        return apply("coalesce", apply("integer", Children(link, "sum", value)), 0)

    tallies = counter.tally([CountQuery(rows, (degree(link), summed(code))) for code in codes])
    squares = counter.tally([CountQuery(rows, (summed(apply("*", c, c)),)) for c in codes])
    likeness = {
        term: _likeness(tally, float(np.asarray(square.values[0]) @ square.counts))
        for term, tally, square in zip(terms, tallies, squares, strict=True)
    }
    alike = [
        t
        for t in terms
        if likeness[t] > (LEAST_LIKENESS if large or t.kind == "degree" else NEARLY_EQUAL)
    ]
    # Such a mean would fix the group before the ties of its categories had a say.
    alike = [term for term in alike if term.kind != "group" or likeness[term] <= NEARLY_EQUAL]
    best = sorted(alike, key=lambda term: -likeness[term])[:MOST_MEANS]
    return tuple(term.via(Step("mean", link.name)) for term in alike if term in best)


def _with_rows(blueprint: Blueprint, link: Link, sizes: Mapping[str, int]) -> float:
    """How many parents have a child."""
    bins = blueprint.degrees[link.name].bins
    return sizes[link.parent] * float(np.average(np.array(bins.highs) > 0, weights=bins.weights))


def _likeness(sums: Tally, squares: float) -> float:
    """The share of a code's variance that lies between families, or 0 if chance could give it."""
    size, total, families = (np.asarray(part, np.float64) for part in (*sums.values, sums.counts))
    families = families * (size > 0)
    children, parents = float(size @ families), float(families.sum())
    overall = squares - float(total @ families) ** 2 / max(children, 1)
    if overall <= 1e-9 or children <= parents:
        return 0.0
    within = squares - float(total**2 / np.maximum(size, 1) @ families)
    share = 1 - (within / (children - parents)) / (overall / (children - 1))
    error = math.sqrt(2 * parents / (children * (children - parents)))
    return share if share > CONFIDENCE * error else 0.0
