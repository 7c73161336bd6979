"""The file of fitted LMS curves, format 1, key by key."""

from collections.abc import Mapping

from quantour.base.files import PathLike
from quantour.charts.documents import (
    ANY,
    CURVES,
    Document,
    Json,
    array,
    decoding,
    number,
    of_type,
    require,
    write_document,
)
from quantour.charts.lms.families import FAMILIES
from quantour.charts.lms.model import SplineCurves
from quantour.charts.screening.vocabulary import AGE_UNITS
from quantour.charts.splines import COLUMNS


def write_curves(
    path: PathLike, fits: Mapping[str | None, SplineCurves], by: str | None, measure: str | None
) -> None:
    """Save each group's curves, with the names of the columns that they were fitted to."""
    groups = [{"name": name, **_encode(fit)} for name, fit in fits.items()]
    write_document(path, CURVES, {"measure": measure, "by": by, "groups": groups})


def _encode(fit: SplineCurves) -> Json:
    return {
        "family": fit.family,
        "rows": fit.n,
        "ages": {
            "range": list(fit.age_range),
            "unit": fit.age_unit,
            "completed_step": fit.age_step,
            "whole_are_exact": fit.exact_ages,
        },
        "age_power": fit.age_power,
        "df": fit.df,
        "deviance": fit.deviance,
        "shares_below": list(map(list, fit.calibration.items())),
        "splines": fit.coef.tolist(),
    }


def read_curves(document: Document) -> tuple[dict[str | None, SplineCurves], str | None, str | None]:
    """What `write_curves` was given."""
    with decoding(document.path):
        content = document.content
        by, measure = (of_type(str | None, content[name]) for name in ("by", "measure"))
        fits = {of_type(str | None, group["name"]): _decode(group) for group in content["groups"]}
        require(
            fits and (None not in fits if by is not None else list(fits) == [None]), "its groups are wrong"
        )
        return fits, by, measure


def _decode(stored: Json) -> SplineCurves:
    ages = stored["ages"]
    (youngest, oldest), power, step = (
        array(ages["range"], 2).tolist(),
        number(stored["age_power"]),
        number(ages["completed_step"]),
    )
    require(
        youngest < oldest and 0 < power <= 2 and step >= 0 and ages["unit"] in (None, *AGE_UNITS),
        "its ages are wrong",
    )
    require(stored["family"] in FAMILIES, "its family is unknown")
    return SplineCurves(
        family=stored["family"],
        n=of_type(int, stored["rows"]),
        age_range=(youngest, oldest),
        age_unit=ages["unit"],
        age_step=step,
        age_power=power,
        df={name: number(df) for name, df in stored["df"].items()},
        deviance=number(stored["deviance"]),
        calibration=dict(array(stored["shares_below"], ANY, 2).tolist()),
        coef=array(stored["splines"], 3 if stored["family"] == "bccg" else 4, COLUMNS),
        exact_ages=of_type(bool, ages["whole_are_exact"]),
    )
