"""A standard's curves: the inverse of scoring."""

from functools import partial

import numpy as np

from quantour.base.arrays import Floats
from quantour.charts.screening.ages import MONTH, SECOND_BIRTHDAY
from quantour.charts.screening.panels import BMI_LINES, CENTILE_LINES, SD_LINES, Panel
from quantour.charts.screening.posture import usually_lying
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import WEIGHT_FOR_HEIGHT, axis_label
from quantour.charts.standards.indicators import FIFTH_BIRTHDAY, MEASURES, WEIGHT_FOR_LENGTH, pieces
from quantour.charts.standards.scoring import measured

BY_SIZE = {WEIGHT_FOR_LENGTH: "length_cm", WEIGHT_FOR_HEIGHT: "height_cm"}
INDICATORS = [*list(MEASURES)[:3], WEIGHT_FOR_LENGTH, *list(MEASURES)[3:]]
_LABELS = {"bmi": "BMI (kg/m²)", "height_cm": "Length or height (cm)", "arm_cm": "Arm circumference (cm)"}
_LABELS |= {"head_cm": "Head circumference (cm)"}
_SIZE_LABELS = {
    WEIGHT_FOR_LENGTH: "Length (cm), under 2 y",
    WEIGHT_FOR_HEIGHT: "Height (cm), from 2 y",
}


def curves_at(standard: str, indicator: str, sex: int, x: Floats, scores: Floats) -> Floats:
    """The measurements at z-`scores`, at months or centimetres `x`; NaN off the tables."""
    days = x * MONTH
    if indicator in BY_SIZE:
        days = np.full(len(x), 0 if indicator == WEIGHT_FOR_LENGTH else SECOND_BIRTHDAY)
        return _tabled(standard, WEIGHT_FOR_HEIGHT, sex, days, x, scores)
    values = _tabled(standard, indicator, sex, days, x, scores)
    # WHO's day 730 is lying and day 731 standing, so between them each side's own line goes on.
    between = (np.abs(days - SECOND_BIRTHDAY) < 0.5) & ((standard == "who") | (days < SECOND_BIRTHDAY))
    if between.any():
        edge = np.round(days[between] + 1e-9)
        at_edge, mirrored = (
            _tabled(standard, indicator, sex, near, x[between], scores)
            for near in (edge, 2 * edge - days[between])
        )
        values[between] = 2 * at_edge - mirrored
    return values


def _tabled(standard: str, indicator: str, sex: int, days: Floats, x: Floats, scores: Floats) -> Floats:
    values = np.full((len(x), len(scores)), np.nan)
    for piece in pieces(
        standard, indicator, days, x, np.full(len(x), sex), np.ones(len(x), bool), nearest_day=False
    ):
        values[piece.rows] = np.column_stack([piece.at_zscore(z) for z in scores])
    return values


def grid(standard: str, indicator: str) -> Floats:
    """Months or centimetres that span an indicator's tables, with a point on each side of every change."""
    before_changes = np.array([24, 60, 121, 229]) - 1e-4
    x = np.union1d(np.r_[np.arange(0, 6, 0.25), np.arange(6, 24, 0.5), np.arange(24, 241)], before_changes)
    return x[~np.isnan(curves_at(standard, indicator, 0, x, np.zeros(1))[:, 0])]


def standard_panel(standard: str, indicator: str, sex: int, months: float = np.inf) -> Panel:
    """One indicator's curves, up to an age."""
    x, measure = grid(standard, indicator), MEASURES.get(indicator, "weight_kg")
    x = x if indicator in BY_SIZE else x[x <= months]

    def points(visits: Visits) -> Floats:
        values, absent = measured(visits), np.full(len(visits.age), np.nan)
        across = visits.age / MONTH
        if indicator in BY_SIZE:
            across = values.get("height_cm", absent)
            theirs = usually_lying(visits.age, across / 100) == (indicator == WEIGHT_FOR_LENGTH)
            across = np.where(theirs & ~(visits.age >= FIFTH_BIRTHDAY), across, np.nan)
        across = np.where((across >= x[0] - 0.02) & (across <= x[-1] + 1e-3), across, np.nan)
        return np.column_stack([across, values.get(measure, absent)])

    return Panel(
        indicator,
        BY_SIZE.get(indicator, "age_months"),
        _SIZE_LABELS.get(indicator, "Age (months)"),
        None if indicator in BY_SIZE else "months",
        _LABELS.get(measure, axis_label(measure)),
        x,
        partial(curves_at, standard, indicator, sex),
        SD_LINES if standard == "who" else BMI_LINES if measure == "bmi" else CENTILE_LINES,
        points,
    )
