"""quantour regress: quantile regression on a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from quantour.cli.console import note, say
from quantour.cli.outputs import check_paths
from quantour.cli.reading import Decimal, Sheet, TableFile

if TYPE_CHECKING:
    import pandas as pd

    from quantour.tables import ReadOptions


def _read(
    file: Path, formula: str, weight: str | None, cluster: str | None, options: "ReadOptions"
) -> "pd.DataFrame":
    """The table, with each category in one spelling and each spelling of "missing" as a gap."""
    import pandas as pd

    from quantour.formulas.formula import named_columns, read_formula
    from quantour.formulas.variables import holds_labels
    from quantour.tables import find_column, labels, read_table

    named, dotted = named_columns(formula)
    named += filter(None, [weight, cluster])
    table = read_table(file, columns=named, numeric=None, keep_others=dotted, options=options)
    _, right = read_formula(formula, list(map(str, table.columns)), {})
    for name in filter(None, [*right.variables, cluster]):
        column = table[find_column(table, name)]
        if holds_labels(column, declared=name == cluster or name in right.categories):
            table[column.name] = pd.Categorical.from_codes(*labels(table, name))
    return table


def command(
    file: TableFile,
    formula: Annotated[
        str, typer.Argument(metavar="FORMULA", help="Such as 'log(weight) ~ bs(age, df=5) + sex', in quotes.")
    ],
    tau: Annotated[
        list[str] | None,
        typer.Option(metavar="LEVELS", help="Quantile levels, such as 0.1,0.5,0.9.", show_default="0.5"),
    ] = None,
    sample_weight: Annotated[str | None, typer.Option(metavar="COL", help="A column of weights.")] = None,
    se: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD",
            help="Standard errors: adaptive, nid, ker, iid or boot.",
            show_default="adaptive",
        ),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="COL", help="Bootstrap whole groups, such as a child's visits.")
    ] = None,
    n_boot: Annotated[int | None, typer.Option(help="Bootstrap resamples.", show_default="200")] = None,
    confidence: Annotated[float, typer.Option(help="The level of the confidence limits.")] = 0.95,
    leverage: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD",
            help="For rows with far-out predictors: idrgp leaves them out, idrgp-soft keeps some of their "
            "pull, and hat, for comparison only, gives no protection.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the coefficients: .csv, .xlsx or .parquet.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Save a picture of the fit: .png, .svg or .pdf.")] = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Fit quantiles of one column from others, and print the coefficients with their standard errors."""
    from quantour.base.checks import as_levels, check_choice
    from quantour.cli.clouds import typed_levels
    from quantour.regression.fitting import fit_formula
    from quantour.regression.inference import METHODS, Resampling
    from quantour.tables import ReadOptions, write_table

    check_paths([file], tables=[out], plot=plot)
    taus = as_levels(typed_levels(tau or ["0.5"], "--tau"), "--tau")
    if se is not None:
        check_choice(se, "--se", METHODS)
    table = _read(file, formula, sample_weight, cluster, ReadOptions(decimal=decimal, sheet=sheet))
    fit = fit_formula(formula, table, taus, sample_weight, leverage, {})
    options: Resampling = {"cluster": cluster, "n_boot": n_boot}
    summary = fit.summary(se, confidence=confidence, **options)
    picture = None if plot is None else fit.plot()
    say(summary)
    if len(taus) > 1 and len(fit.terms) > 1:
        try:
            say(f"\n{fit.test_equal_slopes(se, **options)}")
        except ValueError as error:
            note(f"Note: the slopes were not compared across levels. {error}")
    if out is not None:
        write_table(summary.to_frame(), out)
    if plot is not None and picture is not None:
        from quantour.plots.style import save_picture

        save_picture(picture, plot)
