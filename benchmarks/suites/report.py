"""HTML reports

A chart of height and weight by sex is fitted to the bundled survey, whose rows are then drawn at random and
screened. No peer writes such a page. The time of a screening report includes the screening, which is also
given alone.
"""

import tempfile
from functools import partial
from pathlib import Path

import quantour as qt
from benchmarks.harness import Result, duration, our_time
from quantour.charts import example_children


def run():
    survey = example_children().dropna(subset=["height_cm", "weight_kg"])
    chart = qt.growth_chart(survey, measures=["height_cm", "weight_kg"], age="age_years", by="sex")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        for rows in (0, 1000, 1_000_000):
            children = survey.sample(rows, replace=True, random_state=0) if rows else None
            ours = our_time(partial(chart.report, page, children))
            yield Result(
                f"Screening report, {rows:,} rows" if rows else "Chart report",
                duration(ours),
                f"`screen` alone, {duration(our_time(partial(chart.screen, children)))}" if rows else "",
                f"{page.stat().st_size / 1e6:.1f} MB",
            )
