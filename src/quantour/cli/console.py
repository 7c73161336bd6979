"""What the command line shows besides its results: notes and progress, on standard error."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from quantour.base.progress import watcher
from quantour.base.terminal import printable


def say(text: object = "") -> None:
    """Print a readable result on standard output."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def note(text: object) -> None:
    """Print a remark on standard error, out of the way of piped results."""
    print(printable(text), file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show a bar for each labelled piece of long work, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bars = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)

    def watch(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
        task = bars.add_task(escape(printable(label)), total=total)
        bars.start()
        try:
            for item in items:
                yield item
                bars.advance(task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    token = watcher.set(watch)
    try:
        yield
    finally:
        watcher.reset(token)
        bars.stop()
