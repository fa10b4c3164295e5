"""What merging alike factors did to a model."""

from msgspec import Struct


class Lifting(Struct, frozen=True):
    tolerance: float
