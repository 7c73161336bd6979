"""Bring an earlier chart format up to the current one, JSON to JSON, for `schema.py` to check."""

import numpy as np

from quantour.charts.documents import Json
from quantour.charts.joint.moments import constant_factor


def from_format_1(chart: Json) -> Json:
    """Format 1 is the plain fit: clamped splines in age, and one whitening for all ages.

    It counted a completed age at its start, where format 2 counts it at its middle. It read every other
    age as exact, and height as given.
    """
    spec = chart["spec"]
    step = 0.0 if (spec["age_unit"], spec["age_step"]) == ("days", 1) else spec["age_step"]
    return {
        "columns": {
            name: spec[name] for name in ("measures", "age", "by", "covariates", "subject", "sample_weight")
        },
        "log": spec["log"],
        "ages": {"unit": spec["age_unit"], "completed_step": step, "whole_are_exact": not step},
        "either_posture": False,
        "limits": [[None, None] for _ in spec["measures"]],
        "description": "",
        "remarks": [],
        "incomplete_rows": chart["left_out"],
        "groups": [_group(group, step) for group in chart["groups"]],
    }


def _group(group: Json, step: float) -> Json:
    by_height = group["weight_for_height"]
    return {name: group[name] for name in ("name", "calibration", "bands", "children_by_age", "subjects")} | {
        "curves": _curves(group["curves"], step),
        "weight_for_height": None if by_height is None else _curves(by_height, 0.0),
        "change": None,
        "left_out": {"entry_errors": group["implausible"], "isolated": group["isolated"], "repeated": 0},
    }


@np.errstate(all="ignore")  # a damaged file's numbers are refused afterwards
def _curves(curves: Json, step: float) -> Json:
    terms, cholesky = curves["terms"], np.array(curves["factor"], dtype=np.float64)
    youngest, oldest = terms["span"]
    knots = np.array([*[youngest] * 4, *terms["knots"], *[oldest] * 4], dtype=np.float64)

    def quantiles(stored: Json, normals: list[list[float]]) -> Json:
        return {
            "scores": stored["scores"],
            "normals": normals,
            "age_columns": None,
            "offsets": stored["coef"],
        }

    return {
        "span": [youngest, oldest + step],
        "power": 1.0,
        "origin": youngest,
        "knots": ((knots + step / 2 - youngest) / (oldest + step - youngest)).tolist(),
        "steady": [age + step / 2 for age in terms["steady"]],
        "gaps": [[start + step, stop] for start, stop in terms["gaps"]],
        "covariates": terms["covariates"],
        "centre": curves["centre"],
        "whitening": constant_factor(cholesky, len(knots) - 4).tolist(),
        "joint": quantiles(curves["joint"], curves["joint"]["normals"]),
        "single": quantiles(
            curves["single"], (curves["single"]["normals"] @ np.linalg.inv(cholesky)).tolist()
        ),
    }
