import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

import quantour as qt


@pytest.mark.filterwarnings("ignore:The training rows")
@parametrize_with_checks([qt.QuantileRegressor(), qt.DirectionalRegressor(n_directions=12)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("units", [[1, 1], [1, 1e-9], [1e-3, 1e-3]])
def test_units_do_not_change_the_slope(engel, units):
    scaled = pl.from_pandas(engel * units)
    fit = qt.QuantileRegressor(0.9).fit(scaled[["income"]], scaled["foodexp"])
    assert fit.coef_[0] * units[0] / units[1] == pytest.approx(0.6862995, abs=1e-7)


def test_several_levels_are_ordered_and_scored_by_check_loss(engel):
    levels, X = [0.9, 0.1, 0.5], engel[["income"]].to_numpy()
    fit = qt.QuantileRegressor(levels).fit(X, engel.foodexp)
    same = qt.quantile_regression("foodexp ~ income", engel, levels)
    for ordered in (True, False):
        assert_allclose(
            fit.predict([[100]], ordered=ordered), same.predict({"income": [100]}, ordered=ordered)
        )
    assert fit.score(X, engel.foodexp) == pytest.approx(same.pseudo_r2.mean(), abs=1e-4)


@pytest.mark.filterwarnings("error")
def test_default_encoders_and_splines_work_despite_their_redundant_columns(children):
    columns = make_column_transformer((SplineTransformer(n_knots=3), ["age"]), (OneHotEncoder(), ["sex"]))
    pipeline = make_pipeline(columns, qt.QuantileRegressor(0.9)).fit(children, children.weight)
    same = qt.quantile_regression("weight ~ bs(age, knots=[31.5]) + sex", children, 0.9)
    assert_allclose(pipeline.predict(children), same.predict())
    assert pipeline[-1].redundant_.sum() == 2


def test_a_category_that_training_lacked_is_not_passed_as_ordinary(children):
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), qt.QuantileRegressor())
    pipeline.fit(children[["sex"]].to_numpy(), children.weight)
    with pytest.warns(UserWarning, match=r"1 of these rows \(first: index 1\)"):
        pipeline.predict([["male"], ["other"]])


@pytest.mark.parametrize(
    ("estimator", "target"),
    [(qt.QuantileRegressor(0.9), "height"), (qt.DirectionalRegressor(n_directions=12), ["height", "weight"])],
)
def test_a_grid_search_prefers_the_curve(children, estimator, target):
    search = GridSearchCV(
        make_pipeline(PolynomialFeatures(), estimator), {"polynomialfeatures__degree": [1, 3]}
    )
    assert search.fit(children[["age"]], children[target]).best_params_ == {"polynomialfeatures__degree": 3}


def test_the_directional_estimator_matches_the_formula(children):
    X, Y = children[["age"]], children[["height", "weight"]]
    fit = qt.DirectionalRegressor(0.1, n_directions=24).fit(X, Y)
    same = qt.directional_regression("height + weight ~ age", children, 0.1, n_directions=24)
    assert_allclose(fit.coef_, same.coef[..., 1:])
    assert_allclose(fit.predict_regions(X[:1])[0].vertices, same.at(children[:1]).vertices)
    assert np.array_equal(fit.contains(X, Y), same.contains())
    assert_allclose(fit.predict(X)[:, 1], qt.quantile_regression("weight ~ age", children).predict())
