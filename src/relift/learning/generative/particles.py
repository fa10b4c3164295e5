"""Fit all families in one walk through the blueprint."""

from collections.abc import Callable

from numpy.random import Generator

from relift import progress
from relift.model.blueprint import Blueprint
from relift.model.conditionals import Conditional
from relift.model.generative import Family, Generative
from relift.model.terms import Term
from relift.sampling.frame import Frame
from relift.sampling.population import ConditionalOf, Population


def fit_families(
    blueprint: Blueprint, fit: ConditionalOf, particles: Callable[[str], int], rng: Generator
) -> Generative:
    """`fit` gets each term with the particles drawn so far, which then draw from its answer."""
    families: list[Family] = []
    total = len(blueprint.degrees) + sum(len(plan.terms) for plan in blueprint.tables)

    def fit_and_keep(frame: Frame, term: Term) -> Conditional:
        progress.report("Fitting", min(len(families), total), total)
        families.append(Family(frame.table, term, fit(frame, term)))
        return families[-1].conditional

    Population(blueprint, fit_and_keep, rng, particles=particles).run()
    progress.report("Fitting", total, total)
    return Generative(blueprint, tuple(families))
