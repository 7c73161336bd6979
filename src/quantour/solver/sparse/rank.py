"""Drop redundant effects from a sparse design, and name a regressor that the data cannot estimate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from quantour.base.arrays import Bools, Ints
from quantour.solver.arithmetic import ROUNDING
from quantour.solver.conditioning import DependentColumnsError, check_enough_rows, dependence_error
from quantour.solver.sparse.design import LEAST_LEVELS, SparseDesign
from quantour.solver.sparse.gram import Gram

_INVOLVED = 1e-6  # the least share of a redundant column that another must supply to be named


def independent_design(
    X: Any, effects: Bools | None, names: Sequence[object] | None
) -> tuple[SparseDesign, Ints]:
    """The design of a CSC matrix without its redundant effects, and the columns kept."""
    check_enough_rows(X.shape[0], X.shape[1] - (0 if effects is None else int(effects.sum())))
    ones, kept = np.ones(X.shape[0]), np.arange(X.shape[1])
    gram = Gram(SparseDesign(X, effects, names), ones)
    if effects is not None and effects.any() and len(gram.redundant):
        # Only what repeats other effects may go: the rest would make a regressor's coefficient arbitrary.
        droppable = np.flatnonzero(effects | gram.design.constant)
        repeats = Gram(SparseDesign(X[:, droppable], effects[droppable]), ones).redundant
        kept = np.delete(kept, droppable[repeats])
        if len(kept):
            gram = Gram(SparseDesign(X[:, kept], effects[kept]), ones)
    if len(gram.redundant):
        raise _blame(X, kept, gram, np.zeros(X.shape[1], bool) if effects is None else effects, names)
    return gram.design, kept


def _blame(
    X: Any, kept: Ints, gram: Gram, effects: Bools, names: Sequence[object] | None
) -> DependentColumnsError:
    """The error for the first redundancy. Of the columns in it, blame the least like a dummy."""
    X, design, lost = X[:, kept], gram.design, int(gram.redundant[0])
    column = X[:, [lost]].toarray()[:, 0]
    combination = design.callers_coef(gram.solve_stored(design.column_sums(column)))
    combination[lost] = -1
    least, greatest = (extreme.toarray().ravel() for extreme in (X.min(axis=0), X.max(axis=0)))
    parts = np.abs(combination * np.where(design.constant, greatest, greatest - least))
    involved = np.union1d(np.flatnonzero(parts > _INVOLVED * parts[lost] + ROUNDING * parts.max()), [lost])
    dummy = effects[kept] | (design.factor_size >= LEAST_LEVELS)
    ranks = (involved, -design.factor_size[involved], ~design.constant[involved], ~effects[kept][involved])
    culprit = involved[np.lexsort(ranks)[-1]]
    others = involved[involved != culprit]
    dummies = int(np.count_nonzero(dummy[others]))
    if dummy[culprit] and len(others) <= LEAST_LEVELS:
        dummies = 0
    if dummies:
        others = others[~dummy[others] & ~design.constant[others]]
    return dependence_error(int(kept[culprit]), kept[others].tolist(), names, dummies=dummies)
