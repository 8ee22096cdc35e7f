"""Long work announces how far it is; whoever is listening (the command line) shows it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

from oddsmith.messages import Message

T = TypeVar("T")

# Called with the task, the units done, the units in all (if known) and the code of the unit (if any).
Listener: TypeAlias = Callable[[Message, int, int | None, str], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def announce(task: str, done: int = 0, total: int | None = None, unit: str = "", **values: int) -> None:
    """`task` and `unit` are the codes of the phrases `progress.TASK`, which `values` fill, and `unit.UNIT`."""
    if listener := _listener.get():
        listener(Message(f"progress.{task}", **values), done, total, unit)


def track(steps: Iterable[T], task: str, total: int, unit: str = "") -> Iterator[T]:
    """The steps, each announced once it is done."""
    announce(task, 0, total, unit)
    for done, step in enumerate(steps, 1):
        yield step
        announce(task, done, total, unit)
