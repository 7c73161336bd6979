"""``quantour screen``."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from quantour.cli.console import note
from quantour.cli.outputs import check_paths
from quantour.cli.reading import DateOrder, Decimal, Sheet, TableFile

_OWN_FILE = "If your file differs from the reference"


def _pairs(texts: list[str] | None, option: str, example: str) -> dict[Any, str]:
    for text in texts or []:
        if "=" not in text:
            raise BadParameter(f"{option} takes a pair such as {example}; got {text!r}.")
    return dict(text.split("=", 1) for text in texts or [])


def _index(text: str) -> str | float:
    return float(text) if text.replace(".", "", 1).isdecimal() else text


def command(
    chart_file: Annotated[Path, Argument(metavar="CHART", help="A chart file from `quantour chart`.")],
    file: TableFile,
    out: Annotated[
        Path | None, Option(help="CSV, TSV, XLSX or Parquet. Default: CSV on standard output.")
    ] = None,
    coverage: Annotated[float, Option(help="The share of the reference that is not flagged.")] = 0.95,
    index: Annotated[
        list[str] | None,
        Option(help="Add centiles: bmi, rohrer, weight_for_height, or a of weight/height^a."),
    ] = None,
    report: Annotated[Path | None, Option(help="Also write an offline HTML report.")] = None,
    id_column: Annotated[
        str | None, Option("--id", metavar="COL", help="Names children in the report.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="CHART=YOURS", help="Your name for a column.", rich_help_panel=_OWN_FILE),
    ] = None,
    group: Annotated[
        list[str] | None, Option(metavar="CODE=GROUP", help="Such as 1=male.", rich_help_panel=_OWN_FILE)
    ] = None,
    age_unit: Annotated[
        str | None, Option(help="days, weeks, months or years.", rich_help_panel=_OWN_FILE)
    ] = None,
    birth_date: Annotated[
        str | None, Option(metavar="COL", help="Work out ages from dates.", rich_help_panel=_OWN_FILE)
    ] = None,
    visit_date: Annotated[
        str | None, Option(metavar="COL", help="Goes with --birth-date.", rich_help_panel=_OWN_FILE)
    ] = None,
    check_units: Annotated[
        bool, Option(help="Refuse a batch that seems to be in other units.", rich_help_panel=_OWN_FILE)
    ] = True,
    decimal: Decimal = None,
    sheet: Sheet = None,
    date_order: DateOrder = None,
) -> None:
    """Score children against a chart: every row comes back, with a flag and a reason."""
    check_paths([chart_file, file], tables=[out], others=[report])
    columns, groups = _pairs(column, "--column", "height_cm=Height"), _pairs(group, "--group", "1=male")
    from quantour import charts, tables
    from quantour.charts.verdicts import tally
    from quantour.charts.visits import Source

    chart = charts.load_chart(chart_file)
    source = Source(columns, groups, age_unit, birth_date, visit_date, date_order)
    text, numeric = source.needed(chart.spec)
    with source.explaining_unknown_columns(chart.spec):
        options = tables.ReadOptions(decimal=decimal, sheet=sheet)
        children = tables.read_table(
            file, columns=[*text, *filter(None, [id_column])], numeric=numeric, options=options
        )
    asked: dict[str, Any] = {"coverage": coverage, "check_units": check_units, **vars(source)}
    screened = chart.screen(children, indices=[_index(text) for text in index or []], **asked)
    added = screened.columns[len(children.columns) :]
    prefix = added[0].removesuffix("status")
    flagged, depth, reason = (screened[prefix + name] for name in ("flagged", "depth", "reason"))
    rounded = screened.round(dict.fromkeys(added, 6))
    rounded[depth.name] = depth.round(8).where(depth > 1e-3, depth)  # the smallest rank the most extreme
    tables.write_table(rounded, out)
    if report is not None:
        chart.report(report, children, id=id_column, **asked)
    note(tally(flagged, reason))
    if len(screened) and flagged.isna().all():
        raise ValueError("No row could be scored, for the reasons above.")
