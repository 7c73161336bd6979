"""Which columns a chart uses, and what their numbers mean."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from quantour.base.arrays import Floats
from quantour.base.checks import suggest
from quantour.charts.screening.ages import step_name
from quantour.charts.screening.reference import Needs
from quantour.charts.screening.visits import Visits
from quantour.charts.screening.vocabulary import (
    LENGTH_UNITS,
    MASS_UNITS,
    axis_label,
    heading_meaning,
    role,
    unit_in_name,
)
from quantour.tables import label_key

NAMED_POWERS = {"bmi": 2.0, "rohrer": 3.0}
MOST_MEASURES = 4


@dataclass(frozen=True)
class Quantity:
    """A measure or an index: ``factor * restore(contrast @ transformed measures)``."""

    name: str
    label: str
    contrast: Floats
    factor: float = 1.0


@dataclass(frozen=True)
class ChartSpec:
    """The part of a chart that all its groups share.

    Attributes
    ----------
    age : str or None
        None for a reference region.
    age_step : float
        The year or month of which the reference's ages are completed counts, in their unit; or 0.
    exact_ages : bool
        Whether whole ages are exact, in the reference and by default in what is screened.
    either_posture : bool
        Whether a height may be lying length under two years.
    limits : tuple of (float, float)
        For each measure, the limits beyond which values were censored; infinite if none were.
    remarks : tuple of str
        How the reference's rows were read.
    description : str
        Whom the chart describes.
    """

    measures: tuple[str, ...]
    age: str | None
    by: str | None
    covariates: tuple[str, ...]
    subject: str | None
    sample_weight: str | None
    log: bool
    age_unit: str | None = None
    age_step: float = 0.0
    exact_ages: bool = False
    either_posture: bool = True
    limits: tuple[tuple[float, float], ...] = ()
    remarks: tuple[str, ...] = ()
    description: str = ""

    def transform(self, values: Floats) -> Floats:
        """Measurements on the scale that the curves are fitted on."""
        return np.log(values) if self.log else values

    def restore(self, values: Floats) -> Floats:
        """The inverse of `transform`."""
        return np.exp(values) if self.log else values

    @property
    def step_name(self) -> str:
        """The plural of what ages are counted in, when they are completed counts."""
        return step_name(self.age_step, self.age_unit)

    @property
    def stature(self) -> int | None:
        """The place of a height that is lying length under two years, by the 0.7 cm rule."""
        meanings = [heading_meaning(name) for name in self.measures + self.covariates]
        if (
            not (self.either_posture and self.age_unit)
            or "length" in meanings
            or "height" not in meanings[: len(self.measures)]
        ):
            return None
        place = meanings.index("height")
        known = unit_in_name(self.measures[place], LENGTH_UNITS) and role(self.measures[place]) == "height"
        return place if known else None

    def needs(self, groups: tuple[str | None, ...]) -> Needs:
        """The columns that screening reads."""
        return Needs(
            self.measures,
            self.age,
            self.age_unit,
            self.by,
            groups,
            self.covariates,
            self.age_step,
            exact_ages=self.exact_ages,
            positive=self.log,
            stature=None if self.stature is None else self.measures[self.stature],
            censored=tuple(
                name
                for name, pair in zip(self.measures, self.limits, strict=False)
                if np.isfinite(pair).any()
            ),
        )

    def predictors(self, visits: Visits) -> Floats:
        """Visits' ages, covariates and intervals, as the curves take them."""
        return np.column_stack([visits.age, visits.table(self.covariates), visits.interval])

    @property
    def age_label(self) -> str:
        """The age axis's label, with its unit."""
        return f"Age ({self.age_unit})" if self.age_unit else self.age or ""

    def measured(self, quantity: "Quantity", transformed: Floats) -> Floats:
        """A quantity's values in its own unit; NaN beyond a limit of detection, where nothing is known."""
        values = quantity.factor * self.restore(transformed)
        if quantity.name not in self.measures:
            return values
        low, high = self.limits[self.measures.index(quantity.name)]
        return np.where((values >= low) & (values <= high), values, np.nan)

    @property
    def height_and_weight(self) -> tuple[int, int] | None:
        """The places of these two among the measures, if their names show them."""
        roles = ["height" if role(name) == "length" else role(name) for name in self.measures]
        return (roles.index("height"), roles.index("weight")) if {"height", "weight"} <= set(roles) else None

    @property
    def indices(self) -> tuple[str, ...]:
        """The named indices that have fitted curves of their own."""
        return tuple(NAMED_POWERS) if self.log and self.height_and_weight else ()

    def quantity(self, key: str | float) -> Quantity:
        """A measure by name, "bmi", "rohrer", or the power a of weight / height^a."""
        for place, name in enumerate(self.measures):
            if label_key(key) == label_key(name):
                return Quantity(name, axis_label(name), np.eye(len(self.measures))[place])
        named = label_key(key) in self.indices
        if not named and not (isinstance(key, Real) and np.isfinite(key)):
            hint = suggest(key, [*self.measures, *self.indices])
            raise ValueError(f"This chart has no measure or index {key!r}. {hint}")
        if not self.log:
            raise ValueError("An index weight / height^a needs a chart fitted with log=True.")
        power = NAMED_POWERS[label_key(key)] if named else float(key)
        height, weight = self.height_and_weight or (0, 1)
        if role(self.measures[height]) == "weight" or unit_in_name(self.measures[weight], LENGTH_UNITS):
            raise ValueError(f"An index weight / height^a needs those two measures; got {self.measures}.")
        contrast = np.zeros(len(self.measures))
        contrast[[height, weight]] = -power, 1
        name = label_key(key) if named else f"index_{power:g}"
        length_unit = unit_in_name(self.measures[height], LENGTH_UNITS)
        mass_unit = unit_in_name(self.measures[weight], MASS_UNITS)
        if length_unit is None or mass_unit is None:
            return Quantity(name, f"{self.measures[weight]} / {self.measures[height]}^{power:g}", contrast)
        label = {"bmi": "BMI (kg/m²)", "rohrer": "Rohrer's index (kg/m³)"}.get(name, f"kg / m^{power:g}")
        return Quantity(name, label, contrast, MASS_UNITS[mass_unit] / LENGTH_UNITS[length_unit] ** power)
