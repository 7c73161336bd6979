"""Fit the bundled chart, given the path of the NHANES 2011-2018 children.

The table joins the DEMO and BMX files of cycles G to J: sex, age_months (completed, at examination, under
240), height_cm (BMXHT), length_cm (BMXRECUM), weight_kg (BMXWT) and survey_weight (WTMEC2YR).
"""

import sys
from dataclasses import replace
from pathlib import Path

import quantour as qt
from quantour.charts.joint.shell import model_of

ABOUT = (
    "This chart describes US children as they are, many of whom are overweight, and is no standard of "
    "health. It is fitted to NHANES 2011-2018 (US National Center for Health Statistics), with the survey's "
    "weights."
)


def nhanes_chart(path):
    chart = qt.growth_chart(
        qt.read_table(path),
        measures=["height_cm", "weight_kg"],
        age="age_months",
        by="sex",
        sample_weight="survey_weight",
    )
    model = model_of(chart)
    return qt.GrowthChart(replace(model, spec=replace(model.spec, description=ABOUT)))


if __name__ == "__main__":
    chart = nhanes_chart(sys.argv[1])
    chart.save(Path(__file__).parent.parent / "src/quantour/data/nhanes_chart.json")
    print(chart.summary())
