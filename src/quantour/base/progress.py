"""Let long work report how far it is, without knowing who watches."""

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Watcher = Callable[[Iterable[Any], str, int | None], Iterator[Any]]

watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def tracked(items: Iterable[Item], label: str | None, total: int | None = None) -> Iterator[Item]:
    """Iterate, under a progress bar if the work has a label and the command line is watching."""
    watch = watcher.get()
    return iter(items) if watch is None or label is None else watch(items, label, total)
