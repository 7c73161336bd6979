"""Undo an increasing transform of the response, by reading it in the formula."""

import ast
from collections.abc import Callable

import numpy as np

from quantour.base.arrays import Floats

Inverse = Callable[[Floats], Floats]

_UNDO: dict[str, Inverse] = {
    "I": lambda v: v,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda v: 10.0**v,
    "log1p": np.expm1,
    "sqrt": lambda v: np.maximum(v, 0) ** 2,
    "cbrt": lambda v: v**3,
    "arcsinh": np.sinh,
}


def _number(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return float(value)
        case ast.BinOp(ast.Constant(int(top) | float(top)), ast.Div(), ast.Constant(int(bottom))):
            return top / bottom
    return None


def _outer_step(node: ast.expr) -> tuple[Inverse, ast.expr] | None:
    """The inverse of an expression's last operation, and what that operation was applied to."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(ast.Name("np"), name), [inner], []) if name in _UNDO:
            return _UNDO[name], inner
        case ast.BinOp(inner, operation, other):
            if _number(inner) is not None and isinstance(operation, ast.Add | ast.Mult):
                inner, other = other, inner
            if c := _number(other):  # always positive: a minus sign is an operation of its own
                undo: dict[type, Inverse] = {
                    ast.Add: lambda v: v - c,
                    ast.Sub: lambda v: v + c,
                    ast.Mult: lambda v: v / c,
                    ast.Div: lambda v: v * c,
                    ast.Pow: lambda v: np.maximum(v, 0) ** (1 / c),
                }
                return (undo[type(operation)], inner) if type(operation) in undo else None
    return None


def inverse_of(node: ast.expr) -> Inverse | None:
    """The map from an expression's values back to its one column; None unless it is known to increase."""
    if isinstance(node, ast.Name):
        return _UNDO["I"]
    if (step := _outer_step(node)) is None or (undo_inner := inverse_of(step[1])) is None:
        return None
    return lambda values: undo_inner(step[0](values))
