"""Walk a blueprint, and generate every table's rows as codes."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from relift.errors import warn
from relift.model.blueprint import Blueprint, FarLink, TablePlan
from relift.model.conditionals import Conditional
from relift.model.terms import COHORT, Step, Term
from relift.sampling.draws import draw, spread
from relift.sampling.frame import NO_ROW, Frame, concatenated, ranks
from relift.sampling.functions import Functions
from relift.sampling.links import FarEnd
from relift.sampling.totals import calibrate
from relift.sampling.values import draw_column
from relift.tables.arrays import Ints, Mask

CHUNK_ROWS = 1 << 18
NOTABLE_LOSS = 0.02
PARTICLE_DEGREE = 32  # larger families of particles are thinned, where siblings play no part

ConditionalOf = Callable[[Frame, Term], Conditional]


class Population:
    """A synthetic database in the making.

    `conditional_of` is asked for each term when all that it may depend on has been drawn. A sampler
    looks the answer up. A learner fits it to the frame, and sets `particles`: each table then has
    about so many rows, in one chunk, whatever its true size.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        conditional_of: ConditionalOf,
        rng: Generator,
        *,
        scale: float = 1.0,
        particles: Callable[[str], int] | None = None,
        keep_all: bool = False,
    ) -> None:
        self._blueprint, self._conditional_of, self._rng = blueprint, conditional_of, rng
        self._scale, self._particles = scale, particles
        self._functions = Functions()
        self._keep_all = keep_all or particles is not None
        self.frames = {c.name: Frame.of_catalogue(blueprint, c) for c in blueprint.catalogues}

    def run(self) -> dict[str, Frame]:
        for _ in self.chunks():
            pass
        return self.frames

    def chunks(self) -> Iterator[Frame]:
        """Finished rows, table by table. Only what later tables need stays in `frames`."""
        waiting = [plan for plan in self._blueprint.tables if any(far.late for far in plan.far)]
        for plan in self._blueprint.tables:
            whole = self._keep_all or plan in waiting
            needed = whole or self._blueprint.schema.links_to(plan.name)
            kept = []
            for chunk in self._generate(plan):
                if plan not in waiting:
                    yield chunk
                if needed:
                    kept.append(chunk if whole else self._lightened(chunk))
            if kept:
                self.frames[plan.name] = concatenated(kept)
        for plan in waiting:
            frame = self.frames[plan.name]
            for far in plan.far:
                if far.late:
                    self._link_late(frame, far)
        yield from (self.frames[plan.name] for plan in waiting)

    def _generate(self, plan: TablePlan) -> Iterator[Frame]:
        owners, typical = self._owners(plan)
        ends = [self._far_end(far) for far in plan.far if not far.late]
        done = lost = 0
        for rows in self._split(plan, owners):
            position = np.where(rows == NO_ROW, 0, ranks(rows))
            chunk = Frame(self._blueprint, plan.name, position, done, typical=typical)
            if plan.owner:
                chunk.parents[plan.owner] = self.frames[self._blueprint.links[plan.owner].parent]
                chunk.parent_rows[plan.owner] = rows
            failed = self._fill(plan, chunk, ends)
            if failed.any():
                chunk = chunk.keep(~failed)
            self._export(plan, chunk)
            if chunk.typical is not None:
                chunk = chunk.keep(np.arange(len(chunk)) < chunk.typical)
            done, lost = done + len(chunk), lost + int(failed.sum())
            yield chunk
        if lost > max(5, NOTABLE_LOSS * done) and not self._particles:
            warn(
                f"Table '{plan.name}' has {done:,} rows in place of {done + lost:,}: the others "
                "would have repeated a key or broken a rule."
            )

    def _fill(self, plan: TablePlan, chunk: Frame, ends: list[FarEnd]) -> Mask:
        failed = np.zeros(len(chunk), bool)
        if plan.cohorts:
            self._draw(chunk, COHORT)
        for end in ends:
            for term in end.far.terms:
                self._draw(chunk, term)
            failed |= end.attach(chunk) & (not end.far.optional)
        for column in plan.columns:
            failed |= draw_column(chunk, column, self._conditional_of, self._rng)
            self._functions.impose(chunk, column)
        return failed

    def _draw(self, frame: Frame, term: Term) -> None:
        frame[term] = draw(self._conditional_of(frame, term), frame, term, self._rng)

    def _owners(self, plan: TablePlan) -> tuple[Ints, int | None]:
        """Each new row's owner and, among particles, how many leading rows are a fair sample."""
        if not plan.owner:
            count = max(1, round(plan.unowned * self._scale))
            count = self._particles(plan.name) if self._particles else count
            return np.full(count if plan.unowned else 0, NO_ROW, np.int32), None
        degrees = self._degrees(plan.owner)
        unowned, parents = plan.unowned * self._scale, np.arange(len(degrees), dtype=np.int32)
        typical = None
        if self._particles and degrees.any():
            if not plan.siblings and degrees.mean() > PARTICLE_DEGREE:
                degrees = np.ceil(degrees * (PARTICLE_DEGREE / degrees.mean())).astype(np.int64)
            owned = self._blueprint.degrees[plan.owner].total or degrees.sum()
            wanted = self._particles(plan.name) * owned / (owned + plan.unowned)
            whole = np.cumsum(degrees) - degrees < wanted
            unowned = degrees[whole].sum() * plan.unowned / owned
            typical = int(degrees[whole].sum()) + round(unowned)
            # The other owners get just the first row, which later tables may depend on.
            degrees = np.where(whole, degrees, np.minimum(degrees, bool(plan.exports)))
        strays = np.full(round(unowned), NO_ROW, np.int32)
        return np.append(strays, np.repeat(parents, degrees)), typical

    def _split(self, plan: TablePlan, owners: Ints) -> list[Ints]:
        """Chunks that keep siblings together, and so all rows that could repeat a key."""
        key = self._blueprint.schema.table(plan.name).primary_key
        owner = self._blueprint.links[plan.owner].columns if plan.owner else None
        drawn_key = any(column.name in key for column in plan.columns)
        entangled = (drawn_key and not (owner and set(owner) <= set(key))) or any(
            far.distinct_with and plan.owner not in far.distinct_with for far in plan.far
        )
        if self._particles or entangled:
            return [owners]
        cuts = np.arange(CHUNK_ROWS, len(owners), CHUNK_ROWS)
        cuts = np.where(owners[cuts] == NO_ROW, cuts, np.searchsorted(owners, owners[cuts]))
        return np.split(owners, np.unique(cuts[cuts > 0]))

    def _degrees(self, link: str) -> Ints:
        frame, term = self.frames[self._blueprint.links[link].parent], Term("degree", link)
        degree = self._blueprint.degrees[link]
        self._draw(frame, term)
        codes = np.maximum(frame[term], 1)
        degrees = np.zeros(len(frame), np.int64)
        for start in range(0, len(frame), CHUNK_ROWS):
            part = codes[start : start + CHUNK_ROWS]
            degrees[start : start + CHUNK_ROWS] = degree.bins.draw(part, spread(part, self._rng))
        if degree.total and not self._particles:
            calibrate(degrees, degree.bins, max(1, round(degree.total * self._scale)), self._rng)
            frame[term] = degree.bins.code(degrees)
        for mean in degree.means:
            self._draw(frame, mean)
        return degrees

    def _far_end(self, far: FarLink) -> FarEnd:
        degrees = self._degrees(far.link) if far.link in self._blueprint.degrees else None
        frame = self.frames[self._blueprint.links[far.link].parent]
        return FarEnd(far, frame, degrees, exact=not self._particles, rng=self._rng)

    def _link_late(self, frame: Frame, far: FarLink) -> None:
        end = self._far_end(far)
        for term in far.terms:
            self._draw(frame, term)
        unserved = np.flatnonzero(end.attach(frame))
        if not far.optional and len(end.frame):  # the row has children by now, and must stay
            anyone = self._rng.integers(len(end.frame), size=len(unserved))
            frame.parent_rows[far.link][unserved] = unserved if far.acyclic else anyone

    def _export(self, plan: TablePlan, chunk: Frame) -> None:
        if plan.owner:
            parent, owners = chunk.parents[plan.owner], chunk.parent_rows[plan.owner]
            firsts = np.flatnonzero((chunk.position == 0) & (owners != NO_ROW))
            for term in plan.exports:
                seen = term.via(Step("first", plan.owner))
                if seen not in parent.codes:
                    parent[seen] = np.full(len(parent), parent.size(seen) - 1)
                parent[seen][owners[firsts]] = chunk.at(term, firsts)

    def _lightened(self, chunk: Frame) -> Frame:
        """The chunk without the quantities that no other table looks at."""
        blueprint = self._blueprint
        seen = {
            term.name
            for plan in blueprint.tables
            for column in plan.columns
            for term in column.sees
            if term.path and blueprint.table_after(plan.name, term.path) == chunk.table
        } | blueprint.schema.key_columns(chunk.table)
        chunk.quantities = {name: q for name, q in chunk.quantities.items() if name in seen}
        return chunk
