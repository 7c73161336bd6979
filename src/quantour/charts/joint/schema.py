"""Chart file format 2, key by key. The names here are the file's, and stay when a class's fields change."""

import numpy as np

from quantour.charts.documents import ANY, Json, array, names, number, of_type, require
from quantour.charts.joint.calibration import WORM_LEVELS, AgeBands, Calibration
from quantour.charts.joint.change import ChangeModel
from quantour.charts.joint.curves import Curves
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.quantile_curves import QuantileCurves
from quantour.charts.joint.spec import MOST_MEASURES, ChartSpec
from quantour.charts.joint.terms import Terms
from quantour.charts.screening.vocabulary import AGE_UNITS
from quantour.charts.splines import COLUMNS

Contents = tuple[ChartSpec, dict[str | None, GroupFit], int]


def encode(spec: ChartSpec, fits: dict[str | None, GroupFit], left_out: int) -> Json:
    """A chart as JSON."""
    return {
        "columns": {
            "measures": list(spec.measures),
            "age": spec.age,
            "by": spec.by,
            "covariates": list(spec.covariates),
            "subject": spec.subject,
            "sample_weight": spec.sample_weight,
        },
        "log": spec.log,
        "ages": {"unit": spec.age_unit, "completed_step": spec.age_step, "whole_are_exact": spec.exact_ages},
        "either_posture": spec.either_posture,
        "limits": [[limit if np.isfinite(limit) else None for limit in pair] for pair in spec.limits],
        "description": spec.description,
        "remarks": list(spec.remarks),
        "incomplete_rows": left_out,
        "groups": [_encode_group(name, fit) for name, fit in fits.items()],
    }


def _encode_group(name: str | None, fit: GroupFit) -> Json:
    bands = fit.bands
    return {
        "name": name,
        "curves": _encode_curves(fit.curves),
        "weight_for_height": fit.weight_for_height and _encode_curves(fit.weight_for_height),
        "calibration": _encode_calibration(fit.calibration),
        "bands": {
            "ages": bands.ages.tolist(),
            "rows": bands.rows.tolist(),
            "weight": bands.weight.tolist(),
            "flagged": bands.flagged.tolist(),
            "worms": bands.worms.tolist(),
            "tails": bands.tails.tolist(),
        },
        "change": fit.change and _encode_change(fit.change),
        "children_by_age": fit.children_by_age.tolist(),
        "subjects": fit.subjects,
        "left_out": {"entry_errors": fit.entry_errors, "isolated": fit.isolated, "repeated": fit.repeated},
    }


def _encode_change(change: ChangeModel) -> Json:
    return {
        "age_columns": change.age_columns.tolist(),
        "gaps": change.gaps.tolist(),
        "mean": change.mean.tolist(),
        "log_spread": change.log_spread.tolist(),
        "whitening": change.whitening.tolist(),
        "calibration": _encode_calibration(change.calibration),
    }


def _encode_calibration(calibration: Calibration) -> Json:
    return {"tails": calibration.tails.tolist(), "scores": calibration.scores.tolist()}


def _encode_curves(curves: Curves) -> Json:
    terms = curves.terms
    return {
        "span": terms.span.tolist(),
        "power": terms.power,
        "origin": terms.origin,
        "knots": terms.knots.tolist(),
        "steady": terms.steady.tolist(),
        "gaps": terms.gaps.tolist(),
        "covariates": terms.covariates.tolist(),
        "centre": curves.centre.tolist(),
        "whitening": curves.factor.tolist(),
        "joint": _encode_quantiles(curves.joint),
        "single": _encode_quantiles(curves.single),
    }


def _encode_quantiles(quantiles: QuantileCurves) -> Json:
    columns, offsets = quantiles.factors or (None, quantiles.coef)
    return {
        "scores": quantiles.scores.tolist(),
        "normals": quantiles.normals.tolist(),
        "age_columns": None if columns is None else columns.tolist(),
        "offsets": offsets.tolist(),
    }


def decode(chart: Json) -> Contents:
    """The checked parts of a chart."""
    columns, ages = chart["columns"], chart["ages"]
    spec = ChartSpec(
        measures=names(columns["measures"]),
        age=of_type(str | None, columns["age"]),
        by=of_type(str | None, columns["by"]),
        covariates=names(columns["covariates"]),
        subject=of_type(str | None, columns["subject"]),
        sample_weight=of_type(str | None, columns["sample_weight"]),
        log=of_type(bool, chart["log"]),
        age_unit=of_type(str | None, ages["unit"]),
        age_step=number(ages["completed_step"]),
        exact_ages=of_type(bool, ages["whole_are_exact"]),
        either_posture=of_type(bool, chart["either_posture"]),
        limits=tuple(
            (-np.inf if low is None else number(low), np.inf if high is None else number(high))
            for low, high in chart["limits"]
        ),
        description=of_type(str, chart["description"]),
        remarks=names(chart["remarks"]),
    )
    dimension = len(spec.measures)
    require(
        2 <= len(set(spec.measures)) == dimension == len(spec.limits) <= MOST_MEASURES,
        "its measures are wrong",
    )
    require(spec.age_unit in (None, *AGE_UNITS) and 0 <= spec.age_step < 1e3, "its unit of age is unknown")
    fits = {of_type(str | None, group["name"]): _decode_group(group, spec) for group in chart["groups"]}
    require(
        fits and (None not in fits if spec.by is not None else list(fits) == [None]), "its groups are wrong"
    )
    return spec, fits, of_type(int, chart["incomplete_rows"])


