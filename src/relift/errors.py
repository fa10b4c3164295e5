"""What a user can be told."""

import difflib
import sys
import warnings
from collections.abc import Iterable


class ReliftError(Exception):
    """Bad input or a refused job. The message names the cause and the remedy."""


class ReliftWarning(UserWarning):
    """The job goes on, but the steward should know."""


def warn(message: str) -> None:
    """Warn in the name of the first caller outside Relift."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("relift."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ReliftWarning, stacklevel=level)


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name; empty if nothing is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
