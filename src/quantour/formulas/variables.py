"""Which columns the regress command reads as labels."""

from quantour.formulas.cases import _holds_labels as holds_labels

__all__ = ["holds_labels"]
