"""The estimators, by scikit-learn's own checks and on problems with known answers."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics
from sklearn.linear_model import HuberRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from corrflow import blocks
from corrflow.interop import sklearn as estimators

ESTIMATORS = [c for c in vars(estimators).values() if isinstance(c, type) and hasattr(c, "block")]


@pytest.mark.filterwarnings("ignore")  # of records that are too short to learn much from
@pytest.mark.parametrize("cls", ESTIMATORS)
def test_the_checks_of_scikit_learn(cls):
    check_estimator(cls())


def test_a_regression_ignores_outliers_that_capture_huber(rng, tmp_path):
    x = rng.normal(size=(400, 2))
    y = x @ [2, -3] + 1 + 0.1 * rng.normal(size=400)
    x[:80] += 10  # far out in x, where they have leverage
    fitted = estimators.CorrentropyRegressor().fit(x, y)
    np.testing.assert_allclose([*fitted.coef_, fitted.intercept_], [2, -3, 1], atol=0.03)
    assert abs(HuberRegressor().fit(x, y).coef_ - [2, -3]).max() > 0.3
    fitted.save(tmp_path / "line.npz")
    loaded = blocks.CorrentropyRegression(load_from=tmp_path / "line.npz")
    np.testing.assert_array_equal(loaded(x), fitted.predict(x))


def test_a_grid_search_over_a_pipeline_finds_the_rings(rng):
    rings, inner = datasets.make_circles(300, noise=0.05, factor=0.4, random_state=0)
    table = pd.DataFrame(np.c_[rings, rng.normal(size=(300, 2))], columns=[*"abcd"])
    names = np.where(inner, "inner", "outer")
    pipeline = make_pipeline(
        StandardScaler(), estimators.QMIFeatures(), estimators.ParzenClassifier()
    )
    search = GridSearchCV(pipeline, {"qmifeatures__dimensions": [1, 2]}, cv=3).fit(table, names)
    assert search.best_params_ == {"qmifeatures__dimensions": 2}
    assert search.best_score_ > 0.95
    features = pipeline[:-1].set_output(transform="pandas").fit_transform(table, names)
    assert [*features] == ["qmifeatures0", "qmifeatures1"]


def test_clustering_follows_two_moons():
    points, moon = datasets.make_moons(300, noise=0.05, random_state=0)
    assert metrics.adjusted_rand_score(moon, estimators.CSClustering().fit_predict(points)) == 1


def test_parameters_are_checked_when_they_are_used():
    with pytest.raises(TypeError, match="degre"):
        estimators.CorrentropyRegressor(degre=2)
    with pytest.raises(ValueError, match="degree: must be a whole number"):
        estimators.CorrentropyRegressor(degree=-1).fit(np.eye(9), np.ones(9))


def test_ica_gives_its_sources_back_as_features(rng):
    mixtures = rng.laplace(size=(2000, 2)) @ [[1, 0.5], [0.3, 1]] + [7, -3]
    ica = estimators.ICA().fit(mixtures)
    np.testing.assert_allclose(ica.inverse_transform(ica.transform(mixtures)), mixtures)
    np.testing.assert_allclose(ica.components_ @ ica.mixing_, np.eye(2), atol=1e-9)
