"""quantour regress: quantile regression on a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from quantour.cli.console import note, say
from quantour.cli.outputs import check_paths
from quantour.cli.reading import (
    DateOrder,
    Decimal,
    Encoding,
    Missing,
    Sheet,
    TableFile,
    missing_codes,
    read_options,
)

if TYPE_CHECKING:
    import pandas as pd

    from quantour.regression import QuantileRegression

_ERRORS, _TABLE = "Standard errors and tests", "A table to publish"


def _effects(fit: "QuantileRegression") -> "pd.DataFrame":
    """One row for each effect after the bar and each level."""
    import pandas as pd

    parts = []
    for term, table in fit.effects.items():
        names = [label if isinstance(label, tuple) else (label,) for label in table.index]
        categories = [
            ":".join(f"{p:.15g}" if isinstance(p, float) else str(p) for p in name) for name in names
        ]
        parts += [
            pd.DataFrame({"tau": tau, "term": term, "category": categories, "effect": column.to_numpy()})
            for tau, column in table.items()
        ]
    return pd.concat(parts, ignore_index=True)


def _coefficients(
    fits: list["QuantileRegression"], confidence: float, errors: dict[str, Any]
) -> "pd.DataFrame":
    import pandas as pd

    frames = [fit.summary(confidence=confidence, **errors).to_frame() for fit in fits]
    if len(fits) == 1:
        return frames[0]
    return pd.concat(frames, keys=[fit.formula for fit in fits], names=["formula"]).reset_index("formula")


def command(
    file: TableFile,
    formulas: Annotated[
        list[str],
        typer.Argument(
            metavar="FORMULA...",
            help="Such as 'log(wage) ~ union + age | person', in quotes. Several are set side by side.",
        ),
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
            help="adaptive, nid, ker, iid or boot.",
            show_default="adaptive",
            rich_help_panel=_ERRORS,
        ),
    ] = None,
    cluster: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COL",
            help="Groups whose rows depend on each other, such as a child's visits. Give it once or twice.",
            rich_help_panel=_ERRORS,
        ),
    ] = None,
    n_boot: Annotated[
        int | None, typer.Option(help="Bootstrap resamples.", show_default="200", rich_help_panel=_ERRORS)
    ] = None,
    confidence: Annotated[
        float, typer.Option(help="The level of the confidence limits.", rich_help_panel=_ERRORS)
    ] = 0.95,
    test: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TERM",
            help="Test that a term, or every term that uses a variable, has no effect. "
            "Repeat it for a joint test.",
            rich_help_panel=_ERRORS,
        ),
    ] = None,
    alone: Annotated[
        bool,
        typer.Option(
            "--alone",
            help="With --test, leave out a variable's powers and interactions.",
            rich_help_panel=_ERRORS,
        ),
    ] = False,
    leverage: Annotated[
        str | None,
        typer.Option(
            metavar="METHOD",
            help="For rows with far-out predictors: idrgp leaves them out, idrgp-soft keeps some of their "
            "influence, and hat, for comparison only, gives no protection.",
        ),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the coefficients: .csv, .xlsx or .parquet.")] = None,
    effects: Annotated[Path | None, typer.Option(help="Save the effects after the bar, likewise.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Save a picture of the fit: .png, .svg or .pdf.")] = None,
    table: Annotated[
        Path | None,
        typer.Option(
            help="Save levels and models side by side: .txt, .html, .tex, .csv or .xlsx.",
            rich_help_panel=_TABLE,
        ),
    ] = None,
    hide: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TERM", help="Show only whether each model has this term.", rich_help_panel=_TABLE
        ),
    ] = None,
    digits: Annotated[int | None, typer.Option(help="Decimal places.", rich_help_panel=_TABLE)] = None,
    stars: Annotated[bool, typer.Option(help="Mark small p-values.", rich_help_panel=_TABLE)] = True,
    missing: Missing = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    date_order: DateOrder = None,
) -> None:
    """Fit quantiles of one column from others, and print the coefficients with their standard errors."""
    import warnings

    from quantour.base.checks import as_level, as_levels, check_choice
    from quantour.cli.clouds import typed_levels
    from quantour.formulas.formula import named_columns
    from quantour.regression.fitting import fit_formula
    from quantour.regression.inference.methods import METHODS
    from quantour.regression.table import check_table_file, regression_table
    from quantour.tables import read_table, write_table

    check_paths([file], tables=[out, effects], plot=plot, others=[table])
    check_table_file(table)
    taus = as_levels(typed_levels(tau or ["0.5"], "--tau"), "--tau")
    as_level(confidence, "--confidence")
    if se is not None:
        check_choice(se, "--se", METHODS)
    if alone and not test:
        raise ValueError("--alone changes what --test tests; add --test TERM.")
    if len(formulas) > 1 and (plot or effects or test):
        raise ValueError(
            f"--plot, --effects and --test take one formula; got {len(formulas)}. Run each on its own."
        )
    named, dotted = zip(*map(named_columns, formulas), strict=True)
    columns = [*(name for names in named for name in names), *filter(None, [sample_weight]), *(cluster or [])]
    options, codes = read_options(decimal, sheet, encoding), missing_codes(missing)
    data = read_table(
        file, columns=list(dict.fromkeys(columns)), numeric=None, keep_others=any(dotted), options=options
    )
    fits = [
        fit_formula(formula, data, taus, sample_weight, leverage, codes, date_order, {})
        for formula in formulas
    ]
    fit, errors = fits[0], dict[str, Any](method=se, cluster=cluster or None, n_boot=n_boot)
    if effects is not None and not fit.effects:
        raise ValueError(
            "--effects saves the terms after a bar, as in 'y ~ x | person', and this formula has none."
        )

    # Everything that can fail comes before anything is printed or saved.
    picture = None if plot is None else fit.plot()
    tested = fit.test_terms(test, alone=alone, **errors) if test else None
    with warnings.catch_warnings(action=None if len(fits) > 1 else "ignore"):  # a summary has the same notes
        wanted = table is not None or len(fits) > 1
        published = (
            regression_table(
                fits if len(fits) > 1 else fit, hide=hide or (), digits=digits, stars=stars, **errors
            )
            if wanted
            else None
        )
    say(published if len(fits) > 1 else fit.summary(confidence=confidence, **errors))
    if tested is not None:
        say(f"\n{tested}")
    if len(fits) == 1 and len(taus) > 1 and set(fit.terms) - {"Intercept"}:
        try:
            with warnings.catch_warnings(action="ignore"):
                say(f"\n{fit.test_equal_slopes(**errors)}")
        except ValueError as error:
            note(f"Note: the slopes were not compared across levels. {error}")
    if out is not None:
        write_table(_coefficients(fits, confidence, errors), out)
    if effects is not None:
        write_table(_effects(fit), effects)
    if table is not None and published is not None:
        published.save(table)
    if plot is not None and picture is not None:
        from quantour.plots.style import save_picture

        save_picture(picture, plot)
