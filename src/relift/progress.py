"""Long jobs report here; the command line listens and draws the bars."""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")

listener: ContextVar[Callable[[str, float, float], None] | None] = ContextVar(
    "listener", default=None
)


def report(task: str, done: float, total: float) -> None:
    if (listen := listener.get()) is not None:
        listen(task, done, total)


def track(task: str, items: Sequence[Item]) -> Iterator[Item]:
    for done, item in enumerate(items):
        report(task, done, len(items))
        yield item
    report(task, len(items), len(items))
