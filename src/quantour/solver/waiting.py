"""Show progress, and keep answering Ctrl-C, during a single long fit."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import count
from threading import Event

from quantour.base.progress import tracked

_GLANCE = 0.2  # seconds between looks at the work, and before a bar appears


@contextmanager
def pulse(stopped: Event, label: str | None) -> Iterator[Callable[[], None]]:
    """A function for work of unknown length to call often. It moves a bar, and raises once `stopped` is set.

    Only the main thread hears Ctrl-C, so it must tell the others.
    """
    started, bar = time.monotonic(), tracked(count(), label)

    def tick() -> None:
        if stopped.is_set():
            raise CancelledError
        if time.monotonic() > started + _GLANCE:
            next(bar)

    try:
        yield tick
    finally:
        if hasattr(bar, "close"):
            bar.close()


def wait_for(work: Callable[[], None], label: str | None) -> None:
    """Run `work` on another thread, since Python hears no signal inside a kernel.

    On an interruption this returns at once, and the caller must tell the work to stop.
    """
    pool = ThreadPoolExecutor(1)
    try:
        running = pool.submit(work)
        with pulse(Event(), label) as tick:
            while not wait([running], _GLANCE).done:
                tick()
        running.result()
    finally:
        pool.shutdown(wait=False)
