"""Learn the generative multinet from exact counts."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs

from relift import progress
from relift.counting.query import Counter
from relift.database.schema import Schema
from relift.learning.generative import rules
from relift.learning.generative.catalogues import fit_catalogues
from relift.learning.generative.cohorts import find_cohorts
from relift.learning.generative.columns import fit_columns
from relift.learning.generative.declared import with_declared_rules
from relift.learning.generative.evidence import Evidence
from relift.learning.generative.families import FamilyFitter
from relift.learning.generative.gaps import find_gaps
from relift.learning.generative.lattice import Slot, connected, slots
from relift.learning.generative.layout import arrange, check_public
from relift.learning.generative.links import examine_links
from relift.learning.generative.means import find_means
from relift.learning.generative.particles import fit_families
from relift.learning.generative.scores import dependence
from relift.learning.generative.survey import sample_of, survey
from relift.learning.generative.thresholds import find_thresholds
from relift.learning.generative.translation import Translator
from relift.model.blueprint import Blueprint, FarLink
from relift.model.generative import Generative
from relift.model.terms import Term

PARTICLES = 6_000, 32_000
MOST_MATCHED = 8
STAGES = 6
FAMILIES = 2000


def learn_generative(counter: Counter, schema: Schema, seed: int) -> Generative:
    check_public(schema)
    progress.report("Counting", 0, STAGES)
    found, catalogues = survey(counter, schema), fit_catalogues(counter, schema)
    plans = arrange(schema, found.sizes, found.usage)
    samples = {plan.name: sample_of(schema, plan, found) for plan in plans}
    public = {catalogue.name: catalogue for catalogue in catalogues}
    plans = examine_links(counter, schema, plans, samples, found.usage, public)
    progress.report("Counting", 1, STAGES)
    plans = fit_columns(counter, schema, plans, samples, found)
    implied = {far.link for plan in plans for far in plan.far if far.implied}
    degrees = {link: degree for link, degree in found.degrees.items() if link not in implied}
    blueprint = with_declared_rules(Blueprint(schema, tuple(plans), catalogues, degrees))
    blueprint = find_thresholds(counter, blueprint, samples, found.sizes)
    progress.report("Counting", 2, STAGES)
    blueprint = find_gaps(counter, blueprint, samples, found.sizes)
    blueprint = find_means(counter, blueprint, samples, found.sizes)
    blueprint, cohorts = find_cohorts(counter, blueprint, samples, found.sizes)
    blueprint = connected(blueprint)
    progress.report("Counting", 3, STAGES)
    searched = slots(blueprint)
    evidence = Evidence(counter, blueprint, Translator(blueprint, cohorts), samples, searched)
    progress.report("Counting", 5, STAGES)
    blueprint = rules.find_orders(counter, blueprint, samples, searched, evidence)
    blueprint = rules.find_fixed(counter, blueprint, samples, searched, evidence)
    blueprint = rules.find_constant(counter, blueprint, samples, evidence)
    blueprint = _with_telling_wishes(blueprint, searched, evidence)
    progress.report("Counting", STAGES, STAGES)

    def particles(table: str) -> int:
        owner = blueprint.plans[table].owner
        family = found.usage[owner].mean_degree if owner and blueprint.plans[table].siblings else 1
        return int(
            max(np.clip(2.4 * found.sizes[table], *PARTICLES), min(FAMILIES * family, 100_000))
        )

    rng = np.random.default_rng(seed)
    return fit_families(
        blueprint,
        FamilyFitter(
            evidence,
            slots(blueprint),
            {k: max(u.mean_degree, 1) for k, u in found.usage.items()},
            rng,
        ),
        particles,
        rng,
    )


def _with_telling_wishes(
    blueprint: Blueprint, searched: Sequence[Slot], evidence: Evidence
) -> Blueprint:
    """Keep the terms of each far end that depend on the near end, the strongest first."""
    by_term = {(slot.table, slot.term): slot for slot in searched}

    def pruned(table: str, far: FarLink) -> FarLink:
        def strength(term: Term) -> float:
            near = (other for other in by_term[table, term].candidates if other not in far.terms)
            tables = (evidence.pair(table, other, term) for other in near)
            return sum(max(dependence(counts, 2.0), 0) for counts in tables)

        strengths = {term: strength(term) for term in far.wanted}
        telling = sorted((t for t in far.wanted if strengths[t] > 0), key=lambda t: -strengths[t])
        return structs.replace(far, wanted=tuple(telling[:MOST_MATCHED]))

    plans = (
        structs.replace(plan, far=tuple(pruned(plan.name, far) for far in plan.far))
        for plan in blueprint.tables
    )
    return structs.replace(blueprint, tables=tuple(plans))
