"""``quantour chart``."""

from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from quantour.cli.console import note, say
from quantour.cli.outputs import check_paths
from quantour.cli.reading import Decimal, Encoding, Missing, Sheet, TableFile, missing_codes, read_options


def _knots(text: str | None) -> int | list[float] | None:
    try:
        return (
            None
            if text is None
            else int(text)
            if text.isdigit()
            else [float(age) for age in text.split(",") if age]
        )
    except ValueError:
        raise BadParameter(
            f"--knots takes a count such as 5, or ages such as 3,12,24; got {text!r}."
        ) from None


def command(
    file: TableFile,
    measure: Annotated[list[str], Option(metavar="COL", help="Give two to four, height first.")],
    out: Annotated[Path, Option(help="The chart file to write (JSON).")],
    age: Annotated[
        str, Option(metavar="COL", help="The column of ages. Give 'none' for values without an age.")
    ],
    by: Annotated[str | None, Option(metavar="COL", help="Fit each group, such as sex, apart.")] = None,
    sample_weight: Annotated[str | None, Option(metavar="COL", help="Survey weights.")] = None,
    subject: Annotated[str | None, Option(metavar="COL", help="Identifies a child across visits.")] = None,
    covariate: Annotated[list[str] | None, Option(metavar="COL", help="A number to adjust for.")] = None,
    knots: Annotated[str | None, Option(help="The plain fit, on a count (5) or at ages (3,12,24).")] = None,
    log: Annotated[bool, Option(help="Fit on logs; turn off for values that can be negative.")] = True,
    age_unit: Annotated[str | None, Option(help="days, weeks, months or years, if not in the name.")] = None,
    exact_ages: Annotated[bool, Option("--exact-ages", help="Whole ages are not completed ones.")] = False,
    report: Annotated[Path | None, Option(help="Also write an offline HTML report.")] = None,
    show_children: Annotated[
        bool, Option("--show-children", help="Put individuals in the report and plot.")
    ] = False,
    plot: Annotated[Path | None, Option(help="Also draw the chart (PNG, PDF or SVG).")] = None,
    centiles: Annotated[Path | None, Option(help="Also write centile tables (CSV or XLSX).")] = None,
    missing: Missing = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
) -> None:
    """Fit a joint growth reference by age, and save it."""
    check_paths([file], tables=[centiles], plot=plot, others=[out, report])
    chosen_knots, covariates = _knots(knots), covariate or []
    from quantour import charts, tables

    ageless = age.casefold() == "none"
    if ageless and (knots or age_unit or exact_ages or plot or centiles):
        raise ValueError("Without ages, leave out --knots, --age-unit, --exact-ages, --plot and --centiles.")
    numeric = [*[age] * (not ageless), *measure, *covariates, *filter(None, [sample_weight])]
    options = read_options(decimal, sheet, encoding)
    children = tables.read_table(
        file, columns=list(filter(None, [by, subject])), numeric=numeric, options=options
    )
    asked: dict[str, Any] = {
        "measures": measure,
        "by": by,
        "sample_weight": sample_weight,
        "subject": subject,
    }
    asked |= {"covariates": covariates, "log": log, "missing": missing_codes(missing)}
    by_age: dict[str, Any] = {
        "age": age,
        "knots": chosen_knots,
        "age_unit": age_unit,
        "exact_ages": exact_ages,
    }
    chart: Any = (
        charts.reference_region(children, **asked)
        if ageless
        else charts.growth_chart(children, **asked, **by_age)
    )
    chart.save(out)
    say(chart.summary())
    shown = children if show_children else None
    reading = {"missing": asked["missing"]} if show_children else {}
    if centiles is not None:
        tables.write_table(chart.centile_table().round(6), centiles)
    if plot is not None:
        from quantour.plots.style import save_picture

        save_picture(chart.plot(data=shown, **reading), plot)
    if report is not None:
        chart.report(report, children=shown, **reading)
    note(f"Wrote {', '.join(str(path) for path in (out, centiles, plot, report) if path)}.")