def _decode_group(group: Json, spec: ChartSpec) -> GroupFit:
    dimension, bands, by_height = len(spec.measures), group["bands"], group["weight_for_height"]
    require(by_height is None or spec.height_and_weight, "its measures are wrong")
    count = len(bands["rows"])
    return GroupFit(
        curves=_decode_curves(group["curves"], dimension, len(spec.covariates), spec.age_step),
        calibration=_decode_calibration(group["calibration"]),
        weight_for_height=None if by_height is None else _decode_curves(by_height, 1, 0, 0.0),
        bands=AgeBands(
            ages=array(bands["ages"], count, 2),
            rows=array(bands["rows"], count),
            weight=array(bands["weight"], count),
            flagged=array(bands["flagged"], count),
            worms=array(bands["worms"], count, dimension, len(WORM_LEVELS)),
            tails=array(bands["tails"], count, dimension, 2),
        ),
        children_by_age=array(group["children_by_age"], 10),
        subjects=of_type(int, group["subjects"]),
        entry_errors=of_type(int, group["left_out"]["entry_errors"]),
        isolated=of_type(int, group["left_out"]["isolated"]),
        repeated=of_type(int, group["left_out"]["repeated"]),
        change=None if group["change"] is None else _decode_change(group["change"], dimension),
    )


def _decode_change(stored: Json, dimension: int) -> ChangeModel:
    columns, gaps = array(stored["age_columns"], COLUMNS, ANY), array(stored["gaps"], 2)
    require(0 < gaps[0] <= gaps[1], "its gaps between visits are wrong")
    features = columns.shape[1] + 1
    return ChangeModel(
        age_columns=columns,
        gaps=gaps,
        mean=array(stored["mean"], features * (dimension + 1), dimension),
        log_spread=array(stored["log_spread"], features, dimension),
        whitening=array(stored["whitening"], dimension, dimension),
        calibration=_decode_calibration(stored["calibration"]),
    )


def _decode_calibration(stored: Json) -> Calibration:
    tails = array(stored["tails"], ANY)
    scores = array(stored["scores"], len(tails))
    rising = np.all(np.diff([0, *tails, 1]) > 0) and np.all(np.diff(scores) >= 0)
    require(rising and len(tails) > 1, "its calibration is out of order")
    return Calibration(tails, scores)


def _decode_curves(stored: Json, dimension: int, covariates: int, step: float) -> Curves:
    terms = Terms(
        span=array(stored["span"], 2),
        power=number(stored["power"]),
        origin=number(stored["origin"]),
        knots=array(stored["knots"], ANY),
        steady=array(stored["steady"], 2),
        gaps=array(stored["gaps"], ANY, 2),
        covariates=array(stored["covariates"], covariates, 4),
        step=step,
    )
    (youngest, oldest), knots = terms.span, terms.knots
    ordered = (
        terms.origin <= youngest < oldest and terms.steady[0] <= terms.steady[1] and 0 < terms.power <= 2
    )
    splines = len(knots) >= 8 and np.all(np.diff(knots) >= 0) and np.all(np.diff(knots[3:-3]) > 0)
    require(ordered and splines, "its ages are out of order")
    require(np.all(terms.covariates[:, 1] > 0), "its covariates are wrong")
    factor = array(stored["whitening"], terms.splines, dimension, dimension)
    require(
        np.abs(factor.diagonal(axis1=1, axis2=2)).max() < 300 and not np.triu(factor, 1).any(),
        "its whitening is singular",
    )
    joint, single = (_decode_quantiles(stored[name], terms.width, dimension) for name in ("joint", "single"))
    require(np.allclose(np.linalg.norm(joint.normals, axis=1), 1), "its directions are wrong")
    mirrored, far = np.r_[joint.scores, -joint.scores[-2::-1]], single.scores[0]
    alike = any(np.array_equal(single.scores, scores) for scores in (mirrored, np.r_[far, mirrored, -far]))
    require(alike, "its levels are out of order")
    return Curves(terms, array(stored["centre"], terms.width, dimension), factor, joint, single)


def _decode_quantiles(stored: Json, width: int, dimension: int) -> QuantileCurves:
    scores, normals = array(stored["scores"], ANY), array(stored["normals"], ANY, dimension)
    require(np.all(np.diff(scores) > 1e-3) and 0 in scores[2:], "its levels are out of order")
    require(len(normals) >= dimension and normals.any(axis=1).all(), "its directions are wrong")
    if stored["age_columns"] is None:
        return QuantileCurves(scores, normals, array(stored["offsets"], width, len(scores), len(normals)))
    columns = array(stored["age_columns"], width, ANY)
    offsets = array(stored["offsets"], columns.shape[1], len(scores), len(normals))
    return QuantileCurves.from_factors(scores, normals, columns, offsets)
