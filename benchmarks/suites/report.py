"""HTML reports

A chart of height and weight by sex is fitted to the bundled survey, whose rows are then drawn at random and
screened. The baseline is the same chart saved as a picture; for a screening, `screen` and then that picture
with at most 2,000 of the children.
"""

import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt

import quantour as qt
from benchmarks.harness import Result, duration, our_time
from quantour.charts import example_children
from quantour.plots.style import save_picture


def save_plot(chart, path, children):
    if children is not None:
        chart.screen(children)
    save_picture(chart.plot(data=None if children is None else children.head(2000)), path)
    plt.close("all")


def run():
    survey = example_children().dropna(subset=["height_cm", "weight_kg"])
    chart = qt.growth_chart(survey, measures=["height_cm", "weight_kg"], age="age_years", by="sex")
    with tempfile.TemporaryDirectory() as folder:
        page, picture = Path(folder, "report.html"), Path(folder, "chart.png")
        for rows in (0, 1000, 1_000_000):
            children = survey.sample(rows, replace=True, random_state=0) if rows else None
            ours = our_time(partial(chart.report, page, children))
            baseline = our_time(partial(save_plot, chart, picture, children))
            yield Result(
                f"Screening report, {rows:,} rows" if rows else "Chart report",
                duration(ours),
                f"as a PNG, {duration(baseline)}",
                f"{baseline / ours:.1f}x; {page.stat().st_size / 1e6:.1f} MB",
            )
