"""The local page

One child is typed into the page in Chromium, and timed from the click until the answer is shown, against a
`quantour screen` process on a file of that child. The report is of 20,000 children drawn from the bundled
survey, and its search is timed on the slowest key of an id, until the page has been laid out again.
"""

import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

import quantour as qt
from benchmarks.harness import Result, UnavailableError, cost, duration, our_time, process
from quantour.app.server import LocalApp

ANSWER = """async () => {
  const start = performance.now();
  await new Promise((shown) => {
    const answer = byId("answer");
    new MutationObserver(() => answer.children.length && shown()).observe(answer, { childList: true });
    document.querySelector(".main").click();
  });
  return (performance.now() - start) / 1000;
}"""
SEARCH = """id => Math.max(...[...id].map((_, last) => {
  const start = performance.now();
  byId("search").value = id.slice(0, last + 1);
  byId("search").dispatchEvent(new Event("input"));
  document.body.offsetHeight;
  return (performance.now() - start) / 1000;
}))"""


def one_child(page, reference, folder):
    page.check(f"[value={reference}]")
    page.wait_for_selector("#progress", state="hidden")
    page.select_option(".entry[name=Sex]", "female")
    for name, text in {"Age": "26", "Height": "84", "Weight": "7.9"}.items():
        page.fill(f".entry[name={name}]", text)
    times = []
    for _ in range(5):
        times.append(page.evaluate(ANSWER))
        page.frame_locator("iframe").locator("#own .js-plotly-plot").first.wait_for()
    Path(folder, "one.csv").write_text("sex,age_months,height_cm,weight_kg\nfemale,26,84,7.9\n")
    command = our_time(process("-m", "quantour", "screen", reference, "one.csv", folder=folder), 5)
    return cost(f"One child, {reference}", np.median(times), "the command", command, 0.2)


def large_report(page, name, reference, folder):
    children = qt.charts.example_children().sample(20_000, replace=True, random_state=0)
    path = Path(folder, "report.html")
    reference.report(path, children.assign(id=[f"C{row:06}" for row in range(20_000)]), id="id")
    size = path.stat().st_size / 1e6
    yield Result(f"Report of 20,000, {name}", f"{size:.1f} MB", "", "", "under 12 MB", size < 12)
    page.goto(path.as_uri())
    slowest = page.evaluate(SEARCH, "C012345")
    yield Result("A key typed in its search", duration(slowest), "", "", "under 100 ms", slowest < 0.1)


def run():
    if (chromium := shutil.which("chromium")) is None:
        raise UnavailableError("there is no chromium on PATH")
    app = LocalApp()
    threading.Thread(target=app.serve, args=[str], daemon=True).start()
    with sync_playwright() as driver, tempfile.TemporaryDirectory() as folder:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.goto(app.address)
        for reference in ("who", "nhanes"):
            yield one_child(page, reference, folder)
        app.stop()
        yield from large_report(page, "WHO", qt.standard("who"), folder)
        yield from large_report(page, "joint chart", qt.charts.nhanes_chart(), folder)
