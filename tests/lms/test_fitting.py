import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

import quantour as qt
from quantour.charts.lms.curves import model_of
from quantour.charts.lms.likelihood import COLUMNS, RowsByAge, expand
from quantour.charts.splines import KNOTS
from tests.datasets import load, nepal
from tests.growth import simulated_children
from tests.lms.oracles import log_density, simulate, true_curves


@pytest.mark.parametrize("skew", [-1.2, 0.05])
def test_derivatives_match_differences_of_the_written_likelihood(skew):
    rng = np.random.default_rng(0)
    position, y, weights = np.linspace(0, 1, 30), rng.lognormal(0, 0.2, 60), rng.random(60)
    sample = RowsByAge(position, np.arange(0, 61, 2), np.log(y), weights)
    coef = np.array([[0], [-1.5], [skew]]) + 0.01 * rng.normal(size=(3, COLUMNS))
    step = 1e-5 * rng.normal(size=coef.shape)

    def written(coef):
        log_m, log_s, L = BSpline(KNOTS, coef.T, 3)(position.repeat(2)).T
        return weights @ (log_density(y, L, np.exp(log_m), np.exp(log_s)) + np.log(y))

    here = expand(sample, coef)
    assert here.value == pytest.approx(written(coef))
    assert 2 * (here.gradient * step).sum() == pytest.approx(
        written(coef + step) - written(coef - step), rel=1e-6
    )
    change = expand(sample, coef - step).gradient - expand(sample, coef + step).gradient
    np.testing.assert_allclose(2 * np.einsum("abij,bj->ai", here.observed, step), change, atol=1e-9)


def test_recovers_known_curves_and_is_calibrated_on_fresh_data():
    fit = qt.fit_lms(*simulate(20_000))
    ages = np.linspace(0.5, 11.5, 12)
    (L, M, S), truth = fit.lms(ages), true_curves(ages)
    np.testing.assert_allclose(L, truth[0], atol=0.3)
    np.testing.assert_allclose(M, truth[1], rtol=0.01)
    np.testing.assert_allclose(S, truth[2], rtol=0.05)
    age, y = simulate(20_000, seed=1)
    for level, share in fit.shares_below(age.clip(*fit.age_range), y).items():
        assert share == pytest.approx(level, abs=0.01)


def test_matches_gamlss_on_girls_weight():
    # gamlss(y ~ pb(x), sigma.fo = ~pb(x), nu.fo = ~pb(x), family = BCCG) with x = age^0.4
    girls = load("nhanes_2011_2018_children.csv").query("sex == 'female'")
    fit = qt.fit_lms(girls.age_months, girls.weight_kg)
    assert fit.n == 7652
    assert fit.deviance == pytest.approx(-2 * log_density(girls.weight_kg, *fit.lms(girls.age_months)).sum())
    assert fit.deviance + 2 * sum(fit.df.values()) == pytest.approx(47_970.7 + 2 * 33.8, abs=5)


def test_units_order_and_threads_do_not_matter():
    age, y = simulate(60_000)
    z = qt.fit_lms(age, y).zscore(age, y)
    with qt.use_threads(1):
        np.testing.assert_array_equal(qt.fit_lms(age, y).zscore(age, y), z)
    other = qt.fit_lms(365.25 * age[::-1], 1e-9 * y[::-1])
    np.testing.assert_allclose(other.zscore(365.25 * age, 1e-9 * y), z, atol=1e-7)


def test_nepal_weights_converge_unaided_in_kilograms_and_grams():
    age, kg = nepal().age_months, nepal().weight_kg
    fit = qt.fit_lms(age, kg)
    np.testing.assert_allclose(
        qt.fit_lms(age, 1000 * kg).zscore(age, 1000 * kg), fit.zscore(age, kg), atol=1e-8
    )
    for level, share in fit.calibration.items():
        assert share == pytest.approx(np.mean(kg < fit.quantile(age, level)))
        assert share == pytest.approx(level, abs=0.02)
    assert "% below" in fit.summary()


