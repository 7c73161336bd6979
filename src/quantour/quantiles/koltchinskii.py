"""Koltchinskii's (1997) quantiles, for a convex function that the caller supplies."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize

from quantour.base.arrays import Floats
from quantour.base.checks import as_floats
from quantour.quantiles.common import Method, typical_sizes, unit

MOST_DIMENSIONS = 10
_FARTHEST = 1e8  # in typical deviations


class Koltchinskii(Method):
    """The point that minimises ``mean(function(point, data)) - u @ point``.

    The function is a black box that may have kinks, so quasi-Newton steps are finished by a simplex search.
    """

    def __init__(
        self, Y: Floats, X: None, *, function: Callable[[Floats, Floats], ArrayLike] | None = None
    ) -> None:
        if not callable(function):
            raise ValueError(
                "Koltchinskii's method needs a convex function(point, data) with one value per row."
            )
        if Y.shape[1] > MOST_DIMENSIONS:
            raise ValueError(
                f"Koltchinskii's method takes at most {MOST_DIMENSIONS} columns; got {Y.shape[1]}."
            )
        self.Y, self.function, self.centre = Y, function, np.median(Y, axis=0)
        self.sizes = typical_sizes(Y - self.centre)
        middle = self._mean(self.centre)
        self.rise = max(abs(self._mean(self.centre + sign * self.sizes) - middle) for sign in (-1, 1)) or 1.0

    def _mean(self, point: Floats) -> float:
        values = as_floats(self.function(point, self.Y), "The result of function")
        if values.shape != (len(self.Y),) or not np.isfinite(mean := values.mean()):
            raise ValueError(
                f"function(point, data) must give {len(self.Y)} finite numbers, one per row; "
                f"at {point} it gave {values!r:.60} of shape {values.shape}."
            )
        return float(mean)

    def solve(self, tau: float, direction: Floats, guess: Floats | None) -> Floats:
        tilt = (2 * tau - 1) * unit(direction) * self.sizes

        def objective(offset: Floats) -> float:
            if abs(offset).max() > _FARTHEST:
                raise ValueError(
                    f"There is no quantile at tau = {tau:g}: far from the data, function must rise "
                    f"faster than {abs(2 * tau - 1):g} per unit. Scale it up, or use a tau nearer 0.5."
                )
            return float(self._mean(self.centre + self.sizes * offset) - tilt @ offset) / self.rise

        offset = np.zeros(len(tilt)) if guess is None else (guess[0] - self.centre) / self.sizes
        found = minimize(objective, offset, method="BFGS", jac="3-point", options={"gtol": 1e-8})
        gain = 0.0 if found.success else np.inf
        while gain > 1e-13:  # a simplex can collapse on a kink, so it restarts until that gains nothing
            simplex = found.x + 1e-3 * np.eye(len(tilt) + 1, len(tilt))
            options = {"initial_simplex": simplex, "xatol": 1e-9, "fatol": 1e-13, "adaptive": len(tilt) > 2}
            before, found = found.fun, minimize(objective, found.x, method="Nelder-Mead", options=options)
            gain = before - found.fun
        offsets = (self.Y - self.centre) / self.sizes
        nearest = abs(offsets - found.x).sum(axis=1).argmin()
        on_data = objective(offsets[nearest]) <= found.fun + 1e-15 * abs(found.fun)
        return self.Y[[nearest]] if on_data else (self.centre + self.sizes * found.x)[None]
