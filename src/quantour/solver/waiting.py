"""Keep answering Ctrl-C while a kernel runs for long."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count

from quantour.base.progress import tracked

_GLANCE = 0.2  # seconds between looks at the work


def wait_for(work: Callable[[], None], label: str | None) -> None:
    """Run `work` on another thread, since Python hears no signal inside a kernel.

    On an interruption this returns at once, and the caller must tell the work to stop.
    """
    pool = ThreadPoolExecutor(1)
    try:
        running = pool.submit(work)
        if not wait([running], _GLANCE).done:
            for _ in tracked(count(), label):
                if wait([running], _GLANCE).done:
                    break
        running.result()
    finally:
        pool.shutdown(wait=False)
