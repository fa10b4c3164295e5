"""What merging alike factors did to a model."""

import math

from msgspec import Struct


class Lifting(Struct, frozen=True):
    """The generative network as a factor graph has a factor for each family and cohort."""

    tolerance: float
    factors: int = 0
    distinct_factors: int = 0  # before merging: a family that ignores the cohort has only one
    merged_factors: int = 0
    cohorts: int = 0
    merged_cohorts: int = 0
    bound: float = 0.0  # the Chan–Darwiche distance for an individual with one row of each table
    bounds: dict[str, float] = {}  # what each further row of a table adds to it

    @property
    def max_error(self) -> float:
        """The most that merging moved any probability about such an individual."""
        return math.tanh(self.bound / 4)

    def __str__(self) -> str:
        merged = (
            f"{self.factors:,} factors as {self.merged_factors:,} "
            f"({self.distinct_factors - self.merged_factors:,} merged at tolerance "
            f"{self.tolerance:g}), {self.cohorts:,} cohorts as {self.merged_cohorts:,}"
        )
        if not self.bound:
            return f"{merged}; bound 0, so no probability moved"
        return (
            f"{merged}; bound {self.bound:.3g} per individual, "
            f"so no probability moved by more than {self.max_error:.2g}"
        )