def test_weights_are_relative_and_zero_removes():
    age, y = simulate(1000)
    weights = np.random.default_rng(0).integers(0, 4, 1000)
    kept = weights > 0
    fit = qt.fit_lms(age, np.where(kept, y, 0), sample_weight=weights)
    same = qt.fit_lms(age[kept], y[kept], sample_weight=1e200 * weights[kept])
    np.testing.assert_allclose(model_of(fit).coef, model_of(same).coef, atol=1e-8)


def test_weights_undo_oversampling():
    age, y = simulate(20_000)
    chance = np.where(y > true_curves(age)[1], 1, 0.3)
    drawn = np.random.default_rng(5).random(len(y)) < chance
    fit = qt.fit_lms(age[drawn], y[drawn], sample_weight=1 / chance[drawn])
    assert fit.quantile(6, 0.5) == pytest.approx(true_curves(6)[1], rel=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_a_child_of_an_isolated_age_does_not_collapse_the_spread(seed):
    rng = np.random.default_rng(seed)
    age = np.append(rng.exponential(2, 80), 25)
    fit = qt.fit_lms(age, np.exp(np.sin(age) + 0.3 * rng.normal(size=81)))
    assert fit.lms(age)[2].min() > 0.01


@pytest.mark.parametrize("ages", [[0, 10], [-40, -3, 2], [1e6, 1e6 + 1, 1e6 + 2]])
def test_few_negative_or_distant_ages(ages):
    age = np.repeat(ages, 300)
    median = 10 + np.repeat(np.arange(len(ages)), 300)
    fit = qt.fit_lms(age, median + np.random.default_rng(0).normal(size=len(age)))
    np.testing.assert_allclose(fit.quantile(age, 0.5), median, atol=0.2)


def test_one_entry_error_leaves_the_median_in_place():
    age, y = simulate(3000)
    y[7] *= 1000
    with pytest.warns(UserWarning, match="first in row 8"):
        assert qt.fit_lms(age, y).calibration[0.5] == pytest.approx(0.5, abs=0.03)


def test_a_fit_holds_no_measurements():
    sizes = [len(pickle.dumps(qt.fit_lms(*simulate(n)))) for n in (300, 30_000)]
    assert sizes[0] == sizes[1] < 2000


def test_a_zero_is_named_and_no_model_is_substituted():
    age, y = simulate(500)
    y[41] = 0
    with pytest.raises(ValueError, match=r"positive.*row 42 \(index 41\)"):
        qt.fit_lms(age, y)


@pytest.mark.parametrize(
    ("age", "y", "options", "message"),
    [
        (range(5), range(1, 6), {}, "at least 20 rows"),
        ([3] * 30, range(1, 31), {}, "age to vary"),
        (range(30), [2] * 30, {}, "y to vary"),
        (range(30), range(1, 30), {}, "needs 30 rows"),
        (range(30), [np.nan, *range(1, 30)], {}, "row 1 "),
        (range(30), range(1, 31), {"sample_weight": [1000] + [1] * 29}, "unequal weights"),
        (range(30), range(1, 31), {"age_power": 0}, "age_power"),
        (range(30), range(1, 31), {"age_unit": "month"}, "'months'"),
        ([0] * 50 + [1] * 50, [1] * 50 + [2] * 50, {}, "placeholder"),
    ],
)
def test_bad_input(age, y, options, message):
    with pytest.raises(ValueError, match=message):
        qt.fit_lms(age, y, **options)


@pytest.mark.parametrize("count", [1, 12, 200])
@pytest.mark.parametrize("code", [99, 999, 99.9, -9])
def test_an_age_code_beyond_the_real_ages_is_left_out(code, count):
    rows = simulated_children(2000)
    coded = rows.age_months.astype(float).mask(rows.index < count, code)
    with pytest.warns(UserWarning, match=f"The age {code} looks like a code for 'unknown' in {count} rows"):
        fit = qt.fit_lms(coded, rows.weight_kg)
    clean = qt.fit_lms(rows.age_months[count:], rows.weight_kg[count:])
    assert fit.age_range == (0, 60)
    np.testing.assert_allclose(fit.lms(range(61)), clean.lms(range(61)), atol=1e-8)


@pytest.mark.filterwarnings("error")
def test_a_code_among_real_ages_is_told_from_them():
    girls = load("nhanes_2011_2018_children.csv").query("sex == 'female'").dropna(subset="weight_kg")
    clean = qt.fit_lms(girls.age_months, girls.weight_kg)
    assert clean.n == len(girls)
    with pytest.warns(UserWarning, match="The age 99 looks like a code"):
        fit = qt.fit_lms(girls.age_months.mask(np.arange(len(girls)) % 40 == 0, 99), girls.weight_kg)
    np.testing.assert_allclose(fit.quantile(99, [0.03, 0.97]), clean.quantile(99, [0.03, 0.97]), rtol=0.02)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "ages",
    [
        np.repeat([0, 3, 7, 14, 28, 42, 56, 98], 100),  # a schedule of visits
        np.repeat([0, 7, 14, 28, 56, 98, 180, 365], 100),
        np.repeat(np.arange(100), 8),
        np.r_[np.arange(600, 1100) / 10, np.repeat(np.arange(60, 110), 20)],  # heights, often rounded
    ],
)
def test_a_real_98_or_99_stays(ages):
    y = (10 + np.sqrt(ages)) * np.random.default_rng(0).lognormal(0, 0.1, len(ages))
    assert qt.fit_lms(ages, y).n == len(ages)


