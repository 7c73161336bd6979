"""Read a formula: its sides, their terms, and the columns and other names that they use."""

import ast
import builtins
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser

from quantour.base.checks import suggest
from quantour.formulas.quoting import alias, name_of, with_aliases, with_backticks
from quantour.formulas.transforms import CATEGORIES, FUNCTIONS
from quantour.tables.names import match_name

INTERCEPT = "Intercept"
NAMESPACES = ("np", "contr")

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
class Factor:
    """A column, or one expression in columns, such as log(x). Terms are products of factors."""

    source: str
    label: str = field(compare=False)
    tree: ast.expr = field(compare=False, repr=False)  # each column is a name, however it was quoted


class Term(NamedTuple):
    """A product of factors. That of none is the intercept."""

    factors: tuple[Factor, ...]
    scale: float = 1.0

    @property
    def label(self) -> str:
        """The term as tables show it."""
        return ":".join(factor.label for factor in self.factors) or INTERCEPT


@dataclass(frozen=True)
class Side:
    """The terms on one side of the tilde."""

    terms: tuple[Term, ...]
    effects: tuple[Term, ...] = ()  # after the bar
    uses: dict[Factor, list[str]] = field(default_factory=dict)  # data columns, as the formula spells them
    categories: set[str] = field(default_factory=set)  # the columns inside C() or after the bar
    borrowed: dict[str, Any] = field(default_factory=dict)  # the caller's own functions and constants

    @property
    def variables(self) -> list[str]:
        """The data columns that any term uses."""
        return list(dict.fromkeys(name for names in self.uses.values() for name in names))

    def terms_using(self, variable: str) -> list[str]:
        """The labels of all the terms that use a column."""
        terms = self.terms + self.effects
        return [term.label for term in terms if any(variable in self.uses[f] for f in term.factors)]

    def terms_named(self, name: str) -> list[str]:
        """The labels that a name stands for, whatever its spaces and the order of its factors.

        Failing any, g stands for the terms such as C(g) that use only g, and g:x for those like C(g):x.
        """

        def parts(label: str) -> list[str]:
            return sorted(label.replace(" ", "").split(":"))

        terms, wanted = self.terms + self.effects, parts(str(name))
        return (
            [term.label for term in terms if term.label == name]
            or [term.label for term in terms if parts(term.label) == wanted]
            or [
                t.label
                for t in terms
                if parts(":".join({v for f in t.factors for v in self.uses[f]})) == wanted
            ]
        )

    @property
    def ids(self) -> set[str]:
        """The columns that stand bare after the bar, and in no term before it or expression."""
        after = {
            factor for term in self.effects for factor in term.factors if isinstance(factor.tree, ast.Name)
        }
        after -= {factor for term in self.terms for factor in term.factors}
        others = {name for factor, names in self.uses.items() if factor not in after for name in names}
        return set(self.variables) - others


class _Parsed(NamedTuple):
    responses: tuple[Term, ...]
    predictors: tuple[Term, ...]
    effects: tuple[Term, ...]
    bare: list[str]  # the names outside any function, as formulaic saw them, among them those taken away
    has_dot: bool


