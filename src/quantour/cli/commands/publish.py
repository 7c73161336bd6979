"""``quantour publish``."""

from pathlib import Path
from typing import Annotated

from typer import Option

from quantour.cli import screening as shared
from quantour.cli.console import note
from quantour.cli.outputs import check_paths
from quantour.cli.reading import DateOrder, Decimal, Encoding, Missing, Sheet, read_options


def command(
    reference: shared.ReferenceName,
    pdf: Annotated[Path | None, Option(help="Write a clinical chart to print.")] = None,
    centiles: Annotated[Path | None, Option(help="Write a table of centiles (CSV or XLSX).")] = None,
    sd: Annotated[Path | None, Option(help="Write a table of the lines from -3 to +3 SD.")] = None,
    paper: Annotated[str, Option(metavar="a4|letter", help="The size of the pages.")] = "a4",
    lines: Annotated[str | None, Option(metavar="centiles|sd", help="Which lines to print.")] = None,
    only: Annotated[str | None, Option(metavar="GROUP", help="Publish one group, such as female.")] = None,
    visits: Annotated[
        Path | None, Option(help="A table of one child's visits, to draw on the chart.")
    ] = None,
    measure: shared.Measure = None,
    tails: shared.Tails = None,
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
    """Print any reference as a clinical chart, or as tables of centiles and SD lines."""
    if not (pdf or centiles or sd):
        raise ValueError("Say what to write, with --pdf, --centiles or --sd.")
    check_paths([shared.reference_file(reference), visits], tables=[centiles, sd], others=[pdf])
    source = shared.table_source(
        column, group, age_unit, birth_date, visit_date, date_order, exact_ages, missing, check_units
    )
    screener = shared.load_screener(reference, source, measure=measure, tails=tails)
    if screener.reference.needs.age is None:
        raise ValueError("A reference region has no ages to chart. In Python, use its centiles and region.")
    from quantour.base.checks import as_levels
    from quantour.charts.screening.panels import SD_LEVELS, centile_heading, sd_heading
    from quantour.charts.screening.publishing import line_table, write_clinical_chart
    from quantour.charts.screening.vocabulary import CENTILES
    from quantour.tables import write_table

    if pdf is not None:
        reading = read_options(decimal, sheet, encoding)
        child = visits and shared.read_visits(screener, visits, [], reading)
        write_clinical_chart(screener, pdf, child, only, paper, lines)
    for path, levels, heading in (
        (centiles, as_levels(CENTILES), centile_heading),
        (sd, SD_LEVELS, sd_heading),
    ):
        if path is not None:
            write_table(line_table(screener.reference, levels, heading, group=only).round(4), path)
    note(f"Wrote {', '.join(str(path) for path in (pdf, centiles, sd) if path)}.")
