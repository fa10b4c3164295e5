"""Find the rules that values keep within their bins: orders and fixed quantities."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import structs

from relift.counting.expressions import Bin, apply, flag
from relift.counting.query import Counter, CountQuery, Rows
from relift.encoding.encoders import Bins
from relift.encoding.notation import SECONDS_PER_DAY
from relift.learning.generative.evidence import Evidence
from relift.learning.generative.lattice import Slot
from relift.learning.generative.scores import independent, is_function
from relift.learning.generative.translation import Translator
from relift.model.blueprint import Blueprint, ColumnPlan, Fixed, Order, Reach, TablePlan
from relift.model.terms import PREVIOUS, Term
from relift.tables.arrays import Floats, Ints

FEWEST_ROWS = 10
MOST_ORDERS = 12
UNLIKELY = 5.0  # rows that would break an order between numbers, were they independent


def with_each_column(
    blueprint: Blueprint, change: Callable[[TablePlan, ColumnPlan], ColumnPlan]
) -> Blueprint:
    plans = (
        structs.replace(plan, columns=tuple(change(plan, column) for column in plan.columns))
        for plan in blueprint.tables
    )
    return structs.replace(blueprint, tables=tuple(plans))


def comparable(first: object, second: object) -> bool:
    if not isinstance(first, Bins) or not isinstance(second, Bins):
        return False
    if first.notation.tokens or second.notation.tokens:  # "<5" has no place on a scale
        return False
    kinds = {first.notation.kind, second.notation.kind}
    return len(kinds) == 1 or kinds == {"date", "timestamp"}


def find_orders(
    counter: Counter,
    blueprint: Blueprint,
    samples: Mapping[str, Rows],
    slots: Sequence[Slot],
    evidence: Evidence,
) -> Blueprint:
    """Keep every order that no row breaks. The two-way tables rule out most pairs beforehand."""
    translator = Translator(blueprint)
    queries: dict[tuple[str, str], dict[Term, CountQuery]] = {}
    for slot in slots:
        if slot.term.kind == "column" and not slot.term.path:
            suspects = [t for t in slot.candidates if _may_be_ordered(blueprint, slot, t, evidence)]
            queries[slot.table, slot.term.name] = {
                other: CountQuery(
                    samples[slot.table],
                    (
                        apply(
                            "coalesce",
                            Bin(translator.difference(slot.table, slot.term, other), (0.0, 1e-9)),
                            3,
                        ),
                    ),
                    (4,),
                )
                for other in suspects[-MOST_ORDERS:]
            }
    flat = [query for column in queries.values() for query in column.values()]
    signs = dict(zip(flat, counter.tabulate(flat), strict=True))

    def ordered(plan: TablePlan, column: ColumnPlan) -> ColumnPlan:
        orders = list(column.orders)
        for other, query in queries[plan.name, column.name].items():
            below, equal, above, _ = signs[query]
            strict = not equal and below + above >= 10 * FEWEST_ROWS
            operators: list[Literal["<", "<=", ">", ">="]] = []
            if below + equal + above >= FEWEST_ROWS:
                operators += [] if below else [">" if strict else ">="]
                operators += [] if above else ["<" if strict else "<="]
            declared = {order.operator[0] for order in column.orders if order.other == other}
            orders += [Order(sign, other) for sign in operators if sign[0] not in declared]
        return structs.replace(column, orders=tuple(dict.fromkeys(orders)))

    return with_each_column(blueprint, ordered)


def _may_be_ordered(blueprint: Blueprint, slot: Slot, other: Term, evidence: Evidence) -> bool:
    if other.kind != "column" or any(step.way != "parent" for step in other.path):
        return False
    if blueprint.table_after(slot.table, other.path) in blueprint.public:
        return False
    own, theirs = (blueprint.column_of(slot.table, term).encoder for term in (slot.term, other))
    if not isinstance(own, Bins) or not isinstance(theirs, Bins) or not comparable(own, theirs):
        return False
    counts = evidence.pair(slot.table, other, slot.term)[1 : theirs.size, 1:]
    (low, high), (their_low, their_high) = _extents(own), _extents(theirs)
    surely_below, surely_above = high < their_low[:, None], low > their_high[:, None]
    maybe_below, maybe_above = low < their_high[:, None], high > their_low[:, None]
    least = UNLIKELY if own.notation.kind == "number" else 0.0
    return any(
        not counts[surely].any() and independent(counts)[surely].sum() >= least and maybe.any()
        for surely, maybe in ((surely_below, maybe_below), (surely_above, maybe_above))
    )


def _extents(bins: Bins) -> tuple[Floats, Floats]:
    """Each bin's ends, a date counting as all of its seconds."""
    low, high = (ends[1:] for ends in bins.ranges())
    if bins.notation.kind == "date":
        return low * SECONDS_PER_DAY, (high + 1) * SECONDS_PER_DAY - 1
    return low, high


def find_constant(
    counter: Counter, blueprint: Blueprint, samples: Mapping[str, Rows], evidence: Evidence
) -> Blueprint:
    """Find the columns in which all siblings have the very same value."""
    translator = Translator(blueprint)

    def constant(plan: TablePlan, column: ColumnPlan) -> ColumnPlan:
        previous = column.coarse.via(PREVIOUS)
        if (
            not plan.owner
            or column.function_of
            or not evidence.has(plan.name, previous, column.coarse)
        ):
            return column
        counts = evidence.pair(plan.name, previous, column.coarse)[:-1]
        if not FEWEST_ROWS <= np.trace(counts) == counts.sum() or np.count_nonzero(counts) < 2:
            return column
        value = translator.quantity if isinstance(column.encoder, Bins) else translator.code
        own, before = value(plan.name, column.term), value(plan.name, column.term.via(PREVIOUS))
        differs = apply(
            "and", apply(">", translator.position(plan.name), 0), apply("!=", own, before)
        )
        if counter.tabulate([CountQuery(samples[plan.name], (flag(differs),), (2,))])[0][1]:
            return column
        return structs.replace(column, function_of=Reach((plan.owner,)))

    return with_each_column(blueprint, constant)


def find_fixed(
    counter: Counter,
    blueprint: Blueprint,
    samples: Mapping[str, Rows],
    slots: Sequence[Slot],
    evidence: Evidence,
) -> Blueprint:
    """Find the binned columns that a category fixes exactly, as a product does its price."""
    translator = Translator(blueprint)
    by_column = {(slot.table, slot.term): slot for slot in slots}

    def fixed(plan: TablePlan, column: ColumnPlan) -> ColumnPlan:
        bins, slot = column.encoder, by_column[plan.name, column.term]
        if not isinstance(bins, Bins) or not bins.has_ranges:
            return column
        for other in (*slot.fine, *slot.candidates):
            counts = evidence.pair(plan.name, other, column.term)
            if other.kind not in ("column", "row") or np.count_nonzero(counts) > len(counts):
                continue
            if other.path[:1] and other.path[0].way != "parent":
                continue
            by = (translator.code(plan.name, other), translator.quantity(plan.name, column.term))
            tally = counter.tally([CountQuery(samples[plan.name], by)])[0]
            codes: Ints = np.asarray(tally.values[0])
            values = tally.values[1].to_numpy(zero_copy_only=False).astype(np.float64)
            if len(codes) and is_function(
                codes, np.unique(values, return_inverse=True)[1], tally.counts
            ):
                quantities = np.full(len(counts), np.nan)
                quantities[codes] = values
                return structs.replace(column, fixed=Fixed(other, quantities))
        return column

    return with_each_column(blueprint, fixed)
