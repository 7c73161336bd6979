"""Chart file format 2, key by key. The names here are the file's, and stay when a class's fields change."""

from typing import Any

import numpy as np

from quantour.base.arrays import Floats
from quantour.charts.joint.calibration import WORM_LEVELS, AgeBands, Calibration
from quantour.charts.joint.curves import Curves
from quantour.charts.joint.group import GroupFit
from quantour.charts.joint.ladders import Ladders
from quantour.charts.joint.spec import MOST_MEASURES, ChartSpec
from quantour.charts.joint.terms import Terms
from quantour.charts.screening.vocabulary import AGE_UNITS

Contents = tuple[ChartSpec, dict[str | None, GroupFit], int]
Json = dict[str, Any]
_ANY = -1  # in a shape


class FaultError(ValueError):
    """Something wrong in a file, in words that can be shown."""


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
        "children_by_age": fit.children_by_age.tolist(),
        "subjects": fit.subjects,
        "left_out": {"entry_errors": fit.implausible, "isolated": fit.isolated, "repeated": fit.repeated},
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
        "joint": _encode_ladders(curves.joint),
        "single": _encode_ladders(curves.single),
    }


def _encode_ladders(ladders: Ladders) -> Json:
    columns, offsets = ladders.factors or (None, ladders.coef)
    return {
        "scores": ladders.scores.tolist(),
        "normals": ladders.normals.tolist(),
        "age_columns": None if columns is None else columns.tolist(),
        "offsets": offsets.tolist(),
    }


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise FaultError(fault)


def _of(kind: Any, value: Any) -> Any:
    _require(isinstance(value, kind), "a value has the wrong type")
    return value


def _names(values: Any) -> tuple[str, ...]:
    return tuple(_of(str, name) for name in _of(list, values))


def _array(values: Any, *shape: int) -> Floats:
    """The kernels trust these shapes."""
    array = np.array(values, dtype=np.float64)
    if values == [] and shape[0] <= 0:  # JSON forgets the shape of an empty table
        array = array.reshape(0, *shape[1:])
    fits = array.ndim == len(shape) and all(
        size in (_ANY, found) for size, found in zip(shape, array.shape, strict=True)
    )
    _require(fits, "a table has the wrong shape")
    _require(np.abs(array).max(initial=0) < 1e150, "a number is out of range")
    return array


def _number(value: Any) -> float:
    return float(_array([value], 1)[0])


def decode(chart: Json) -> Contents:
    """The checked parts of a chart."""
    columns, ages = chart["columns"], chart["ages"]
    spec = ChartSpec(
        measures=_names(columns["measures"]),
        age=_of(str | None, columns["age"]),
        by=_of(str | None, columns["by"]),
        covariates=_names(columns["covariates"]),
        subject=_of(str | None, columns["subject"]),
        sample_weight=_of(str | None, columns["sample_weight"]),
        log=_of(bool, chart["log"]),
        age_unit=_of(str | None, ages["unit"]),
        age_step=_number(ages["completed_step"]),
        exact_ages=_of(bool, ages["whole_are_exact"]),
        either_posture=_of(bool, chart["either_posture"]),
        limits=tuple(
            (-np.inf if low is None else _number(low), np.inf if high is None else _number(high))
            for low, high in chart["limits"]
        ),
        description=_of(str, chart["description"]),
        remarks=_names(chart["remarks"]),
    )
    dimension = len(spec.measures)
    _require(
        2 <= len(set(spec.measures)) == dimension == len(spec.limits) <= MOST_MEASURES,
        "its measures are wrong",
    )
    _require(spec.age_unit in (None, *AGE_UNITS) and 0 <= spec.age_step < 1e3, "its unit of age is unknown")
    fits = {_of(str | None, group["name"]): _decode_group(group, spec) for group in chart["groups"]}
    _require(
        fits and (None not in fits if spec.by is not None else list(fits) == [None]), "its groups are wrong"
    )
    return spec, fits, _of(int, chart["incomplete_rows"])


