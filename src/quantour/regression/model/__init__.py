"""A fitted quantile regression, and the questions that it answers."""

from quantour.regression.model.result import QuantileRegression

__all__ = ["QuantileRegression"]
