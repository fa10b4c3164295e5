"""Cluster each table's entities into cohorts, by their own columns and their children's.

The clusters are the leaves of a small tree that asks the same questions on every branch, so that
each has a rule in words, and costs the engine a few comparisons.
"""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from msgspec import structs

from relift.counting.expressions import Expression, Recode, apply
from relift.counting.query import Counter, CountQuery, Rows
from relift.encoding.comparison import label
from relift.encoding.encoders import Bins, Encoder
from relift.learning.generative.scores import dependence
from relift.learning.generative.survey import thinned
from relift.learning.generative.translation import Translator
from relift.model.blueprint import Blueprint, TablePlan
from relift.model.summary import describe
from relift.model.terms import Term
from relift.tables.arrays import Ints

MOST_COHORTS = 8
ROWS_PER_COHORT = 100
SEARCH_ROWS = 10_000
MOST_FEATURES = 20
MOST_MEANS = 3  # of each link


@dataclass(frozen=True)
class Question:
    """A split of the rows: `answer` is a position in `words`."""

    answer: Expression
    words: tuple[str, ...]


def find_cohorts(
    counter: Counter, blueprint: Blueprint, samples: Mapping[str, Rows], sizes: Mapping[str, int]
) -> tuple[Blueprint, dict[str, Expression]]:
    """The blueprint with cohorts, and the expression that gives a row's."""
    translator, plans, expressions = Translator(blueprint), [], {}
    for plan in blueprint.tables:
        most = min(MOST_COHORTS, sizes[plan.name] // ROWS_PER_COHORT)
        questions: list[Question] = []
        if most > 1 and (not plan.owner or blueprint.schema.links_to(plan.name)):
            rows = thinned(samples[plan.name], sizes[plan.name], SEARCH_ROWS)
            questions = _questions(counter, blueprint, translator, plan, rows, most)
        if questions:
            leaf = questions[0].answer
            for question in questions[1:]:
                leaf = apply("+", apply("*", leaf, len(question.words)), question.answer)
            expressions[plan.name] = leaf
            words = itertools.product(*(question.words for question in questions))
            plan = structs.replace(plan, cohorts=tuple(map("; ".join, words)))
        plans.append(plan)
    return structs.replace(blueprint, tables=tuple(plans)), expressions


def _questions(
    counter: Counter,
    blueprint: Blueprint,
    translator: Translator,
    plan: TablePlan,
    rows: Rows,
    most: int,
) -> list[Question]:
    """The cuts that tell most of the other terms, by BIC, beyond what earlier cuts have told."""
    links = [k.name for k in blueprint.schema.links_to(plan.name) if k.name in blueprint.degrees]
    terms = [Term("degree", link) for link in links]
    terms += [mean for link in links for mean in blueprint.degrees[link].means[:MOST_MEANS]]
    own = [column.term for column in plan.columns if column.coarse == column.term]
    terms = [*terms[: MOST_FEATURES // 2], *own][:MOST_FEATURES]
    pairs = list(itertools.combinations(terms, 2)) if most > 1 else []
    queries = [
        CountQuery(
            rows,
            tuple(translator.code(plan.name, term) for term in pair),
            tuple(blueprint.size(plan.name, term) for term in pair),
        )
        for pair in pairs
    ]
    tables = dict(zip(pairs, counter.tabulate(queries), strict=True))
    tables |= {(b, a): table.T for (a, b), table in tables.items()}
    cuts = {}
    for term in terms if pairs else ():
        others = {other: tables[term, other] for other in terms if other != term}
        if cut := _best_cut(_encoder(blueprint, plan, term), others):
            cuts[term] = cut
    questions: list[Question] = []
    told = dict.fromkeys(terms, 0.0)  # of each term, by the questions so far
    while cuts and 2 ** (len(questions) + 1) <= most:
        news = {
            t: sum(max(g - told[o], 0) for o, g in gains.items()) - told[t]
            for t, (_, gains) in cuts.items()
        }
        term = max(news, key=lambda t: news[t])
        if news[term] <= 0:
            break
        side, gains = cuts.pop(term)
        told |= {other: max(told[other], gain) for other, gain in gains.items()}
        answer = Recode(translator.code(plan.name, term), tuple(side.tolist()))
        questions.append(Question(answer, _words(blueprint, plan, term, side)))
    return questions


def _encoder(blueprint: Blueprint, plan: TablePlan, term: Term) -> Encoder | None:
    """None for a mean over children, whose codes are levels that end with `na`."""
    if term.path:
        return None
    return (
        blueprint.degrees[term.name].bins
        if term.kind == "degree"
        else plan.column(term.name).encoder
    )


def _best_cut(
    encoder: Encoder | None, others: dict[Term, Ints]
) -> tuple[Ints, dict[Term, float]] | None:
    """For each code its side of the cut, and the cut's gain for each other term."""
    counts = next(iter(others.values())).sum(axis=1)
    codes = np.arange(len(counts))
    if encoder is None:
        codes[-1] = 0
    ordered = encoder is None or isinstance(encoder, Bins)
    sides = [codes > code if ordered else codes == code for code in np.flatnonzero(counts)]
    sides = [side for side in sides if 0.15 < counts[side].sum() / counts.sum() < 0.85]
    sides.sort(key=lambda side: abs(counts[side].sum() - counts.sum() / 2))
    best = None
    for side in sides[:5]:
        halves = {
            t: np.stack([table[~side].sum(axis=0), table[side].sum(axis=0)])
            for t, table in others.items()
        }
        gains = {t: dependence(h, math.log(counts.sum())) for t, h in halves.items()}
        if best is None or sum(gains.values()) > sum(best[1].values()):
            best = side.astype(np.int64), gains
    return best


def _words(blueprint: Blueprint, plan: TablePlan, term: Term, side: Ints) -> tuple[str, str]:
    name, encoder = describe(blueprint, plan.name, term), _encoder(blueprint, plan, term)
    if encoder is None:
        return f"{name} is low", f"{name} is high"
    first = int(np.argmax(side))
    if not isinstance(encoder, Bins):
        value = label(encoder, first)
        return f"{name} is not {value}", f"{name} is {value}"
    if first == 1:
        return f"{name} is empty", f"{name} is not empty"
    edge = encoder.ranges()[0][first]
    single = Bins(encoder.notation, (0,), (edge,), (edge,), (0.0,), (1.0,))
    return f"{name} < {label(single, 1)}", f"{name} >= {label(single, 1)}"
