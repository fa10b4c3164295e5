"""Learn a private model of a relational database, question it, and sample a new one."""

import importlib
from typing import TYPE_CHECKING, Any

from relift.errors import ReliftError, ReliftWarning

if TYPE_CHECKING:
    pass

# Each name's module is imported on first use, so that `relift --help` starts nothing heavy.
_MODULES: dict[str, str] = {}

__all__ = [
    "ReliftError",
    "ReliftWarning",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'relift' has no attribute '{name}'")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
