import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import quantour as qt


@pytest.mark.filterwarnings("ignore:Over 0.1 of the training rows")
@parametrize_with_checks([qt.DepthOutlierDetector()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("dimension", [1, 2, 3])
def test_it_flags_the_shallowest_share_and_far_points(dimension):
    points = np.random.default_rng(0).normal(size=(3000, dimension)).round(2)
    detector = qt.DepthOutlierDetector(contamination=0.1).fit(points)
    flagged = detector.predict(points) == -1
    assert 0.085 < flagged.mean() <= 0.1
    assert (flagged == (detector.decision_function(points) < 0)).all()
    assert detector.predict([[9] * dimension, [0] * dimension]).tolist() == [-1, 1]
    assert (detector.n_directions_ is None) == (dimension < 3)


def test_a_tangent_mass_flags_what_its_envelope_leaves_out():
    points = np.random.default_rng(1).normal(size=(300, 2))
    inliers = qt.DepthOutlierDetector(p=0.07).fit_predict(points) == 1
    assert (inliers == qt.envelope(points, 0.07).contains(points)).all()


def test_it_says_when_no_training_row_can_be_flagged():
    with pytest.warns(UserWarning, match="share the least depth"):
        qt.DepthOutlierDetector().fit(np.random.default_rng(2).normal(size=(40, 5)))
