"""The lasso by a general LP solver, and awkward problems to try it on."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from tests.solver.oracle import check_loss, make_response

DESIGNS = ("normal", "correlated", "discrete", "repeated", "dummies", "units", "leverage", "powers", "sparse")


def objective(X, y, tau, weight, penalty, coef):
    return check_loss(y - X @ coef, tau, weight / weight.sum()) + penalty @ np.abs(coef)


def highs_objective(X, y, tau, weight, penalty):
    """The greatest y'a with each a between tau - 1 and tau, by weight, and each |x'a| within its penalty."""
    X = X.toarray() if sparse.issparse(X) else X
    size, scale, share = np.abs(X).max(axis=0).clip(1e-30), np.abs(y).mean() or 1.0, weight / weight.mean()
    limits = (penalty / size * len(y)).clip(max=1e9)
    bounds = np.vstack(
        [np.column_stack([(tau - 1) * share, tau * share]), np.column_stack([-limits, limits])]
    )
    result = linprog(
        np.r_[-y / scale, np.zeros(len(size))],
        A_eq=sparse.hstack([sparse.csr_array(X / size).T, sparse.eye(len(size))]),
        b_eq=np.zeros(len(size)),
        bounds=bounds,
        options={"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10},
    )
    assert result.success
    return -result.fun * scale / len(y)


def make_problem(design, response, n, k, rng):
    """A design whose first column is the intercept, and a response that follows a few of its columns."""
    X = rng.normal(size=(n, k))
    if design == "correlated":
        X = 0.05 * X + rng.normal(size=(n, 1))
    elif design == "discrete":
        X = rng.integers(0, 3, size=(n, k)).astype(float)
    elif design == "repeated":
        X = X[rng.integers(0, n // 3, n)][:, rng.integers(0, k, k)]
    elif design == "dummies":
        shares = 0.9 ** np.arange(k)
        X = np.eye(k)[rng.choice(k, n, p=shares / shares.sum())]
    elif design == "units":
        X = (X + rng.choice([0, 100], k)) * 10.0 ** rng.integers(-4, 5, k)
    elif design == "leverage":
        X = rng.standard_cauchy(size=(n, k))
    elif design == "powers":
        X = rng.uniform(size=(n, k // 6 + 1)).repeat(6, axis=1)[:, :k] ** (1 + np.arange(k) % 6)
        X[X < 1e-8] = 0  # as HiGHS would
    elif design == "sparse":
        X *= rng.random((n, k)) < 0.05
    X = np.column_stack([np.ones(n), X])
    return X, make_response(response, X[:, X.any(axis=0)][:, :5], rng)
