import os
import shutil
import signal
import sys
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture
def cli(capsys):
    """Run a command in this process; the result has `code`, `out` and `err`."""
    from quantour.cli.app import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=out, err=err)

    return run


# Playwright's link to a stock Firefox is experimental, and can break. A failed assertion is never retried.
_FIREFOX = pytest.param("firefox-esr", marks=pytest.mark.flaky(reruns=2, rerun_except="AssertionError"))


@pytest.fixture(params=["chromium", _FIREFOX])
def browser(request):
    """A browser and a driver for this test alone, since a broken driver makes any later call hang."""
    if (program := shutil.which(request.param)) is None:
        pytest.skip(f"there is no {request.param} on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        if request.param == "chromium":
            yield driver.chromium.launch(executable_path=program)
        else:
            yield driver.firefox.launch(channel="moz-firefox", executable_path=program)


@pytest.fixture
def open_page(browser):
    """Open an address. Afterwards, the page must have raised no error and called no other place."""
    context, troubles = browser.new_context(), []
    context.set_default_timeout(120_000)
    context.on("weberror", lambda error: troubles.append(error.error))

    def on_message(message):
        if message.type == "error" and "status of 422" not in message.text:  # which is a refusal
            troubles.append(message.text)

    def open_address(address, *, width=1200, before=""):
        own = (address.partition("?")[0], "blob:", "data:", "about:")
        page = context.new_page()
        page.on("request", lambda request: request.url.startswith(own) or troubles.append(request.url))
        page.set_viewport_size({"width": width, "height": 800})
        page.add_init_script(before)
        page.goto(address)
        return page

    context.on("console", on_message)
    yield open_address
    assert troubles == []


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_interrupts():
    """A shell starts a background job with Ctrl-C ignored, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
