"""The decorator behind every Numba kernel."""

import hashlib
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, overload

import numba
import platformdirs
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

numba_config: Any = numba.config  # its settings are created at run time
_config_lock = threading.Lock()
_CACHE_ROOT = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("quantour"))


@cache
def _source_digest(module_name: str) -> str:
    """A digest of a module and of the kernels it imports; Numba itself watches only the one file."""
    module = sys.modules[module_name]
    imported = {value.__module__ for value in vars(module).values() if is_jitted(value)} - {module_name}
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes() + Path(__file__).read_bytes())
    digest.update(repr([_source_digest(name) for name in sorted(imported)]).encode())
    digest.update(repr(numba_config.BOUNDSCHECK).encode())
    return digest.hexdigest()[:16]


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """Compile on first call, release the GIL, and cache on disk wherever a folder is writable.

    Import other modules' kernels by name, so that a change to them renews this module's cache.
    Division by zero gives infinity or NaN, as in NumPy. Options go to `numba.njit`.
    """
    if function is None:
        return partial(kernel, **options)
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    with _config_lock:
        callers_folder = numba_config.CACHE_DIR
        numba_config.CACHE_DIR = str(_CACHE_ROOT / _source_digest(function.__module__))
        with suppress(RuntimeError):  # raised when no folder is writable
            compiled.enable_caching()
        numba_config.CACHE_DIR = callers_folder
    return compiled


class _CompileNotice(event.Listener):
    """Explain the pause, once, when a kernel is not in the cache."""

    said = False

    def on_start(self, happening: event.Event) -> None:
        if not self.said and str(happening.data["dispatcher"].py_func.__module__).startswith("quantour."):
            self.said = True
            logging.getLogger("quantour").warning(
                "quantour is compiling for this machine (up to half a minute); later runs start at once."
            )

    def on_end(self, happening: event.Event) -> None:
        """Nothing to say when it is over."""


event.register("numba:compile", _CompileNotice())
