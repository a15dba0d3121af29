import numpy as np
import pytest
from reference.learning import hidden_classes
from scipy import optimize
from scipy.spatial.distance import cdist

from corrflow.blocks import (
    CSClustering,
    LabelScore,
    ParzenClassifier,
    PatternSource,
    QMIFeatures,
    SVMClassifier,
    TemplateClassifier,
)
from corrflow.blocks.learning.information import cauchy_schwarz_qmi, euclidean_qmi
from corrflow.runtime import CorrflowError


def rand_index(estimate, truth):
    return LabelScore()(estimate, truth)["rand_index"]


def test_label_score_by_hand():
    # 2 pairs are together in both, of 6 and 3, among 15: (2 − 1.2) / (4.5 − 1.2).
    score = LabelScore()([0, 0, 1, 1, 2, 2], [0, 0, 0, 1, 1, 1])
    assert score == pytest.approx({"accuracy": 0.5, "rand_index": 0.8 / 3.3})


@pytest.mark.parametrize(
    ("pattern", "noise", "outliers"), [("moons", 0.07, 0), ("rings", 0.06, 0), ("moons", 0.07, 15)]
)
def test_clusters_reach_95(pattern, noise, outliers):
    indices = []
    for seed in range(10):
        x, truth = PatternSource(pattern=pattern, noise=noise)(seed=seed)
        x = np.r_[x, np.random.default_rng(seed).normal(0, 10, (outliers, 2))]
        indices.append(rand_index(CSClustering()(x * [1e-6, 1e4][seed % 2])[:300], truth))
    assert np.mean(indices) > 0.95


def test_touching_clusters_in_many_dimensions_are_not_splintered():
    truth = np.arange(180) % 3
    for seed in range(3):
        x = np.random.default_rng(seed).standard_t(8, (180, 13)) + 4.5 * np.eye(13)[truth]
        assert rand_index(CSClustering(clusters=3)(x), truth) > 0.85


def test_a_diffuse_cluster_beside_a_tight_one_is_not_splintered(rng):
    truth = np.arange(500) % 5 < 2
    x = rng.standard_t(4, (500, 30)) * np.where(truth, 2, 1)[:, None] + 2.5 * truth[:, None]
    assert rand_index(CSClustering()(x), truth) > 0.8


def test_overlap_is_that_of_the_labels():
    x = np.random.default_rng(0).uniform(size=(150, 2))
    stream = CSClustering(clusters=3, kernel_size=0.08).stream()
    members = np.eye(3)[stream.finish(x)]
    gram = np.exp(-cdist(x, x, "sqeuclidean") / (4 * stream.report["kernel_size"] ** 2))
    cross = members.T @ gram @ members
    cosines = cross / np.sqrt(np.outer(cross.diagonal(), cross.diagonal()))
    assert stream.report["overlap"] == pytest.approx(np.triu(cosines, 1).sum())


