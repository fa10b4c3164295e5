"""Which terms may be the parents of which: the lattice, walked in the order of generation.

A table's point inherits the terms, with their families, of the points of its parents. So only the
edges into the terms that are new at a point have to be searched.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import structs

from relift.model.blueprint import Blueprint, FarLink, TablePlan
from relift.model.terms import COHORT, POSITION, ROW, SIBLINGS, Step, Term

MOST_INHERITED = 64
MOST_WANTED = 16
LONGEST_PATH = 3
LARGEST_PARENT = 20_000  # codes


@dataclass(frozen=True)
class Slot:
    """A term to be drawn, and the terms that are known by then."""

    table: str
    term: Term
    candidates: tuple[Term, ...]  # with few codes
    fine: tuple[Term, ...]  # with many: categories before grouping, and rows of public tables
    required: tuple[Term, ...]  # candidates whose zeros hold by construction


def own_terms(blueprint: Blueprint, table: str) -> tuple[Term, ...]:
    """The coarse terms of a row that a row linking to it can see."""
    if table in blueprint.public:
        return tuple(
            term for term in blueprint.public[table].terms if not is_fine(blueprint, table, term)
        )
    plan = blueprint.plans[table]
    cohort = (COHORT,) if plan.cohorts else ()
    return (*cohort, *(column.coarse for column in plan.columns))


def far_terms(blueprint: Blueprint, far: FarLink) -> tuple[Term, ...]:
    if far.implied:
        return ()
    degree = (Term("degree", far.link),) if far.link in blueprint.degrees else ()
    terms = (*degree, *own_terms(blueprint, blueprint.links[far.link].parent))
    return tuple(term.via(Step("parent", far.link)) for term in terms)


def is_fine(blueprint: Blueprint, table: str, term: Term) -> bool:
    if term.kind == "column" and all(step.way != "mean" for step in term.path):
        return blueprint.column_of(table, term).coarse.kind == "group"
    return term.kind == "row"


def connected(blueprint: Blueprint) -> Blueprint:
    """Let every far link want its far end's terms, and every table show its own to later ones."""
    plans = []
    for index, plan in enumerate(blueprint.tables):
        far = tuple(
            structs.replace(
                link, wanted=() if link.scopes else far_terms(blueprint, link)[:MOST_WANTED]
            )
            for link in plan.far
        )
        exports: tuple[Term, ...] = ()
        if plan.owner:
            parent = blueprint.links[plan.owner].parent
            later = {table.name for table in blueprint.tables[index + 1 :]}
            if any(link.child in later for link in blueprint.schema.links_to(parent)):
                ends = (t for link in plan.far if not link.late for t in far_terms(blueprint, link))
                exports = (*own_terms(blueprint, plan.name), *ends)[:MOST_INHERITED]
        plans.append(structs.replace(plan, far=far, exports=exports))
    return structs.replace(blueprint, tables=tuple(plans))


def slots(blueprint: Blueprint) -> list[Slot]:
    """Every term's slot, in the order in which a `Population` asks for them."""
    walk = _Walk(blueprint)
    found = [slot for plan in blueprint.tables for slot in walk.table(plan)]
    for plan in blueprint.tables:
        found += [slot for far in plan.far if far.late for slot in walk.link(plan, far)]
    return found


class _Walk:
    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint
        self._known: dict[str, list[Term]] = {plan.name: [] for plan in blueprint.tables}

    def table(self, plan: TablePlan) -> Iterator[Slot]:
        blueprint, known = self._blueprint, self._known[plan.name]
        if plan.owner:
            yield from self._degree(plan.owner)
            above = self._known[blueprint.links[plan.owner].parent]
            near = [term for term in reversed(above) if len(term.path) < LONGEST_PATH]
            near.sort(key=lambda term: len(term.path))
            near = list(dict.fromkeys((*blueprint.degrees[plan.owner].means, *near)))
            known += [term.via(Step("parent", plan.owner)) for term in near[:MOST_INHERITED]]
            known += [POSITION] * plan.siblings
        for far in plan.far:
            if not far.late:
                yield from self._degree(far.link)
        if plan.cohorts:
            yield self._slot(plan.name, COHORT, chained=plan.siblings)
        for far in plan.far:
            if not far.late:
                yield from self.link(plan, far)
        for column in plan.columns:
            for term in column.terms:
                required = column.terms[: column.terms.index(term)]
                yield self._slot(plan.name, term, required, chained=plan.siblings)
        if plan.owner:
            above += [term.via(Step("first", plan.owner)) for term in plan.exports]

    def link(self, plan: TablePlan, far: FarLink) -> Iterator[Slot]:
        if far.late:
            yield from self._degree(far.link)
        for term in far.terms:
            required = far.terms[:1] if far.optional and term != far.terms[0] else ()
            yield self._slot(plan.name, term, required, chained=plan.siblings and not far.late)
        seen = [term for term in far_terms(self._blueprint, far) if term not in far.wanted]
        parent = self._blueprint.links[far.link].parent
        if parent in self._blueprint.public:
            seen.append(ROW.via(Step("parent", far.link)))
        elif not far.implied:
            seen += [
                t.via(Step("parent", far.link)) for t in self._blueprint.degrees[far.link].means
            ]
        self._known[plan.name] += seen[:MOST_INHERITED]

    def _degree(self, link: str) -> Iterator[Slot]:
        if link in self._blueprint.degrees:
            parent = self._blueprint.plans[self._blueprint.links[link].parent]
            degree = Term("degree", link)
            yield self._slot(parent.name, degree, chained=parent.siblings)
            for mean in self._blueprint.degrees[link].means:
                yield self._slot(parent.name, mean, (degree,), chained=parent.siblings)

    def _slot(
        self, table: str, term: Term, required: tuple[Term, ...] = (), *, chained: bool
    ) -> Slot:
        blueprint, known = self._blueprint, self._known[table]
        fine = [other for other in known if is_fine(blueprint, table, other)]
        coarse = [other for other in known if other not in fine] if fine else list(known)
        if term == Term("column", blueprint.plans[table].ordered_by or ""):
            chained = False  # these are sorted afterwards
        if chained and not is_fine(blueprint, table, term):
            most = blueprint.degrees[blueprint.plans[table].owner or ""].most
            coarse += [term.via(step) for step in (SIBLINGS if most > 2 else SIBLINGS[:1])]
        known.append(term)
        usable = (other for other in fine if blueprint.size(table, other) <= LARGEST_PARENT)
        return Slot(table, term, tuple(coarse), tuple(usable), required)
