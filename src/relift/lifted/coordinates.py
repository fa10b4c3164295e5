"""Discover logical variables: give each member of a group a tuple of individuals.

A group of factors maps onto the group at each of its arguments. Groups that map one to one share
their individuals. A larger group inherits the individuals of the smaller ones that it maps onto, as
far as they form a full product, and a new domain numbers whatever they leave undistinguished.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from relift.tables.arrays import Ints


@dataclass(frozen=True, eq=False)
class Domain:
    size: int


@dataclass(frozen=True, slots=True)
class Column:
    """For each member of a group, an individual of one domain, numbered from 0."""

    domain: Domain
    individuals: Ints

    def at(self, members: Ints) -> "Column":
        return Column(self.domain, self.individuals[members])


@dataclass(eq=False)
class Group:
    """Variables, factors, or the disjoint sets of variables that a commutative block takes."""

    size: int
    maps: list[tuple["Group", Ints]] = field(default_factory=list)
    pairs: list[tuple["Group", Ints]] = field(default_factory=list)
    """Unordered pairs of another group's members, one a row, which are given an order in place."""
    columns: list[Column] = field(default_factory=list)
    distinct: bool = False


def assign_columns(groups: Sequence[Group]) -> None:
    twins: dict[Group, list[tuple[Group, Ints]]] = defaultdict(list)
    for group in groups:
        for target, image in group.maps:
            if target.size == group.size:
                twins[group].append((target, image))
                twins[target].append((group, np.argsort(image)))
    done: set[Group] = set()
    for root in sorted(groups, key=lambda group: group.size):
        if root.size == 1 or root in done:
            continue
        # For each group that maps one to one, its member that answers to each of the root's.
        members: dict[Group, Ints] = {root: np.arange(root.size)}
        reached = [root]
        for group in reached:
            for twin, image in twins[group]:
                if twin not in members:
                    members[twin] = image[members[group]]
                    reached.append(twin)
        columns, distinct = _product(members, root.size)
        for group, own in members.items():
            back = np.argsort(own)
            group.columns, group.distinct = [column.at(back) for column in columns], distinct
        done.update(members)


def _product(members: dict[Group, Ints], size: int) -> tuple[list[Column], bool]:
    columns: list[Column] = []
    distinct, tuples = False, 1

    def offer(column: Column) -> None:
        nonlocal distinct, tuples
        if 2 * tuples > size:
            return
        wider = [*columns, column]
        counts = np.bincount(tuple_numbers(wider, size))
        if len(counts) > tuples and counts.min() == counts.max():
            for apart in (False, True):
                if len(counts) == product_size(wider, apart) and (not apart or all_differ(wider)):
                    columns.append(column)
                    distinct, tuples = apart, len(counts)
                    return

    for group, own in members.items():
        for target, image in group.maps:
            if target.size < size:
                for column in target.columns:
                    offer(column.at(image[own]))
    for group, own in members.items():
        for target, pairs in group.pairs:
            if target.size <= size and len(target.columns) == 1:
                pairs[own] = _oriented(pairs[own], target.columns[0], columns)
                for side in pairs[own].T:
                    offer(target.columns[0].at(side))
    if tuples < size:
        columns.append(Column(Domain(size // tuples), repeats(tuple_numbers(columns, size))))
    return columns, distinct


def _oriented(pairs: Ints, of: Column, known: list[Column]) -> Ints:
    """Lead with a known individual, or else take (x, y) the first time and (y, x) the second."""
    first, second = of.individuals[pairs].T
    for column in known:
        if column.domain is of.domain:
            flip = column.individuals == second
            if (flip | (column.individuals == first)).all():
                break
    else:
        unordered = np.minimum(first, second) * of.domain.size + np.maximum(first, second)
        flip = (first > second) ^ (repeats(unordered) % 2 == 1)
    return np.where(flip[:, None], pairs[:, ::-1], pairs)


def tuple_numbers(columns: Sequence[Column], size: int) -> Ints:
    """Number the members' distinct tuples 0, 1, 2, …, in lexicographic order."""
    numbers: Ints = np.zeros(size, dtype=np.int64)
    for column in columns:
        _, numbers = np.unique(
            numbers * column.domain.size + column.individuals, return_inverse=True
        )
    return numbers


def repeats(keys: Ints) -> Ints:
    """For each key, how often it has occurred before."""
    order = np.argsort(keys, kind="stable")
    before = np.empty_like(order)
    before[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return before


def product_size(columns: Sequence[Column], distinct: bool) -> int:
    uses = Counter(column.domain for column in columns).items()
    return math.prod(math.perm(each.size, n) if distinct else each.size**n for each, n in uses)


def all_differ(columns: Sequence[Column]) -> bool:
    return all(
        (column.individuals != other.individuals).all()
        for position, column in enumerate(columns)
        for other in columns[:position]
        if other.domain is column.domain
    )
