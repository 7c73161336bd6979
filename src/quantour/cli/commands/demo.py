"""``quantour demo``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from quantour.cli.console import say


def command(
    out: Annotated[Path, Option(help="The folder for the chart and its picture.")] = Path("quantour-demo"),
) -> None:
    """Fit a chart to a bundled US survey, and screen children who were held out of the fit."""
    out.mkdir(parents=True, exist_ok=True)
    from quantour import charts
    from quantour.charts.verdicts import tally
    from quantour.plots.style import save_picture

    survey = charts.example_children().dropna(subset="height_cm")
    clinic = survey.sample(frac=0.2, random_state=0)
    chart = charts.growth_chart(
        survey.drop(clinic.index), measures=["height_cm", "weight_kg"], age="age_years", by="sex"
    )
    screened = chart.screen(clinic)
    say(f"Data: NHANES 2017-2018, US National Center for Health Statistics.\n\n{chart.summary()}\n")
    say("Screening the children held out of the fit; about 5% should be flagged.")
    say(tally(screened.flagged, screened.reason))
    headings = {"sex": "sex", "age_years": "age", "height_cm": "cm", "weight_kg": "kg"}
    headings |= {
        "height_cm_centile": "height centile",
        "weight_kg_centile": "weight centile",
        "reason": "reason",
    }
    say("\nThe most unusual:")
    say(
        screened.nsmallest(5, "depth")[list(headings)]
        .rename(columns=headings)
        .round(1)
        .to_string(index=False)
    )

    chart.save(out / "chart.json")
    save_picture(chart.plot(data=clinic, ages=[2, 6, 10, 16]), out / "chart.png")
    say(f"\nWrote {out / 'chart.json'} and {out / 'chart.png'}.")
