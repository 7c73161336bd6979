"""The `quantour` program: it gathers the commands and turns refusals into one sentence."""

import gc
import importlib
import os
import pkgutil
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

import quantour
from quantour.cli import commands
from quantour.cli.console import note, progress_bars

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for found in pkgutil.iter_modules(commands.__path__):
    app.command(found.name)(importlib.import_module(f"{commands.__name__}.{found.name}").command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"quantour {quantour.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Growth charts, quantile regression and depth contours for data with several measurements."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, then exit: 0 on success, 1 for bad input and 2 for bad usage."""
    os.environ.setdefault("MPLBACKEND", "agg")
    try:
        with warnings.catch_warnings(), progress_bars():
            warnings.showwarning = lambda message, *_: note(f"Note: {message}")
            app(arguments, prog_name="quantour")
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {error}")
        sys.exit(1)
    except MemoryError:
        note("Error: this needs more memory than is available. Use fewer rows or a larger machine.")
        sys.exit(1)
    except (ValueError, ImportError) as error:
        note(f"Error: {error}")
        sys.exit(1)


def run() -> None:
    """`main` as a whole process. Collecting garbage among the libraries' objects would cost half a second."""
    gc.set_threshold(500_000)
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # so that NumPy can reuse what Arrow frees
    try:
        main()
    finally:
        gc.freeze()
