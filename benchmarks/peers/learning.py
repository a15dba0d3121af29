"""Separation, clusters, classifiers and networks, beside scikit-learn where it has the job."""

import sys
from pathlib import Path

import numpy as np
import sleepecg
from numpy.lib.stride_tricks import sliding_window_view
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import SpectralClustering
from sklearn.decomposition import FastICA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid, NeighborhoodComponentsAnalysis
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVC

from corrflow import blocks

from . import RATE, Same, job

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference.learning import online_network, qmi_layer

TAUGHT = 1000


def mixtures(signal, block):
    count = block.components
    return {"x": signal(count) @ signal.random.normal(size=(count, count)).astype(signal.dtype)}


def classes(signal, block):
    """Three in eight dimensions, or two for Parzen densities. The first samples teach."""
    channels = 2 if isinstance(block, blocks.ParzenClassifier) else 8
    labels = signal.random.integers(3, size=signal.length)
    x = signal(channels)
    x += 3 * np.median(abs(x)) * signal.random.normal(size=(3, channels))[labels]
    return {"x": x, "labels": labels[:TAUGHT], "train": x[:TAUGHT]}


def plant(signal, block):
    x = signal()
    unit = np.median(abs(x)) or 1
    return {"x": x, "desired": np.tanh((x + np.roll(x, 1) / 2) / unit) + signal() / (20 * unit)}


