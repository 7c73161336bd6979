import _thread
import threading
import time
import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import quantour as qt
from quantour.base.progress import watcher
from quantour.solver import waiting
from quantour.solver.problem import Problem
from quantour.solver.sparse.crossover import Simplex
from tests.datasets import load
from tests.solver.oracle import assert_certified, exact_excess, spline_design
from tests.solver.panels import panel_codes, simulate, treatment_design


def panel(people, years, slopes, response="normal"):
    rng = np.random.default_rng(0)
    factors = panel_codes(people, years, rng)
    Z, y = simulate(factors, slopes, rng, response)
    return treatment_design(Z, factors), y


@pytest.mark.parametrize("response", ["normal", "count"])
@pytest.mark.parametrize("tau", [0.49, 0.5, 0.51])
def test_a_balanced_panel_needs_few_factorisations_at_the_median(monkeypatch, tau, response):
    """At the median every person's effect is tied. A factorisation for each made that level a cliff."""
    rounds, pivot = [], Simplex._pivot
    monkeypatch.setattr(Simplex, "_pivot", lambda *args: rounds.append(1) or pivot(*args))
    X, y = panel(545, 8, 8, response)
    fit = qt.fit_quantile(X.toarray(), y, tau)
    assert_certified(X, y, tau, np.ones(len(y)), fit.coef, fit.dual)
    assert 1 <= len(rounds) <= 10


@pytest.mark.parametrize("tau", [1e-8, 1e-6, 0.5, 1 - 1e-6])
def test_groups_of_very_uneven_weight_get_the_exact_optimum(tau):
    rows = load("uneven_weights.csv")
    X, y, weight = rows.iloc[:, :-2].to_numpy(float), rows.y.to_numpy(), rows.weight.to_numpy()
    fit = qt.fit_quantile(X, y, tau, sample_weight=weight)
    assert exact_excess(X, y, tau, weight, fit.basis) == 0


@pytest.mark.parametrize("seed", range(24))
def test_uneven_weights_and_extreme_levels_are_exact_in_any_design(seed):
    rng = np.random.default_rng(seed)
    groups, x = np.eye(8)[rng.permutation(48) % 8], rng.normal(size=48)
    X = [
        np.column_stack([groups, x]),
        np.column_stack([np.ones(48), groups[:, 1:], x]),
        spline_design(x, 6),
        np.vander(x, 3),
    ][seed % 4]
    y, weight, tau = rng.normal(size=48), 10 ** rng.uniform(-6, 6, 48), [1e-8, 1e-3, 1 - 1e-6][seed % 3]
    assert exact_excess(X, y, tau, weight, qt.fit_quantile(X, y, tau, sample_weight=weight).basis) < 1e-6


@pytest.mark.parametrize("seed", range(30))
def test_rows_whose_terms_are_all_zero_count_as_on_the_fit(seed):
    """A penalty on the effects adds such rows."""
    X, y = panel(60, 5, 3)
    rng, width = np.random.default_rng(seed), X.shape[1]
    X = sparse.vstack([X, sparse.eye_array(width).tocsr()[1:]])
    y, weight = np.r_[y, np.zeros(width - 1)], np.r_[np.ones(len(y)), rng.uniform(1, 8, width - 1)]
    fit = qt.fit_quantile(X, y, 0.5, sample_weight=weight)
    assert_certified(X.tocsr(), y, 0.5, weight, fit.coef, fit.dual)


@pytest.mark.parametrize("offset", [0, 10])
@pytest.mark.parametrize("rows", [160, 170, 600])
def test_nearly_as_many_columns_as_rows(rows, offset):
    rng = np.random.default_rng(rows)
    X, y = offset + rng.normal(size=(rows, 160)), np.round(rng.normal(size=rows))
    fit = qt.fit_quantile(X, y, 0.3)
    assert_certified(X, y, 0.3, np.ones(rows), fit.coef, fit.dual)
    pivoted = Problem(X, y[:, None], np.ones(rows)).solve(np.array([0.3]))
    np.testing.assert_allclose(fit.coef, pivoted.coef[0], atol=1e-8)


def test_a_working_set_that_outgrows_its_store_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = np.round(rng.normal(size=(20_000, 5))), np.round(rng.normal(size=20_000))
    taus = np.arange(1, 30) / 30
    expected = qt.fit_quantile(X, y, taus)
    monkeypatch.setattr("quantour.solver.rounds._ROOM_PER_FIT", 0)
    monkeypatch.setattr("quantour.solver.rounds._SPARE_ROWS", 0.1)
    assert np.array_equal(qt.fit_quantile(X, y, taus).dual, expected.dual)


def test_two_huge_factors_that_mix_freely_are_refused():
    rng = np.random.default_rng(0)
    factors = [np.arange(120_000) // 8, rng.integers(0, 10_000, 120_000)]
    Z, y = simulate(factors, 1, rng)
    with pytest.raises(ValueError, match="at most 6,000 columns that are closely linked"):
        qt.fit_quantile(treatment_design(Z, factors), y, 0.5)


def test_a_panel_needs_memory_in_proportion_to_its_values():
    X, y = panel(10_000, 10, 8)
    qt.fit_quantile(*panel(60, 4, 1), 0.5)
    tracemalloc.start()
    qt.fit_quantile(X, y, 0.5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 700 * len(y)


@pytest.mark.parametrize("solver", ["dense", "sparse"])
def test_a_long_fit_shows_progress_and_stops_when_interrupted(monkeypatch, solver):
    rng = np.random.default_rng(0)
    X, y = panel(3000, 10, 8) if solver == "sparse" else (rng.normal(size=(12_000, 400)), rng.random(12_000))
    monkeypatch.setattr(waiting, "_GLANCE", 0.001)
    labels, before = [], set(threading.enumerate())

    def interrupt(items, label, total):
        labels.append(label)
        for item in items:
            if label == "Fitting":
                _thread.interrupt_main()
                time.sleep(0.01)
            yield item

    token = watcher.set(interrupt)
    with pytest.raises(KeyboardInterrupt):
        qt.fit_quantile(X, y, 0.5)
    watcher.reset(token)
    assert labels[-1] == "Fitting"
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()
