"""Answer Ctrl-C during a step that cannot be cut into pieces, such as a sort or a call of Qhull."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

Result = TypeVar("Result")

LONG_ARRAY = 500_000  # rows that take a good part of a second to sort or to peel


def interruptibly(work: Callable[[], Result], long: bool) -> Result:
    """`work()`, on its own thread if it may be `long`. It must release the GIL and change nothing shared.

    After Ctrl-C the step runs on unheeded, and does not delay the interpreter's exit.
    """
    if not long or threading.current_thread() is not threading.main_thread():
        return work()
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], 0.1).done:  # an endless wait is deaf on Windows
        pass
    return outcome.result()