class _Unquote(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(name_of(node.id), ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return ast.Name(name, ast.Load())
        return self.generic_visit(node)


def _as_term(term: Any) -> Term:
    """One of formulaic's terms, with the columns under their own names again."""
    factors, constants = [], []
    for factor in term.factors:
        source = factor.expr
        if factor.eval_method.value == "literal":
            constants.append(float(source))
        elif factor.eval_method.value == "lookup":
            name = name_of(source)
            factors.append(
                Factor(source, f"`{name}`" if name == INTERCEPT else name, ast.Name(name, ast.Load()))
            )
        else:
            tree = _Unquote().visit(ast.parse(source, mode="eval").body)
            factors.append(Factor(source, with_backticks(source), tree))
    return Term(tuple(factors), math.prod(constants))


def _names(node: ast.AST) -> Iterator[tuple[str, str]]:
    """Each name in an expression with its role: "function", "category" or "value"."""
    match node:
        case ast.BinOp(op=ast.BitXor()):
            raise ValueError(f"Write powers with ** rather than ^; got {ast.unparse(node)}.")
        case ast.Name(name):
            yield name, "value"
        case ast.Attribute(ast.Name(name)) if name in NAMESPACES:
            return
        case ast.Call(ast.Name(function), arguments, keywords):
            yield function, "function"
            if function in CATEGORIES and arguments and isinstance(arguments[0], ast.Name):
                yield arguments[0].id, "category"
            for argument in (*arguments, *keywords):
                yield from _names(argument)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _names(child)


def _refuse_varying_slopes(factor: Factor, variables: list[str]) -> None:
    """fixest's id[x] would run as Python's indexing of one column by another."""
    match factor.tree:
        case ast.Subscript(ast.Name(group), inside) if group in variables:
            if slopes := [name for name, _ in _names(inside) if name in variables]:
                raise ValueError(
                    f"Formulas do not have fixest's varying slopes, {factor.label}. For a slope in each "
                    f"category, write C({group}):{slopes[0]} before the bar, and {group} after it."
                )


def _refuse_other_grammars(text: str) -> None:
    """Explain a formula that cannot be read because it is lme4's or fixest's."""
    if found := re.search(r"[~+]\s*\([^()|]*\|+\s*([^()]+?)\s*\)", text):
        raise ValueError(
            "Formulas do not have lme4's random effects. For an effect of each category, end the formula "
            f"with '| {with_backticks(found[1])}'."
        ) from None
    if found := re.search(r"\|.*?(\w[\w.]*(\s*\^\s*[^\W\d][\w.]*)+)", text):
        joined = ":".join(map(str.strip, with_backticks(found[1]).split("^")))
        raise ValueError(f"Formulas do not have fixest's ^ for combinations; write {joined}.") from None


def _read_side(
    terms: tuple[Term, ...], effects: tuple[Term, ...], columns: set[str], scope: Mapping[str, Any]
) -> Side:
    side, known = Side(terms, effects), {**_BUILTINS, **FUNCTIONS}
    for factor in dict.fromkeys(factor for term in terms + effects for factor in term.factors):
        names = list(_names(factor.tree))
        for name, role in names:
            is_rs = name.islower() if role == "function" else not (name.islower() or name in columns)
            if name in _INSTEAD_OF_R and name not in scope and is_rs:
                raise ValueError(f"Formulas do not have R's {name}; write {_INSTEAD_OF_R[name]}.")
            if role == "function" and name not in known and name not in scope:
                raise ValueError(f"The formula calls an unknown function, {name!r}. {suggest(name, known)}")
        values = [name for name, role in names if role == "value"]
        variables = [name for name in values if name in columns or not (name in known or name in scope)]
        # A term needs a column. Without this, a stray x of the caller's would stand in for a missing one.
        variables = variables or values[:1]
        if not variables:
            raise ValueError(f"Each term must use a column of the data; {factor.label} uses none.")
        for name in set(variables) - columns:
            if dotted := [c for c in columns if c in factor.source and c.startswith(f"{name}.")]:
                raise ValueError(f"Inside a function, write the column {min(dotted)!r} in `backticks`.")
        _refuse_varying_slopes(factor, variables)
        side.uses[factor] = list(dict.fromkeys(variables))
        side.categories.update(name for name, role in names if role == "category")
        for name, role in names:
            if (role == "function" or name not in variables) and name not in FUNCTIONS and name in scope:
                side.borrowed[name] = scope[name]
    trees = (factor.tree for term in effects for factor in term.factors)
    side.categories.update(tree.id for tree in trees if isinstance(tree, ast.Name))
    return side


@lru_cache(maxsize=64)  # parsing takes as long as a fit to 50,000 rows
def _parse(formula: str, others: tuple[str, ...] = (_OTHERS,)) -> _Parsed:
    """The formula's parts, with a dot standing for `others`."""
    if re.search(r"\bas\.factor\(", formula):
        raise ValueError("Formulas do not have R's as.factor; write factor.")
    text = with_aliases(formula)
    try:
        parsed = Formula.from_spec(text, context={"__formulaic_variables_available__": others})
    except (FormulaicError, SyntaxError) as error:
        _refuse_other_grammars(text)
        cause = str(error).split("\n")[0].removesuffix(" (<unknown>, line 1)").rstrip(".")
        raise ValueError(
            f"Cannot read the formula {formula!r}: {with_backticks(cause).replace('``', '`')}. "
            "Put column names that hold spaces or signs in `backticks`."
        ) from None
    left, right = (getattr(parsed, name, None) for name in ("lhs", "rhs"))
    parts: Any = (left, *right) if isinstance(right, tuple) else (left, right)
    if len(parts) > 3 or not (all(isinstance(part, SimpleFormula) for part in parts) and left and parts[-1]):
        _refuse_other_grammars(text)
        raise ValueError(
            f"A formula has the form 'response ~ predictors' or 'response ~ predictors | effects'; "
            f"got {formula!r}."
        )
    tokens = [
        (token.kind.value, token.token) for token in DefaultFormulaParser().get_tokens(text) if token.kind
    ]
    for kind, token in tokens:
        if kind == "operator" and token.startswith("~"):
            break
        # Formula algebra would read y - x as plain y.
        if kind == "value" or (kind == "operator" and token != "+"):
            raise ValueError(f"Put arithmetic on the response inside I(), as in I(y - x); got {formula!r}.")
    responses, predictors, *after = (tuple(map(_as_term, part)) for part in parts)
    effects = tuple(term for part in after for term in part if term.factors)
    if after and (not effects or any(term.label == _OTHERS for term in effects)):
        raise ValueError(f"Name the effects after the bar, as in 'y ~ x | person + year'; got {formula!r}.")
    bare = [token for kind, token in tokens if kind == "name" and token != "."]
    return _Parsed(responses, predictors, effects, bare, any(token == "." for _, token in tokens))


def named_columns(formula: str) -> tuple[list[str], bool]:
    """The columns that a formula names, and whether it has a dot for all the others."""
    parsed = _parse(formula)
    used = _read_side(parsed.responses + parsed.predictors, parsed.effects, set(), {}).variables
    names = dict.fromkeys([*used, *map(name_of, parsed.bare)])
    return [name for name in names if name != _OTHERS], parsed.has_dot


def read_formula(
    formula: str, columns: Sequence[str], scope: Mapping[str, Any], *, hidden: Sequence[str] = ()
) -> tuple[Side, Side]:
    """The responses and the predictors. A dot stands for the other `columns`, except `hidden`.

    Names that are not columns come from `scope`. Terms are run as Python, so `formula` must be text
    that the user typed.
    """

    def column(name: str) -> str:
        return name if name in present else columns[match_name(columns, name)]

    parsed, present = _parse(formula), set(columns)
    left = _read_side(parsed.responses, (), present, scope)
    if parsed.has_dot:
        effects = _read_side((), parsed.effects, present, scope)
        taken = {*hidden, *map(column, left.variables + effects.variables)}
        # Names are matched loosely, so the dot must spell a column as the rest of the formula does.
        spelled = {column(name_of(token)): token for token in parsed.bare}
        parsed = _parse(
            formula, tuple(spelled.get(name) or alias(name) for name in columns if name not in taken)
        )
    right = _read_side(parsed.predictors, parsed.effects, present, scope)
    if not right.terms + right.effects:
        raise ValueError(f"{formula!r} has no predictor, as the data have no other column.")
    if both := [term for term in left.terms if term in right.terms + right.effects]:
        raise ValueError(f"{both[0].label} is on both sides of the formula; remove it from the right.")
    if both := [term for term in right.terms if term in right.effects]:
        raise ValueError(f"{both[0].label} is both before and after the bar; keep one of the two.")
    return left, right
