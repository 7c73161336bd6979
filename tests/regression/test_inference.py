import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import quantour as qt

pytestmark = pytest.mark.filterwarnings("error")
METHODS = ["adaptive", "iid", "nid", "ker", "boot"]

# Brownlee (1965), Statistical Theory and Methodology in Science and Engineering.
STACK_LOSS = {
    "air": [80, 80, 75, 62, 62, 62, 62, 62, 58, 58, 58, 58, 58, 58, 50, 50, 50, 50, 50, 56, 70],
    "water": [27, 27, 25, 24, 22, 23, 24, 24, 23, 18, 18, 17, 18, 19, 18, 18, 19, 19, 20, 20, 20],
    "acid": [89, 88, 90, 87, 87, 87, 93, 93, 87, 80, 89, 88, 82, 93, 89, 86, 72, 79, 80, 82, 91],
    "loss": [42, 37, 37, 28, 18, 18, 19, 20, 15, 14, 14, 13, 11, 12, 8, 7, 8, 8, 9, 15, 15],
}


@pytest.mark.parametrize("method", [None, "nid", "boot"])
@pytest.mark.parametrize("weighted", [False, True])
def test_standard_errors_match_the_limit_under_heteroscedasticity(method, weighted):
    rng, tau = np.random.default_rng(0), 0.75
    x = rng.uniform(0, 1, 20_000)
    X, scale = np.column_stack([np.ones(len(x)), x]), 0.1 + 3 * x
    w = rng.uniform(0.2, 3, len(x)) if weighted else np.ones(len(x))
    bread = np.linalg.inv(X.T * (w * stats.norm.pdf(stats.norm.ppf(tau)) / scale) @ X)
    limit = np.sqrt(np.diag(tau * (1 - tau) * bread @ (X.T * w**2 @ X) @ bread))
    fit = qt.quantile_regression(
        "y ~ x", {"x": x, "y": scale * rng.normal(size=len(x))}, tau, sample_weight=w
    )
    assert_allclose(fit.std_errors(method), limit, rtol=0.25 if method else 0.12)


@pytest.mark.parametrize("method", METHODS)
def test_row_order_threads_and_the_scale_of_weights_change_nothing(children, method):
    table = children.round(1).assign(w=np.arange(600) % 3 + 1)
    shuffled = table.sample(frac=1, random_state=0).eval("w = w / 7")
    errors = []
    for threads, data in enumerate([table, shuffled], 1):
        with qt.use_threads(threads):
            fit = qt.quantile_regression("weight ~ age + sex", data, [0.3, 0.8], sample_weight="w")
            errors.append(fit.std_errors(method))
    assert_allclose(*errors, rtol=1e-8)


def test_the_bootstrap_of_a_median_matches_its_exact_distribution():
    y = np.sort(np.random.default_rng(0).normal(size=15))
    chance = np.diff(stats.binom.sf(7, 15, np.arange(16) / 15))
    exact = np.sqrt(chance @ y**2 - (chance @ y) ** 2)
    fit = qt.quantile_regression("y ~ 1", {"y": y})
    assert fit.std_errors(n_boot=3000).item() == pytest.approx(exact, rel=0.06)
    assert fit.std_errors(rng=1).item() != fit.std_errors(rng=2).item()


def test_clusters_of_copies_carry_no_more_than_one_row(engel):
    engel = engel.sort_values(["foodexp", "income"]).assign(home=range(235))
    copied = pd.concat([engel] * 4)
    once, four = (qt.quantile_regression("foodexp ~ income", data) for data in (engel, copied))
    assert_allclose(four.std_errors("boot", cluster="home"), once.std_errors("boot"))
    assert_array_equal(four.std_errors(cluster=copied.home), four.std_errors(cluster="home"))
    assert (four.std_errors("boot") < 0.7 * once.std_errors("boot")).all()
    assert "235 clusters" in str(four.summary(cluster="home"))


def test_a_rare_category_does_not_stop_the_bootstrap(children):
    children.loc[:1, "sex"] = "unknown"
    summary = qt.quantile_regression("weight ~ age + sex", children).summary("boot")
    assert (summary.to_frame().std_error > 0).tolist() == [True, True, True, False]


@pytest.mark.parametrize("method", METHODS)
def test_intervals_come_from_the_covariance(engel, method):
    fit = qt.quantile_regression("foodexp ~ income", engel, 0.25)
    margin = stats.t.ppf(0.95, 233) * np.sqrt(np.diag(fit.covariance(method)))
    assert_allclose(fit.conf_int(method, confidence=0.9), [fit.coef - margin, fit.coef + margin])
    shifted = qt.quantile_regression("foodexp ~ I(income - 900)", engel, 0.25).conf_int(method)
    assert_allclose(np.ravel(fit.predict_interval({"income": [900]}, method)), np.array(shifted)[:, 0])


def test_the_covariance_is_labelled_by_level_and_term(children):
    fit = qt.quantile_regression("weight ~ age + sex", children, [0.9, 0.5])
    alone = qt.quantile_regression("weight ~ age + sex", children).covariance()
    assert alone.index.tolist() == alone.columns.tolist() == fit.terms
    assert_allclose(fit.covariance().loc[0.5], alone)
    assert_allclose(fit.covariance(terms="age").age, fit.std_errors().age ** 2)