@pytest.mark.parametrize("family", ["bccg", "bct", "bcpe"])
@pytest.mark.parametrize("age", ["age_months", "age_years", "exact_years"])
def test_height_centiles_never_fall_and_fit_as_well(age, family):
    girls = load("nhanes_2011_2018_children.csv").query("sex == 'female'").dropna(subset="height_cm")
    girls = girls.eval("age_years = age_months // 12").eval("exact_years = (age_months + 0.37) / 12")
    few, others = girls[::4], girls.drop(girls.index[::4])
    held, free = (qt.fit_lms(few[age], few.height_cm, family=family, increasing=on) for on in (None, False))
    youngest, oldest = held.age_range

    def worst_fall(fit, ages):
        return -np.diff(fit.at_zscore(ages[:, None], np.arange(-3, 3.1, 0.5)), axis=0).min()

    for ages in (np.unique(few[age]), np.linspace(youngest, oldest, 3001)):
        assert worst_fall(free, ages) > 0 >= worst_fall(held, ages)
    others = others[others[age].between(youngest, oldest)]
    gain = held.log_density(others[age], others.height_cm) - free.log_density(others[age], others.height_cm)
    assert gain.mean() > -0.001
    assert held.deviance == pytest.approx(-2 * held.log_density(few[age], few.height_cm).sum())


def test_only_a_growing_height_is_kept_from_falling():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age_years": rng.uniform(20, 80, 2000)})
    rows["height_cm"] = (175 - 0.1 * rows.age_years) * rng.lognormal(0, 0.04, 2000)
    assert np.diff(qt.fit_lms(rows.age_years, rows.height_cm).quantile([25, 75], 0.5)) < -3
    teenagers = rows.eval("age_years = 15 + age_years / 20")
    assert np.diff(qt.fit_lms(teenagers.age_years, teenagers.height_cm).quantile([16.5, 18.5], 0.5)) >= 0
    forced = qt.fit_lms(rows.age_years, rows.height_cm, increasing=True, L=1)
    assert 0 <= np.diff(forced.quantile([25, 75], 0.5)) < 0.5
    assert forced.lms(50)[0] == pytest.approx(1)
