"""``quantour app``."""

import threading
import warnings
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Option

from quantour.cli.console import note


def command(
    port: Annotated[int, Option(min=0, max=65535, help="The port to use.", show_default="any free one")] = 0,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
) -> None:
    """Screen children in a page of your browser. Their data stay on this computer."""
    from quantour.app.server import LocalApp

    def ready(address: str) -> None:
        note(f"quantour is at {address}")
        note("Keep this window open while you work. Press Ctrl+C to stop.")
        if browser:  # some browsers return only when they are closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    # A warning may quote a cell, and a terminal may be logged.
    with warnings.catch_warnings(action="ignore"), suppress(KeyboardInterrupt):
        LocalApp(port).serve(ready)
