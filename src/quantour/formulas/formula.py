"""Read a formula: its two sides, and the columns and other names that they use."""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Factor
from formulaic.utils.code import sanitize_variable_names

from quantour.base.checks import suggest
from quantour.formulas.transforms import CATEGORIES, FUNCTIONS
from quantour.tables.names import match_name

_BUILTINS = {
    name: getattr(builtins, name) for name in ("abs", "float", "int", "list", "range", "round", "str")
}
_OTHERS = " "  # what a dot stands for until the columns are known
_INSTEAD_OF_R = {
    "c": "a list, such as [6, 24]",
    "cbind": "the responses joined by +",
    "ifelse": "np.where",
    "offset": "I(y - x) as the response",
    "pmax": "np.maximum",
    "pmin": "np.minimum",
    "relevel": "C(sex, Treatment('male'))",
    "TRUE": "True",
    "FALSE": "False",
}


@dataclass(frozen=True)
class Side:
    """The terms on one side of the tilde."""

    terms: SimpleFormula
    variables: list[str] = field(default_factory=list)  # data columns, as the formula spells them
    categories: set[str] = field(default_factory=set)  # those inside C()
    borrowed: dict[str, Any] = field(default_factory=dict)  # the caller's own functions and constants


def expression_of(factor: Factor) -> ast.expr:
    """A factor as a syntax tree, in which each column is a name, however it is quoted."""
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return ast.Name(factor.expr)
    aliases: dict[str, str] = {}

    class Unquote(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.Name(aliases.get(node.id, node.id))

        def visit_Call(self, node: ast.Call) -> ast.AST:
            match node:
                case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                    return ast.Name(name)
            return self.generic_visit(node)

    return Unquote().visit(ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval").body)


def _names(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name in an expression with its role: "function", "category" or "value"."""
    match node:
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError(f"Write powers with ** rather than ^; got {ast.unparse(node)}.")
        case ast.Name(name):
            yield name, "value"
        case ast.Call(ast.Name(function), arguments, keywords):
            yield function, "function"
            if function in CATEGORIES and arguments and isinstance(arguments[0], ast.Name):
                yield arguments[0].id, "category"
            for argument in (*arguments, *keywords):
                yield from _names(argument)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _names(child)


def _read_side(terms: SimpleFormula, columns: Sequence[str], scope: Mapping[str, Any]) -> Side:
    side, known = Side(terms), {**_BUILTINS, **FUNCTIONS}
    for factor in (factor for term in terms for factor in term.factors):
        if factor.eval_method is Factor.EvalMethod.LITERAL:
            continue
        names = list(_names(expression_of(factor)))
        for name, role in names:
            if name in _INSTEAD_OF_R and name not in scope and (role == "function") == name.islower():
                raise ValueError(f"Formulas do not have R's {name}; write {_INSTEAD_OF_R[name]}.")
            if role == "function" and name not in known and name not in scope:
                raise ValueError(f"The formula calls an unknown function, {name!r}. {suggest(name, known)}")
        values = [name for name, role in names if role == "value"]
        variables = [name for name in values if name in columns or not (name in known or name in scope)]
        # A term needs a column. Without this, a stray x of the caller's would stand in for a missing one.
        variables = variables or [name for name in values if name not in ("np", "contr")][:1]
        if not variables:
            raise ValueError(f"Each term must use a column of the data; {factor.expr} uses none.")
        for name in set(variables).difference(columns):
            if dotted := [
                column for column in columns if column in factor.expr and column.startswith(f"{name}.")
            ]:
                raise ValueError(f"Inside a function, write the column {dotted[0]!r} in `backticks`.")
        side.variables.extend(name for name in dict.fromkeys(variables) if name not in side.variables)
        side.categories.update(name for name, role in names if role == "category")
        for name, _ in names:
            if name not in variables and name not in FUNCTIONS and name in scope:
                side.borrowed[name] = scope[name]
    return side


@lru_cache(maxsize=64)  # parsing takes as long as a fit to 50,000 rows
def _parse(formula: str, available: tuple[str, ...]) -> tuple[SimpleFormula, SimpleFormula, list[str]]:
    """The terms of each side, and the names outside any function, among them those taken away."""
    if re.search(r"\bas\.factor\(", formula):
        raise ValueError("Formulas do not have R's as.factor; write factor.")
    try:
        parsed = Formula(formula, _context={"__formulaic_variables_available__": available})
    except (FormulaicError, SyntaxError) as error:
        cause = str(error).split("\n")[0].removesuffix(" (<unknown>, line 1)").rstrip(".")
        raise ValueError(
            f"Cannot read the formula {formula!r}: {cause}. "
            "Put column names that hold spaces or signs in `backticks`."
        ) from None
    left, right = (getattr(parsed, name, None) for name in ("lhs", "rhs"))
    if not (isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula) and left and right):
        raise ValueError(f"A formula has the form 'response ~ predictors'; got {formula!r}.")
    for token in (tokens := list(tokenize(formula))):
        if token.kind is token.Kind.OPERATOR and token.token.startswith("~"):
            break
        # Formula algebra would read y - x as plain y.
        if token.kind is token.Kind.VALUE or (token.kind is token.Kind.OPERATOR and token.token != "+"):
            raise ValueError(f"Put arithmetic on the response inside I(), as in I(y - x); got {formula!r}.")
    return (
        left,
        right,
        [token.token for token in tokens if token.kind is token.Kind.NAME and token.token != "."],
    )


def named_columns(formula: str) -> tuple[list[str], bool]:
    """The columns that a formula names, and whether it has a dot for all the others."""
    *sides, bare = _parse(formula, (_OTHERS,))
    names = dict.fromkeys([*(name for side in sides for name in _read_side(side, [], {}).variables), *bare])
    return [name for name in names if name != _OTHERS], _OTHERS in names


def read_formula(
    formula: str, columns: Sequence[str], scope: Mapping[str, Any], *, hidden: str | None = None
) -> tuple[Side, Side]:
    """The responses and the predictors. A dot stands for the other `columns`, except `hidden`.

    Names that are not columns come from `scope`. Terms are run as Python, so `formula` must be text
    that the user typed.
    """
    available = tuple(name for name in columns if name != hidden)
    *terms, bare = _parse(formula, available)
    left, right = (_read_side(side, columns, scope) for side in terms)
    # A name is matched loosely, so the dot must not bring its column back under the table's spelling.
    loose = {
        columns[match_name(columns, name)]
        for name in (*left.variables, *right.variables, *bare)
        if name not in columns
    }
    if loose:
        terms = list(_parse(formula, tuple(name for name in available if name not in loose))[:2])
        left, right = (_read_side(side, columns, scope) for side in terms)
    if both := [term for term in left.terms if term in right.terms]:
        raise ValueError(f"{both[0]} is on both sides of the formula; remove it from the right.")
    return left, right
