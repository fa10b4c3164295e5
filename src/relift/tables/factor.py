"""A dense table whose axes are named by variables, and its algebra."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Variable = TypeVar("Variable", bound=Hashable)


@dataclass(frozen=True, eq=False, slots=True)
class Factor(Generic[Variable]):
    """One axis for each of some distinct variables, whose values are 0, 1, 2, …

    Arithmetic matches axes by variable and spreads over those that one side lacks. The cells may
    be counts, probabilities or logarithms: a product of log factors is written `+`.
    """

    variables: tuple[Variable, ...]
    values: NDArray[Any]

    @property
    def sizes(self) -> dict[Variable, int]:
        return dict(zip(self.variables, self.values.shape, strict=True))

    def aligned(self, variables: Sequence[Variable]) -> NDArray[Any]:
        """The cells with axes in the order of `variables`, of length 1 for those that it lacks."""
        axis = {variable: position for position, variable in enumerate(self.variables)}
        order = [axis[variable] for variable in variables if variable in axis]
        shape = [self.values.shape[axis[each]] if each in axis else 1 for each in variables]
        return self.values.transpose(order).reshape(shape)

    def combine(
        self, other: "Factor[Variable]", operation: Callable[[Any, Any], Any]
    ) -> "Factor[Variable]":
        variables = tuple(dict.fromkeys(self.variables + other.variables))
        cells = operation(self.aligned(variables), other.aligned(variables))
        return Factor(variables, np.asarray(cells))

    def __mul__(self, other: "Factor[Variable]") -> "Factor[Variable]":
        return self.combine(other, np.multiply)

    def __add__(self, other: "Factor[Variable]") -> "Factor[Variable]":
        return self.combine(other, np.add)

    def __sub__(self, other: "Factor[Variable]") -> "Factor[Variable]":
        return self.combine(other, np.subtract)

    def __truediv__(self, other: "Factor[Variable]") -> "Factor[Variable]":
        """Division by zero gives zero: what is impossible stays so."""
        return self.combine(other, lambda top, low: top / np.where(low == 0, np.inf, low))

    def marginal(self, keep: Sequence[Variable]) -> "Factor[Variable]":
        """The sum over all other variables, with axes in the order of `keep`."""
        summed = self.sum_out(set(self.variables).difference(keep))
        return Factor(tuple(keep), summed.aligned(keep))

    def sum_out(self, variables: Iterable[Variable]) -> "Factor[Variable]":
        gone = set(variables)
        values = self.values
        # One axis at a time, outermost first: NumPy is slow to reduce many short axes at once.
        kept: list[Variable] = []
        for variable in self.variables:
            if variable in gone:
                values = np.asarray(values.sum(axis=len(kept)), dtype=_sum_type(values))
            else:
                kept.append(variable)
        return Factor(tuple(kept), values)

    def given(self, evidence: Mapping[Variable, int]) -> "Factor[Variable]":
        """The slice that agrees with the evidence, without the observed variables."""
        index = tuple(evidence.get(variable, slice(None)) for variable in self.variables)
        free = tuple(variable for variable in self.variables if variable not in evidence)
        return Factor(free, self.values[(*index, ...)])

    def normalised(self, over: Iterable[Variable] | None = None) -> "Factor[Variable]":
        """The distribution of `over` (by default, of everything) given the other variables."""
        return self / self.sum_out(self.variables if over is None else over)

    def log(self) -> "Factor[Variable]":
        with np.errstate(divide="ignore"):
            return Factor(self.variables, np.asarray(np.log(self.values.astype(np.float64))))


def _sum_type(values: NDArray[Any]) -> type | None:
    """Python integers, which hold counts past 2^63, stay Python integers."""
    return object if values.dtype == object else None
