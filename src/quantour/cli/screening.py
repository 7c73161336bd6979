"""The arguments and options shared by the commands that screen a table against a reference."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, BadParameter, Option

from quantour.cli.reading import missing_codes

if TYPE_CHECKING:
    import pandas as pd

    from quantour.charts.interface import Screenable
    from quantour.charts.screening.driver import Screener
    from quantour.charts.screening.reference import Source
    from quantour.tables import ReadOptions

_OWN_FILE, _CURVES = "If your headings or codes are not understood", "For a file of LMS curves"
_STANDARDS = ("who", "cdc")
_BUILT_IN = (*_STANDARDS, "nhanes")

ReferenceName = Annotated[
    str, Argument(metavar="REFERENCE", help="who, cdc, nhanes, a chart file, or a table of L, M and S.")
]
Subject = Annotated[
    str | None, Option(metavar="COL", help="Identifies each child, to compare visits with earlier ones.")
]
Measure = Annotated[
    str | None, Option(metavar="COL", help="The column that they score.", rich_help_panel=_CURVES)
]
Tails = Annotated[
    str | None, Option(metavar="plain|who", help="The rule beyond z = 3.", rich_help_panel=_CURVES)
]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="OURS=YOURS", help="Such as weight_kg=Poids.", rich_help_panel=_OWN_FILE),
]
Groups = Annotated[
    list[str] | None,
    Option("--group", metavar="CODE=GROUP", help="Such as 1=male.", rich_help_panel=_OWN_FILE),
]
AgeUnit = Annotated[str | None, Option(help="days, weeks, months or years.", rich_help_panel=_OWN_FILE)]
BirthDate = Annotated[
    str | None, Option(metavar="COL", help="Work out ages from dates.", rich_help_panel=_OWN_FILE)
]
VisitDate = Annotated[
    str | None, Option(metavar="COL", help="Goes with --birth-date.", rich_help_panel=_OWN_FILE)
]
ExactAges = Annotated[
    bool | None,
    Option(
        "--exact-ages/--completed-ages",
        help="Whether whole months or years are exact.",
        show_default=False,
        rich_help_panel=_OWN_FILE,
    ),
]
CheckUnits = Annotated[
    bool, Option(help="Refuse a batch that must be in other units.", rich_help_panel=_OWN_FILE)
]


def _pairs(texts: list[str] | None, option: str, example: str) -> dict[Any, Any]:
    for text in texts or []:
        if "=" not in text:
            raise BadParameter(f"{option} takes a pair such as {example}; got {text!r}.")
    return {name: value or None for name, value in (text.split("=", 1) for text in texts or [])}


def table_source(
    column: list[str] | None,
    group: list[str] | None,
    age_unit: str | None,
    birth_date: str | None,
    visit_date: str | None,
    date_order: str | None,
    exact_ages: bool | None,
    missing: list[str] | None,
    check_units: bool,
    subject: str | None = None,
) -> "Source":
    """The options that say how to read a table."""
    from quantour.charts.screening.reference import Source

    return Source(
        columns=_pairs(column, "--column", "height_cm=Height"),
        groups=_pairs(group, "--group", "1=male"),
        age_unit=age_unit,
        birth_date=birth_date,
        visit_date=visit_date,
        date_order=date_order,
        exact_ages=exact_ages,
        missing=missing_codes(missing),
        subject=subject,
        check_units=check_units,
    )


def reference_file(name: str) -> Path | None:
    """The file that the argument names, unless the reference is built in."""
    return None if name.casefold() in _BUILT_IN else Path(name)


def load_screener(
    name: str,
    source: "Source",
    *,
    standard: str | None = None,
    coverage: float | None = None,
    indices: list[str | float] | None = None,
    measure: str | None = None,
    tails: str | None = None,
) -> "Screener":
    """The screener of the reference that the argument names. An option is None unless it was given."""
    import quantour as qt
    from quantour.charts.interface import screener_for

    def refuse(kind: str, **options: object) -> None:
        for option, value in options.items():
            if value is not None:
                raise ValueError(f"--{option} does not apply to {kind}; leave it out.")

    if name.casefold() in _STANDARDS:
        refuse(
            "a standard", standard=standard, coverage=coverage, index=indices, measure=measure, tails=tails
        )
        return screener_for(qt.standard(name), source)
    reference, beside = _saved_reference(name, source, measure), "who" if standard is None else standard
    if isinstance(reference, qt.charts.lms.LMSFit | qt.charts.lms.LMSReference):
        refuse("LMS curves", coverage=coverage, index=indices)
    else:
        refuse("a joint chart", measure=measure, tails=tails)
    return screener_for(
        reference,
        source,
        None if beside.casefold() == "none" else beside,
        coverage=coverage,
        indices=indices,
        measure=measure,
        tails=tails,
    )


def _saved_reference(name: str, source: "Source", measure: str | None) -> "Screenable":
    from quantour import charts

    if name.casefold() == "nhanes":
        return charts.nhanes_chart()
    if not Path(name).exists():
        raise ValueError(f"There is no file {name}. Give {', '.join(_BUILT_IN)}, or the path of a reference.")
    if measure is not None and Path(name).suffix.lower() != ".json":
        return _tabled_curves(name, source, measure)
    return charts.load_chart(name)


def _tabled_curves(path: str, source: "Source", measure: str) -> "Screenable":
    from quantour.charts import lms
    from quantour.charts.lms.published import index_column
    from quantour.charts.screening.vocabulary import heading_meaning, role
    from quantour.tables import read_table

    table = read_table(path, numeric=["L", "M", "S"])
    by = next((name for name in table.columns if heading_meaning(name) == "sex"), None)
    curves = lms.lms_table(table) if by is None else lms.lms_tables(table, by=by, names=source.groups)
    index = str(index_column(table))
    age = f"{role(index)}_cm" if role(index) else None
    return lms.lms_reference(curves, measure=measure, age=age, by=by and "sex")


def read_visits(
    screener: "Screener",
    file: Path,
    others: Sequence[str | None],
    options: "ReadOptions",
    numeric: Sequence[str | None] = (),
) -> "pd.DataFrame":
    """The table, whose header is the first row in which the reference finds its columns."""
    from quantour.tables.reader import read_recognised

    return read_recognised(
        file, screener.headings, list(filter(None, others)), list(filter(None, numeric)), options
    )
