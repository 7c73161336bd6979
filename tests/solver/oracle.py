"""A general LP solver, a check of the certificate, and awkward problems to try them on."""

from fractions import Fraction

import numpy as np
from scipy.interpolate import BSpline
from scipy.optimize import linprog


def check_loss(residual, tau, weight=1.0):
    return float(np.sum(weight * residual * (tau - (residual < 0))))


def highs_objective(X, y, tau, weight):
    """The least loss, from HiGHS on the dual. Its tolerances are absolute, so it gets well-scaled data."""
    basis = np.linalg.qr(X / np.abs(X).max(axis=0))[0]
    residual = y - basis @ (basis.T @ y)
    scale = np.abs(residual).mean() or 1.0
    bounds = np.column_stack([(tau - 1) * weight, tau * weight])
    tight = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    result = linprog(-residual / scale, A_eq=basis.T, b_eq=np.zeros(X.shape[1]), bounds=bounds, options=tight)
    assert result.success
    return -result.fun * scale


def assert_certified(X, y, tau, weight, coef, dual):
    residual = y - X @ coef
    rounding = 1e-11 * (np.abs(y) + np.abs(X) @ np.abs(coef)).max()
    assert np.all(np.abs(X.T @ (weight * dual)) <= 1e-10 * (np.abs(X).T @ weight))
    assert np.all((tau - 1 <= dual) & (dual <= tau))
    assert np.all(dual[residual > rounding] == tau)
    assert np.all(dual[residual < -rounding] == tau - 1)


def spline_design(x, columns):
    inner = np.linspace(x.min(), x.max(), columns - 2)
    return BSpline.design_matrix(x, np.r_[[x.min()] * 3, inner, [x.max()] * 3], 3).toarray()


DESIGNS = ("normal", "discrete", "duplicated", "spline", "polynomial", "groups", "no intercept", "leverage")
RESPONSES = ("normal", "rounded", "discrete", "cauchy", "mostly zero", "spreading", "exact")


def make_design(kind, n, rng):
    width = int(rng.integers(1, 7))
    others = rng.normal(size=(n, width))
    if kind == "discrete":
        others = rng.integers(0, 3, size=(n, width)).astype(float)
    elif kind == "duplicated":
        others = others[rng.integers(0, max(n // 10, 10), size=n)]
    elif kind == "leverage":
        others = rng.standard_cauchy(size=(n, width))
    elif kind == "spline":
        return spline_design(rng.integers(0, 61, size=n).astype(float), width + 4)
    elif kind == "polynomial":
        return np.vander(rng.integers(0, 240, size=n).astype(float), width + 1, increasing=True)
    elif kind == "groups":
        shares = 0.3 ** np.arange(width + 1)
        group = np.r_[
            np.arange(width + 1), rng.choice(width + 1, size=n - width - 1, p=shares / shares.sum())
        ]
        others = np.eye(width + 1)[group][:, 1:]
    elif kind == "no intercept":
        return others * (rng.random((n, 1)) < 0.9)
    return np.column_stack([np.ones(n), others])


def make_response(kind, X, rng):
    n = len(X)
    signal = X @ (rng.normal(size=X.shape[1]) / np.abs(X).mean(axis=0))
    noise = rng.normal(size=n)
    return {
        "normal": signal + noise,
        "rounded": np.round(signal + noise, 1),
        "discrete": rng.integers(0, 3, size=n).astype(float),
        "cauchy": signal + rng.standard_cauchy(n),
        "mostly zero": np.where(rng.random(n) < 0.8, 0.0, np.exp(noise)),
        "spreading": signal + noise * np.exp(3 * X[:, -1] / np.abs(X[:, -1]).max()),
        "exact": np.where(rng.random(n) < 0.7, signal, signal + noise),
    }[kind]


def exact_excess(X, y, tau, weight, basis):
    """How far the basic duals lie outside their bounds, in rational arithmetic. Needs untied responses."""
    exact = np.vectorize(Fraction, otypes=[object])
    X, y, weight, tau = exact(X), exact(y), exact(weight), Fraction(tau)
    inverse = np.hstack([X[basis], exact(np.eye(len(basis)))])
    for c in range(len(basis)):
        pivot = c + np.flatnonzero(inverse[c:, c])[0]
        inverse[[c, pivot]] = inverse[[pivot, c]]
        unit = inverse[c] / inverse[c, c]
        inverse -= np.outer(inverse[:, c], unit)
        inverse[c] = unit
    inverse = inverse[:, len(basis) :]
    residual = y - X @ (inverse @ y[basis])
    dual = np.where(residual > 0, tau, np.where(residual < 0, tau - 1, 0))
    basic = -((weight * dual) @ X @ inverse) / weight[basis]
    return float(max(0, *(basic - tau), *(tau - 1 - basic)) / min(tau, 1 - tau))