@job(blocks.ICA, small={"components": 4}, large={"components": 32}, inputs=mixtures, shortest=1009)
def _(block, x):
    def fast_ica():
        peer = FastICA(whiten_solver="eigh", random_state=0)
        return peer.fit(x[:: len(x) // block.max_samples + 1]).transform(x)

    return {"scikit-learn FastICA": fast_ica}


@job(
    blocks.OnlineICA,
    small={"components": 3},
    large={"components": 16},
    inputs=mixtures,
    shortest=2048,
)
def _(block, x):
    def fixed_point():
        sources, rotation = np.empty_like(x), np.eye(x.shape[1], dtype=x.dtype)
        for first in range(0, len(x), block.hop):
            stop = min(first + block.hop, len(x))
            recent = x[max(stop - block.memory, 0) : stop].T.copy()
            centre = recent.mean(axis=1)
            recent -= centre[:, None]
            variances, axes = np.linalg.eigh(recent @ recent.T / recent.shape[1])
            whitener = axes / np.sqrt(variances) @ axes.T
            white = whitener @ recent
            scores = np.tanh(rotation @ white)
            slopes = recent.shape[1] - np.einsum("cn,cn->c", scores, scores)
            left, _, right = np.linalg.svd(scores @ white.T - slopes[:, None] * rotation)
            rotation = left @ right
            sources[first:stop] = (x[first:stop] - centre) @ (rotation @ whitener).T
        return sources

    return {"NumPy, a FastICA step at each hop": fixed_point}


@job(
    blocks.CSClustering,
    large={"clusters": 12},
    inputs=lambda signal, block: {"x": classes(signal, block)["x"]},
)
def _(block, x):
    def spectral():
        few = x[:: -(-len(x) // block.max_samples)]
        peer = SpectralClustering(block.clusters, affinity="nearest_neighbors", random_state=0)
        labels = peer.fit_predict(few)
        return labels if len(few) == len(x) else KNeighborsClassifier(1).fit(few, labels).predict(x)

    return {"scikit-learn SpectralClustering": spectral}


@job(blocks.QMIFeatures, small={}, large={"dimensions": 6}, inputs=classes)
def _(block, x, labels, train):
    peer = NeighborhoodComponentsAnalysis(block.dimensions, random_state=0)
    return {"scikit-learn NCA": lambda: peer.fit(train, labels).transform(x)}


@job(blocks.TemplateClassifier, inputs=classes)
def _(block, x, labels, train):
    def numpy():
        means = np.array([train[labels == label].mean(axis=0) for label in np.unique(labels)])
        return (x @ (2 * means.T) - np.square(means).sum(axis=1)).argmax(axis=1)

    return {
        "NumPy": Same(numpy),
        "scikit-learn NearestCentroid": Same(
            lambda: NearestCentroid().fit(train, labels).predict(x)
        ),
    }


@job(blocks.ParzenClassifier, small={"kernel_size": 1}, inputs=classes)
def _(block, x, labels, train):
    def scipy():
        members, decisions = np.eye(3)[labels], []
        for part in np.array_split(x, len(x) // 64 + 1):
            squares = cdist(part, train, "sqeuclidean")
            squares -= squares.min(axis=1, keepdims=True)
            decisions.append((np.exp(np.maximum(-0.5 * squares, -700)) @ members).argmax(axis=1))
        return np.concatenate(decisions)

    return {"SciPy cdist": Same(scipy)}


@job(blocks.SVMClassifier, small={"kernel_size": 4}, large={"penalty": 100}, inputs=classes)
def _(block, x, labels, train):
    peer = SVC(C=block.penalty, gamma=0.5 / block.kernel_size**2)
    # It sets the classes against each other in pairs, so a few decisions differ.
    return {"scikit-learn SVC": Same(lambda: peer.fit(train, labels).predict(x), 0.25)}


@job(
    blocks.MSENetwork,
    blocks.MCCNetwork,
    blocks.MEENetwork,
    small={"length": 4},
    large={"length": 16, "hidden": (32, 16), "stages": 2},
    inputs=plant,
)
def _(block, x, desired):
    def scikit_learn():
        windows, steps = sliding_window_view(x, block.length).copy(), 40 * block.stages
        peer = MLPRegressor(
            hidden_layer_sizes=block.hidden,
            activation="tanh",
            solver="lbfgs",
            max_iter=steps,
            tol=0,
            random_state=0,
        )
        return peer.fit(windows, desired[block.length - 1 :]).predict(windows)

    return {"scikit-learn MLPRegressor": scikit_learn}


@job(blocks.QMINetwork, small={"length": 4, "starts": 1}, inputs=plant)
def _(block, x, desired):
    def numpy():
        signals, targets = sliding_window_view(x, block.length), desired[block.length - 1 :]
        few, random = (
            slice(None, None, -(-len(targets) // block.max_samples)),
            np.random.default_rng(0),
        )
        for units in block.hidden, 0:
            layer = qmi_layer(signals[few], targets[few], units, random)
            signals = signals @ layer[:-1] + layer[-1]
            signals = np.tanh(signals) if units else signals[:, 0]
        return np.polyval(np.polyfit(signals[few], targets[few], 1), signals)

    return {"NumPy": numpy}


@job(
    blocks.OnlineMSENetwork,
    blocks.OnlineMCCNetwork,
    blocks.OnlineMEENetwork,
    small={"length": 4},
    large={"length": 32, "hidden": 64},
    inputs=plant,
    shortest=1009,
)
def _(block, x, desired):
    weights = np.random.default_rng(0).normal(0, 0.3, (block.length + 2) * block.hidden + 1)
    rule = None if block.criterion == 0 else 1.0, block.criterion == 2
    return {"NumPy": lambda: online_network(x, desired, weights, block.length, 0.2, *rule)}


@job(
    blocks.LabelScore,
    inputs=lambda signal, block: dict(
        zip(("estimate", "truth"), signal.random.integers(5, size=(2, signal.length)), strict=True)
    ),
)
def _(block, estimate, truth):
    return {
        "scikit-learn": lambda: (np.mean(estimate == truth), adjusted_rand_score(truth, estimate))
    }


@job(blocks.SeparationScore)
def _(block, estimate, truth):
    def numpy():
        white = (truth - truth.mean(axis=0)) / truth.std(axis=0)
        powers = np.linalg.solve(white.T @ white, white.T @ estimate) ** 2
        shares = powers / powers.sum(axis=0)
        return shares[linear_sum_assignment(shares, maximize=True)]

    return {"NumPy": numpy}


@job(blocks.MixedSources, small={"density": "laplace"}, large={"channels": 32})
def _(block):
    def numpy():
        random = np.random.default_rng(0)
        sources = random.laplace(0, 0.5**0.5, (block.length, block.channels))
        return sources @ random.normal(size=(block.channels, block.channels))

    return {"NumPy": numpy}


@job(blocks.PatternSource, small={})
def _(block):
    def numpy():
        random = np.random.default_rng(0)
        labels, angles = (
            random.integers(2, size=block.length),
            random.uniform(0, np.pi, block.length),
        )
        signs = 1 - 2 * labels
        points = np.c_[np.cos(angles) * signs + labels, np.sin(angles) * signs + labels / 2]
        return random.normal(points, block.noise)

    return {"NumPy": numpy}


def _two_hearts(signal, block):
    hearts = [
        blocks.ECGSource(heart_rate=rate, jitter=0.02, length=signal.length)().y
        for rate in (75, 140)
    ]
    return {"x": (np.column_stack(hearts) + 0.03 * signal(2)).astype(signal.dtype)}


@job(
    blocks.RhythmicSource,
    small={
        name: seconds * 360 / RATE
        for name, seconds in [
            ("pulse_duration", 0.05),
            ("min_interval", 0.28),
            ("max_interval", 0.6),
        ]
    },
    inputs=_two_hearts,
    shortest=3600,
)
def _(block, x):
    return {"SleepECG on each channel": lambda: [sleepecg.detect_heartbeats(y, 360) for y in x.T]}
