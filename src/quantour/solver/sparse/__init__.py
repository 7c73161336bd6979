"""The solver for designs that are mostly zeros, such as panels with a dummy for each person."""

from quantour.solver.sparse.design import SparseDesign
from quantour.solver.sparse.gram import Gram, weighted_gram

__all__ = ["Gram", "SparseDesign", "weighted_gram"]
