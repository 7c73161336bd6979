import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import quantour as qt

pytestmark = pytest.mark.filterwarnings("error")
FORMULA = "log(height) + log(weight) ~ bs(age, df=4) + sex"


def test_the_formula_is_fit_envelopes(children):
    fit = qt.directional_regression(
        "height + log(weight) ~ age", pl.from_pandas(children), [0.2, 0.05], n_directions=24
    )
    X, Y = (
        np.column_stack([np.ones(600), children.age]),
        np.column_stack([children.height, np.log(children.weight)]),
    )
    plain = qt.fit_envelopes(X, Y, [0.2, 0.05], n_directions=24)
    assert fit.responses == ["height", "log(weight)"]
    assert_allclose(fit.coef, plain.coef)
    assert_allclose(fit.at({"age": 30}, 0.05).vertices, plain.at([1, 30], 0.05).vertices)


@pytest.mark.parametrize("p", [0.05, 0.06, 0.2])
def test_contains_agrees_with_each_rows_region(children, p):
    fit = qt.directional_regression(FORMULA, children[:400], [0.06, 0.05, 0.2], n_directions=24)
    rows = children[340:460]
    expected = [fit.at(row, p).contains(np.log([row.height, row.weight]))[0] for _, row in rows.iterrows()]
    assert fit.contains(rows, p).tolist() == expected
    assert 0 < sum(expected) < len(rows)


def test_rows_that_cannot_be_placed_get_no_verdict(children):
    fit = qt.directional_regression(FORMULA, children, 0.1, n_directions=12)
    rows = children[:3].assign(age=[61, 30, 30], weight=[10, None, 10])
    with pytest.warns(UserWarning, match="2 of 3 rows"):
        assert list(fit.contains(rows).mask) == [True, True, False]
    with pytest.raises(ValueError, match="never saw"):
        fit.at({"age": 30, "sex": "boy"})
    with pytest.raises(ValueError, match="one of the fitted"):
        fit.at({"age": 30, "sex": "male"}, 0.2)
    with pytest.raises(ValueError, match="several responses"):
        qt.directional_regression("height ~ age", children, 0.1)


def test_without_predictors_it_surrounds_the_depth_region(children):
    region = qt.directional_regression("height + weight ~ 1", children, 0.101).at({})
    exact = qt.envelope(children[["height", "weight"]], 0.101)
    assert region.contains(exact.vertices).all()
    assert region.volume == pytest.approx(exact.volume, rel=0.01)