def _decode_group(group: Json, spec: ChartSpec) -> GroupFit:
    dimension, bands, by_height = len(spec.measures), group["bands"], group["weight_for_height"]
    _require(by_height is None or spec.height_and_weight, "its measures are wrong")
    count = len(bands["rows"])
    return GroupFit(
        curves=_decode_curves(group["curves"], dimension, len(spec.covariates), spec.age_step),
        calibration=_decode_calibration(group["calibration"]),
        weight_for_height=None if by_height is None else _decode_curves(by_height, 1, 0, 0.0),
        bands=AgeBands(
            ages=_array(bands["ages"], count, 2),
            rows=_array(bands["rows"], count),
            weight=_array(bands["weight"], count),
            flagged=_array(bands["flagged"], count),
            worms=_array(bands["worms"], count, dimension, len(WORM_LEVELS)),
            tails=_array(bands["tails"], count, dimension, 2),
        ),
        children_by_age=_array(group["children_by_age"], 10),
        subjects=_of(int, group["subjects"]),
        implausible=_of(int, group["left_out"]["entry_errors"]),
        isolated=_of(int, group["left_out"]["isolated"]),
        repeated=_of(int, group["left_out"]["repeated"]),
    )


def _decode_calibration(stored: Json) -> Calibration:
    tails = _array(stored["tails"], _ANY)
    scores = _array(stored["scores"], len(tails))
    rising = np.all(np.diff([0, *tails, 1]) > 0) and np.all(np.diff(scores) >= 0)
    _require(rising and len(tails) > 1, "its calibration is out of order")
    return Calibration(tails, scores)


def _decode_curves(stored: Json, dimension: int, covariates: int, step: float) -> Curves:
    terms = Terms(
        span=_array(stored["span"], 2),
        power=_number(stored["power"]),
        origin=_number(stored["origin"]),
        knots=_array(stored["knots"], _ANY),
        steady=_array(stored["steady"], 2),
        gaps=_array(stored["gaps"], _ANY, 2),
        covariates=_array(stored["covariates"], covariates, 4),
        step=step,
    )
    (youngest, oldest), knots = terms.span, terms.knots
    ordered = (
        terms.origin <= youngest < oldest and terms.steady[0] <= terms.steady[1] and 0 < terms.power <= 2
    )
    splines = len(knots) >= 8 and np.all(np.diff(knots) >= 0) and np.all(np.diff(knots[3:-3]) > 0)
    _require(ordered and splines, "its ages are out of order")
    _require(np.all(terms.covariates[:, 1] > 0), "its covariates are wrong")
    factor = _array(stored["whitening"], terms.splines, dimension, dimension)
    _require(
        np.abs(factor.diagonal(axis1=1, axis2=2)).max() < 300 and not np.triu(factor, 1).any(),
        "its whitening is singular",
    )
    joint, single = (_decode_ladders(stored[name], terms.width, dimension) for name in ("joint", "single"))
    _require(np.allclose(np.linalg.norm(joint.normals, axis=1), 1), "its directions are wrong")
    mirrored, far = np.r_[joint.scores, -joint.scores[-2::-1]], single.scores[0]
    alike = any(np.array_equal(single.scores, scores) for scores in (mirrored, np.r_[far, mirrored, -far]))
    _require(alike, "its levels are out of order")
    return Curves(terms, _array(stored["centre"], terms.width, dimension), factor, joint, single)


def _decode_ladders(stored: Json, width: int, dimension: int) -> Ladders:
    scores, normals = _array(stored["scores"], _ANY), _array(stored["normals"], _ANY, dimension)
    _require(np.all(np.diff(scores) > 1e-3) and 0 in scores[2:], "its levels are out of order")
    _require(len(normals) >= dimension and normals.any(axis=1).all(), "its directions are wrong")
    if stored["age_columns"] is None:
        return Ladders(scores, normals, _array(stored["offsets"], width, len(scores), len(normals)))
    columns = _array(stored["age_columns"], width, _ANY)
    offsets = _array(stored["offsets"], columns.shape[1], len(scores), len(normals))
    return Ladders.from_factors(scores, normals, columns, offsets)
