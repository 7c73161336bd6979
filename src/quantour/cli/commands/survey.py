"""``quantour survey``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from quantour.cli import screening as shared
from quantour.cli.console import note, say
from quantour.cli.outputs import check_paths
from quantour.cli.reading import DateOrder, Decimal, Encoding, Missing, Sheet, TableFile, read_options


def command(
    file: TableFile,
    out: Annotated[Path | None, Option(help="Every table as XLSX, or the prevalences as CSV.")] = None,
    report: Annotated[Path | None, Option(help="Write an offline HTML report.")] = None,
    standard: Annotated[str, Option(metavar="who|cdc", help="The standard.")] = "who",
    sample_weight: Annotated[str | None, Option(metavar="COL", help="Survey weights.")] = None,
    strata: Annotated[str | None, Option(metavar="COL", help="The design's strata.")] = None,
    cluster: Annotated[str | None, Option(metavar="COL", help="Its primary sampling units.")] = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A breakdown besides age group and sex. Cross several as age_group+sex."),
    ] = None,
    team: Annotated[str | None, Option(metavar="COL", help="Check each team's data too.")] = None,
    subject: Annotated[
        str | None, Option(metavar="COL", help="Identifies each child, if some have several rows.")
    ] = None,
    column: shared.Columns = None,
    group: shared.Groups = None,
    age_unit: shared.AgeUnit = None,
    birth_date: shared.BirthDate = None,
    visit_date: shared.VisitDate = None,
    exact_ages: shared.ExactAges = None,
    missing: Missing = None,
    check_units: shared.CheckUnits = True,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
) -> None:
    """Estimate the prevalence of stunting, wasting and overweight in a survey, and check its data."""
    check_paths([file], tables=[out], others=[report])
    source = shared.table_source(
        column, group, age_unit, birth_date, visit_date, date_order, exact_ages, missing, check_units, subject
    )
    import quantour as qt
    from quantour.charts.interface import screener_for

    chosen, reading = qt.standard(standard), read_options(decimal, sheet, encoding)
    children = shared.read_visits(
        screener_for(chosen, source), file, [strata, cluster, team], reading, [sample_weight]
    )
    survey = chosen.survey(
        children, sample_weight=sample_weight, strata=strata, cluster=cluster, **vars(source)
    )
    breakdowns = [name if name in children.columns else name.split("+") for name in by or []]
    tables = survey.tables(breakdowns, team)
    say(survey.summary(by=breakdowns, team=team))
    if out is not None and out.suffix.lower() == ".xlsx":
        survey.save(out, by=breakdowns, team=team)
    elif out is not None:
        qt.tables.write_table(tables["Prevalence"].round(4), out)
    if report is not None:
        survey.report(report, by=breakdowns, team=team, title=file.name)
    if written := [str(path) for path in (out, report) if path]:
        note(f"Wrote {' and '.join(written)}.")
