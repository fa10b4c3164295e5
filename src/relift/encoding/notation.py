"""How a quantity is written."""

from typing import Literal

from msgspec import Struct

SECONDS_PER_DAY = 86_400


class Notation(Struct, frozen=True, cache_hash=True):
    """A quantity is a double: the number, days or seconds since 1970, or seconds since midnight."""

    kind: Literal["number", "date", "timestamp", "time"] = "number"
    decimals: int | None = 0  # of the quantity; None keeps all of a double's digits
