"""Keep a column a function of another column, or of the row's owner."""

import numpy as np

from relift.model.blueprint import ColumnPlan
from relift.sampling.frame import NO_ROW, Frame
from relift.sampling.matching import identities
from relift.tables.arrays import Floats, Ints


class Functions:
    """All rows with one argument take the value that most of them drew, in later chunks too."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], tuple[Ints, Floats]] = {}

    def impose(self, frame: Frame, column: ColumnPlan) -> None:
        if column.function_of is None:
            return
        arguments = frame.reach(column.function_of)
        rows = np.flatnonzero(arguments != NO_ROW)
        parts: list[Ints | Floats] = [frame[term] for term in column.terms]
        parts += [frame.quantities[column.name]] if column.name in frame.quantities else []
        arguments, values = arguments[rows], np.column_stack([part[rows] for part in parts])
        pairs = identities([arguments, frame[column.term][rows]], len(rows))
        commonest = np.argsort(-np.bincount(pairs)[pairs], kind="stable")
        earlier = self._known.get((frame.table, column.name), (arguments[:0], values[:0]))
        known, first = np.unique(np.append(earlier[0], arguments[commonest]), return_index=True)
        table = np.concatenate([earlier[1], values[commonest]], dtype=np.float64)[first]
        if not column.function_of.links:  # an owner's rows are all in one chunk
            self._known[frame.table, column.name] = known, table
        for part, imposed in zip(parts, table[np.searchsorted(known, arguments)].T, strict=True):
            part[rows] = imposed
