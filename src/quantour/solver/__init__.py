"""One exact simplex for single fits, many levels, directions, folds and the bootstrap."""

from quantour.solver.conditioning import DependentColumnsError
from quantour.solver.fit import QuantileFit, fit_quantile
from quantour.solver.problem import Problem, Solutions

__all__ = ["DependentColumnsError", "Problem", "QuantileFit", "Solutions", "fit_quantile"]
