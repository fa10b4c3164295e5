"""Coarser codes for a column of many categories."""

import numpy as np

from relift.tables.arrays import Floats, Ints

UNGROUPED = 40  # categories, up to which there are no groups
ALONE = 30
TAIL_GROUPS = 4


def groups_of(counts: Ints | Floats) -> tuple[int, ...]:
    """`Categories.groups` for categories with these counts.

    The empty cell and the commonest categories are each a group. The rest are taken in order of
    frequency and cut into groups of about equal mass.
    """
    if len(counts) <= UNGROUPED:
        return ()
    order = np.argsort(-np.asarray(counts, float), kind="stable")
    tail = np.maximum(np.asarray(counts, float)[order[ALONE:]], 1e-9)
    part = np.floor((np.cumsum(tail) - tail) / tail.sum() * TAIL_GROUPS)
    part = np.unique(np.minimum(part, TAIL_GROUPS - 1), return_inverse=True)[1]
    groups = np.empty(len(counts), np.int64)
    groups[order] = 1 + np.append(np.arange(ALONE), ALONE + part)
    return (0, *groups.tolist())
