"""How a quantity is written."""

from typing import Literal, TypeAlias

from msgspec import Struct

SECONDS_PER_DAY = 86_400
LARGEST = 1e300  # of a quantity, so that the difference of two is finite

Measure: TypeAlias = Literal["number", "date", "timestamp", "time"]


class Notation(Struct, frozen=True, cache_hash=True, omit_defaults=True):
    """A quantity is a double: the number, days or seconds since 1970, or seconds since midnight.

    A timestamp with an offset counts from 1970 in UTC. The `format` of a number is how it writes
    1234.5, such as `$1,234.5`; that of a date or time is a strptime pattern. No format means a
    typed value, or text that SQL casts.
    """

    kind: Measure = "number"
    decimals: int | None = 0  # of the quantity; None keeps all of a double's digits
    format: str = ""
    least_decimals: int | None = None  # zeros are trimmed down to this many; None trims none
    width: int = 0  # leading zeros fill a whole number, with its sign, to this many characters
    single: bool = False  # stored as a 32-bit float
    offsets: tuple[str, ...] = ()  # as written, such as `Z` or `+02:00`
    offsets_by_month: tuple[tuple[int, ...], ...] = ()  # for each month, the rows with each offset
    tokens: tuple[tuple[str, float], ...] = ()  # cells such as `<5`, and what stands for each