def test_long_quantised_and_fragmented_records():
    x, truth = PatternSource(length=20_000)()
    assert rand_index(CSClustering()(np.round(x * 10)), truth) > 0.95
    islands = np.arange(240) % 6
    labels = CSClustering(clusters=3)(100 * islands + np.random.default_rng(0).normal(size=240))
    assert len(set(labels)) == 3
    assert len(set(zip(islands, labels, strict=True))) == 6
    assert CSClustering()(np.arange(30) % 3 // 2).tolist() == [0, 0, 1] * 10


@pytest.mark.parametrize("kind", ["ring", "xor"])
def test_features_reach_93(kind):
    accuracies = []
    for seed in range(5):
        x, labels = hidden_classes(kind, 400, np.random.default_rng(seed))
        features = QMIFeatures()(x, labels=labels[:200], train=x[:200])
        votes = labels[cdist(features[200:], features[:200]).argsort()[:, :5]].sum(axis=1)
        parzen = ParzenClassifier()(features[200:], labels=labels[:200], train=features[:200])
        accuracies.append(np.mean([votes > 2, parzen] == labels[200:], axis=1))
    assert np.mean(accuracies, axis=0).min() > 0.93


@pytest.mark.parametrize("measure", [euclidean_qmi, cauchy_schwarz_qmi])
def test_information_and_its_gradient(measure):
    y, direction = np.random.default_rng(0).normal(size=(2, 37, 2))
    similarity = np.exp(-cdist(y[:, :1] ** 2, y[:, :1] ** 2, "sqeuclidean"))

    def plain(y):
        gram = np.exp(-cdist(y, y, "sqeuclidean") / (4 * 0.7**2))
        joint, marginal = np.mean(gram * similarity), gram.mean() * similarity.mean()
        cross = np.mean(gram.mean(axis=0) * similarity.mean(axis=0))
        if measure is euclidean_qmi:
            return joint + marginal - 2 * cross
        return np.log(joint * marginal / cross**2)

    value, gradient = measure(similarity, 0.7)(y)
    slope = (plain(y + 1e-6 * direction) - plain(y - 1e-6 * direction)) / 2e-6
    assert (value, np.sum(gradient * direction)) == pytest.approx((plain(y), slope), rel=1e-3)


def test_features_of_large_images(rng):
    labels, pattern = np.arange(400) % 2, rng.normal(size=(24, 24))
    images = rng.normal(size=(400, 24, 24)) + 0.5 * labels[:, None, None] * pattern
    feature = QMIFeatures(dimensions=1)(images[200:], labels[:200], images[:200])[:, 0]
    assert abs(np.corrcoef(feature, labels[200:])[0, 1]) > 0.95


def test_svm_solves_its_quadratic_programme(rng):
    signs = np.resize([-1.0, 1.0], 30)
    train, x = rng.normal(size=(30, 2)) + signs[:, None] / 2, rng.normal(size=(50, 2))
    gram, kernels = (np.exp(-cdist(a, train, "sqeuclidean") / 2) for a in (train, x))
    weights = optimize.minimize(
        lambda w: (w @ gram @ w / 2 - w @ signs, gram @ w - signs),
        0 * signs,
        jac=True,
        bounds=np.sort(np.c_[0 * signs, 3 * signs]),
        constraints=optimize.LinearConstraint(np.ones(30), 0, 0),
        options={"ftol": 1e-12, "maxiter": 500},
    ).x
    on_margin = abs(abs(weights) - 1.5) < 1.499
    expected = kernels @ weights + (signs - gram @ weights)[on_margin].mean()
    decisions, margin = SVMClassifier(kernel_size=1, penalty=3)(
        x, signs, train, outputs=["decisions", "margin"]
    )
    assert decisions * margin / 2 == pytest.approx(expected, abs=0.01)


def test_three_vehicles():
    images, labels = PatternSource(pattern="vehicles", noise=0.3, length=1200)()
    decisions = SVMClassifier()(images[600:], labels[:600], images[:600])
    assert np.mean(decisions == labels[600:]) > 0.97


def test_a_constant_channel_is_named_and_ignored():
    x, labels = PatternSource()()
    with pytest.warns(UserWarning, match="channel 2, which is constant"):
        found = ParzenClassifier(kernel_size=0.2)(np.c_[x, x[:, 0]], labels, np.c_[x, np.ones(300)])
    assert np.array_equal(found, ParzenClassifier(kernel_size=0.2)(x, labels))


def test_margin_is_the_log_likelihood_ratio():
    train, x = np.array([-3.0, -1, 0, 1, 3]), np.array([-2, 0.5, 60])
    kernels = -0.5 * (x[:, None] - train) ** 2
    ratio = np.logaddexp.reduce(kernels[:, 2:], 1) - np.logaddexp.reduce(kernels[:, :2], 1)
    decisions, margin = ParzenClassifier(kernel_size=1)(
        x, [4, 4, 9, 9, 9], train, outputs=["decisions", "margin"]
    )
    assert decisions.tolist() == [4, 9, 9]
    assert margin == pytest.approx(abs(ratio))


@pytest.mark.parametrize(
    "block", [QMIFeatures(), ParzenClassifier(), SVMClassifier(), TemplateClassifier()]
)
def test_refusals_name_the_cause(block):
    x, labels = PatternSource()()
    for inputs, cause in [
        ((x, np.zeros(300)), "single class"),
        ((x, labels + 0.5), "whole numbers"),
        ((x[:1], labels[:1]), "too few samples"),
        ((x, labels[:299]), "300 samples at 'x', but 299"),
        ((np.ones_like(x), labels), "constant"),
        ((np.ones((9, 4, 4)), labels, np.ones((300, 5, 5))), "unequal size"),
        ((x,), "needs 'labels'"),
    ]:
        with pytest.raises(CorrflowError, match=cause):
            block(*inputs)


def test_clustering_refusals():
    for x, cause in [(np.arange(5.0), "too few samples"), (np.ones((50, 2)), "constant")]:
        with pytest.raises(CorrflowError, match=cause):
            CSClustering()(x)
