"""One value, as a user types it in a formula or a schema file, read as a quantity."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, time

from relift.encoding.formats import OFFSET
from relift.encoding.notation import SECONDS_PER_DAY, Notation

EXAMPLES = {
    "number": "a number, such as 12.5",
    "date": "a date, such as '2020-12-31'",
    "timestamp": "a timestamp, such as '2020-12-31 23:59:00'",
    "time": "a time, such as '23:59'",
}


def quantity_of(value: str | float, notation: Notation) -> float | None:
    """The quantity of a number, of ISO text or of text in the notation; None if it is neither."""
    text = str(value).strip()
    if text in (tokens := dict(notation.tokens)):
        return tokens[text]
    if notation.kind == "number":
        with suppress(ValueError):
            return number if math.isfinite(number := float(text)) else None
        return None
    moment = _moment(text.removesuffix(".0") if isinstance(value, float) else text, notation)
    if moment is None:
        return None
    if moment.tzinfo is not None:
        seconds = moment.timestamp()
    else:  # read on the clock of the column's commonest offset
        seconds = moment.replace(tzinfo=UTC).timestamp()
        seconds -= offset_seconds(notation.offsets[0]) if notation.offsets else 0
    if notation.kind == "time":
        return round(seconds % SECONDS_PER_DAY, 6)
    return seconds / SECONDS_PER_DAY if notation.kind == "date" else seconds


def offset_seconds(offset: str) -> int:
    if offset == "Z" or not re.fullmatch(OFFSET, offset):
        return 0
    minutes = int(offset[1:3]) * 60 + int(offset[3:].lstrip(":") or 0)
    return 60 * (-minutes if offset[0] == "-" else minutes)


def _moment(text: str, notation: Notation) -> datetime | None:
    with suppress(ValueError):
        return datetime.strptime(text, notation.format)
    with suppress(ValueError):
        if notation.kind == "time":
            return datetime.combine(datetime(1970, 1, 1), time.fromisoformat(text))
        return datetime.fromisoformat(text)
    return None