def test_prediction_intervals_are_ordered_and_change_scale(engel):
    fit, rows = (
        qt.quantile_regression("log(foodexp) ~ income", engel, [0.9, 0.1, 0.5]),
        {"income": [-3000, 800]},
    )
    lower, upper = fit.predict_interval(rows, original_scale=True)
    middle = fit.predict(rows, original_scale=True)
    assert ((lower < middle) & (middle < upper)).all()
    assert (np.diff(lower[:, [1, 2, 0]]) >= 0).all()
    assert_allclose(np.log(lower), fit.predict_interval(rows).lower)


def test_a_large_offset_does_not_spoil_prediction_intervals(engel):
    near, far = (
        qt.quantile_regression("foodexp ~ income", engel.assign(income=engel.income + shift))
        for shift in (0, 1e10)
    )
    assert_allclose(far.predict_interval(), near.predict_interval(), rtol=1e-5)


@pytest.mark.parametrize("method", ["adaptive", "boot"])
def test_the_slope_test_finds_the_term_that_spreads(method):
    a, b, error = np.random.default_rng(0).uniform(size=(3, 2000))
    fit = qt.quantile_regression("y ~ a + b", {"a": a, "b": b, "y": b + (1 + a) * error}, [0.2, 0.5, 0.8])
    assert fit.test_equal_slopes(method).p_value < 1e-6
    assert fit.test_equal_slopes(method, terms="b").p_value > 0.05


def test_pseudo_r2_compares_with_the_constant_fit(engel):
    full, null = (
        qt.quantile_regression(formula, engel, [0.2, 0.7], sample_weight=engel.index % 3)
        for formula in ("foodexp ~ income", "foodexp ~ 1")
    )
    assert_allclose(full.pseudo_r2, 1 - full.objective / null.objective)


@pytest.mark.parametrize("method", METHODS)
def test_trouble_on_stack_loss_is_one_plain_note_and_no_warning(method):
    fit = qt.quantile_regression("loss ~ air + water + acid", STACK_LOSS, 0.25)
    assert np.isfinite(fit.std_errors(method)).all()
    [note] = fit.summary(method).notes
    assert "rough" in note
    assert "Use " in note


def test_a_method_that_fails_says_so_once():
    table = {"y": [0] * 90 + list(range(1, 11)), "x": list(range(10)) * 10}
    fit = qt.quantile_regression("y ~ x", table, [0.3, 0.5])
    with warnings.catch_warnings(record=True, action="always") as said:
        assert fit.std_errors("nid").isna().all(axis=None)
        fit.conf_int("nid")
    assert [str(warning.message)[-18:] for warning in said] == ["Use method 'boot'."]
    assert "Many responses tie" in fit.summary().notes[0]


def test_the_summary_shows_its_frame_and_keeps_names_as_text(engel):
    fit = qt.quantile_regression(
        "foodexp ~ `<b>pay</b>`", engel.rename(columns={"income": "<b>pay</b>"}), [0.5, 0.9]
    )
    summary = fit.summary("nid")
    frame = summary.to_frame()
    assert_allclose(frame.std_error, np.ravel(fit.std_errors("nid")))
    assert_allclose(frame.p_value, 2 * stats.t.sf(np.abs(frame.coef / frame.std_error), 233))
    assert frame.iloc[3, :2].tolist() == [0.9, "<b>pay</b>"]
    assert "0.686299" in str(summary)
    assert "&lt;b&gt;pay" in summary._repr_html_()
    assert "<b>" not in summary._repr_html_()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.std_errors("bootstrap"), "Did you mean 'boot'"),
        (lambda fit: fit.std_errors("nid", n_boot=50), "Only the bootstrap takes n_boot"),
        (lambda fit: fit.std_errors("iid", cluster="income"), "assumes independent rows"),
        (lambda fit: fit.std_errors("boot", cluster=["income", "foodexp"]), "takes one cluster column"),
        (lambda fit: fit.std_errors(cluster=["income"] * 3), "one or two columns"),
        (lambda fit: fit.test_terms("incom"), "Did you mean 'income'"),
        (lambda fit: fit.test_terms([]), "at least one term"),
        (lambda fit: fit.std_errors(cluster=[1, 2]), "235 labels"),
        (lambda fit: fit.std_errors(cluster=[None] + [1, 2] * 117), "missing in row 1"),
        (lambda fit: fit.std_errors(cluster=[1] * 235), "several clusters"),
        (lambda fit: fit.conf_int(confidence=95), "pass 0.95"),
        (lambda fit: fit.test_equal_slopes(), "several levels"),
    ],
)
def test_mistakes_get_a_sentence(engel, call, message):
    with pytest.raises(ValueError, match=message):
        call(qt.quantile_regression("foodexp ~ income", engel))


def test_the_default_is_not_too_small_in_a_long_tail():
    rng, z = np.random.default_rng(0), stats.norm.ppf(0.99)
    limit = np.sqrt(0.99 * 0.01 / 1500) * np.exp(z) / stats.norm.pdf(z)
    fits = (qt.quantile_regression("y ~ 1", {"y": rng.lognormal(size=1500)}, 0.99) for _ in range(50))
    assert 0.9 < np.median([fit.std_errors().item() for fit in fits]) / limit < 2


@pytest.mark.parametrize("method", METHODS)
def test_ordinary_data_need_no_note(children, method):
    assert (
        qt.quantile_regression("log(weight) ~ sqrt(age) + sex", children, [0.1, 0.9]).summary(method).notes
        == []
    )
