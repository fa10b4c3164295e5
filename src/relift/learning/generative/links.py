"""Find what the far links keep to in the data: diamonds, distinct pairs, trees, popularity."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
from msgspec import structs

from relift.counting.coding import as_text
from relift.counting.expressions import Expression, Parent, Siblings, apply, cells, flag, linked
from relift.counting.query import Counter, CountQuery, Rows
from relift.database.schema import Link, Schema
from relift.learning.generative.layout import Usage, diamonds, with_scopes
from relift.learning.generative.scores import SLIPS
from relift.learning.generative.translation import row_number
from relift.model.blueprint import Catalogue, FarLink, TablePlan

WAVERING = 0.1  # the share of later siblings that may take another far row than those before
LONGEST_CYCLE = 5  # a table without a cycle this short is taken for a forest
MOST_DIAMONDS = 6


def examine_links(
    counter: Counter,
    schema: Schema,
    plans: list[TablePlan],
    samples: Mapping[str, Rows],
    usage: Mapping[str, Usage],
    public: Mapping[str, Catalogue],
) -> list[TablePlan]:
    def examined(plan: TablePlan, far: FarLink) -> FarLink:
        link, rows = schema.link(far.link), samples[plan.name]
        before = [plan.owner, *(other.link for other in plan.far[: plan.far.index(far)])]
        scopes = diamonds(schema, plans, plan, far)[:MOST_DIAMONDS]
        twins = [name for name in before if name and schema.link(name).parent == link.parent]
        tests = [_same_row(schema, s.near.links, (far.link, *s.far.links)) for s in scopes]
        tests += [_same_row(schema, (name,), (far.link,)) for name in twins]
        if link.child == link.parent:
            twins.append("")
            tests += [_same_row(schema, (), (far.link,) * n) for n in range(1, LONGEST_CYCLE + 1)]
        by = [apply("coalesce", apply("integer", test), 2) for test in tests]
        tables = counter.tabulate([CountQuery(rows, (code,), (3,)) for code in by])
        apart, together = [int(table[0]) for table in tables], [int(table[1]) for table in tables]
        agreeing = [s for i, s in enumerate(scopes) if together[i] > apart[i] / SLIPS]
        meetings = together[len(scopes) :]
        far = structs.replace(
            with_scopes(far, agreeing),
            differs_from=tuple(name for i, name in enumerate(twins) if not meetings[i]),
            acyclic=link.child == link.parent
            and max(meetings[-LONGEST_CYCLE:]) == meetings[-LONGEST_CYCLE],
        )
        if link.parent in public:
            far = _with_popularity(counter, rows, far, link, public[link.parent])
        if far.distinct_with is not None or far.implied:
            return far
        if usage[far.link].most == 1 and link.parent not in public:
            return structs.replace(far, distinct_with=())
        if not plan.owner or far.late or usage[plan.owner].most <= 1:
            return far
        owner = cells(schema.link(plan.owner).columns)
        new_pair, new_owner = (
            flag(apply("=", Siblings("position", (*group, flag(linked(link)))), 0))
            for group in ((*owner, *cells(link.columns)), owner)
        )
        queries = [
            CountQuery(rows, (flag(linked(link)), new), (2, 2)) for new in (new_pair, new_owner)
        ]
        (again, pairs), (later, owners) = (table[1] for table in counter.tabulate(queries))
        if far.scopes:
            return structs.replace(far, loyal=bool(pairs - owners < WAVERING * later))
        return structs.replace(far, distinct_with=(plan.owner,)) if again < SLIPS * pairs else far

    return [
        structs.replace(plan, far=tuple(examined(plan, far) for far in plan.far)) for plan in plans
    ]


def _same_row(schema: Schema, first: tuple[str, ...], second: tuple[str, ...]) -> Expression:
    """Whether two paths end at one row; NULL where either ends nowhere."""
    last = schema.link(second[-1])

    def key(path: tuple[str, ...], column: str) -> Expression:
        text = as_text(schema.table(last.parent).column(column))
        return reduce(lambda value, name: Parent(schema.link(name), value), reversed(path), text)

    equal = (apply("=", key(first, c), key(second, c)) for c in last.parent_columns)
    same = reduce(lambda a, b: apply("and", a, b), equal)
    return apply("if", apply("is_null", same), None, flag(same))


def _with_popularity(
    counter: Counter, rows: Rows, far: FarLink, link: Link, catalogue: Catalogue
) -> FarLink:
    row = apply("coalesce", Parent(link, row_number(catalogue.sorted_by)), catalogue.rows)
    counts = counter.tabulate([CountQuery(rows, (row,), (catalogue.rows + 1,))])[0]
    return structs.replace(far, popularity=counts[:-1].astype(np.float32))
