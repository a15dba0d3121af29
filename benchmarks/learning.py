"""Separation, clustering, feature extraction and networks, beside scikit-learn."""

import sys
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import heading, race, row
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import FastICA
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVC

from corrflow import blocks

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference.learning import hidden_classes, jacobi_ica, nonlinear_plant, sir_db


def fast_ica(x):
    return FastICA(random_state=0).fit_transform(x)


def spectral(x, clusters=2):
    return SpectralClustering(clusters, affinity="nearest_neighbors", random_state=0).fit_predict(x)


def compare(job, ours, peer, theirs, goal=2, repeats=2):
    times = race(ours, theirs, repeats=repeats)
    row(job, times[0], peer, times[1], goal)


def speed():
    heading("Learning")
    for channels, length in (10, 2000), (4, 200_000):
        x, _ = blocks.MixedSources(channels=channels, length=length)()
        job, ours = f"ICA, {channels} × {length:,}", partial(blocks.ICA(), x)
        job += " (it learns from 50,000)" * (length > 50_000)
        compare(job, ours, "FastICA", partial(fast_ica, x))
        if length == 2000:
            compare(job, ours, "The same method in NumPy", partial(jacobi_ica, x), goal=3)
    for length in 300, 20_000:
        x, _ = blocks.PatternSource(length=length)()
        ours, theirs = partial(blocks.CSClustering(), x), partial(spectral, x)
        compare(f"Clustering, {length:,} points", ours, "SpectralClustering", theirs, repeats=1)
    x, labels = hidden_classes("ring", 1000, np.random.default_rng(0))
    peer = NeighborhoodComponentsAnalysis(2, random_state=0)
    ours, theirs = partial(blocks.QMIFeatures(), x, labels), partial(peer.fit, x / x.std(0), labels)
    compare("Two features, 1,000 × 10", ours, "NeighborhoodComponentsAnalysis", theirs, repeats=1)
    x, _, desired = nonlinear_plant(2000, 0, np.random.default_rng(0))
    taps = blocks.DelayEmbedding(order=4)(x)
    peer = MLPRegressor(
        hidden_layer_sizes=6, activation="tanh", solver="lbfgs", max_iter=320, tol=0, random_state=0
    )
    for network in blocks.MSENetwork, blocks.MEENetwork:
        ours, theirs = partial(network(length=4), x, desired), partial(peer.fit, taps, desired)
        compare(f"{network.__name__}, 2,000 samples", ours, "MLPRegressor (MSE)", theirs)


def memory():
    print("\n| 20,000 samples | Peak of allocations | Goal |\n|---|--:|--:|")
    x, labels = hidden_classes("ring", 20_000, np.random.default_rng(0))
    points, _ = blocks.PatternSource(length=20_000)()
    for block, inputs in (blocks.CSClustering(), [points]), (blocks.QMIFeatures(), [x, labels]):
        tracemalloc.start()
        block(*inputs)
        print(f"| {type(block).__name__} | {tracemalloc.get_traced_memory()[1] >> 20} MiB | 1 GB |")
        tracemalloc.stop()


def recognition(seed):
    images, labels = blocks.PatternSource(pattern="vehicles", noise=0.3, length=2100)(seed=seed)
    images, taught = images.reshape(2100, -1), labels[:600]
    features = blocks.QMIFeatures()(images, taught, images[:600])
    decisions = [
        blocks.ParzenClassifier()(features[600:], taught, features[:600]),
        SVC().fit(images[:600], taught).predict(images[600:]),
        blocks.TemplateClassifier()(images[600:], taught, images[:600]),
    ]
    return np.mean(decisions == labels[600:], axis=1)


def accuracy():
    print("\n| Task | corrflow | Peers |\n|---|--:|---|")
    for density in "laplace", "uniform", "mixed":
        problems = [blocks.MixedSources(channels=10, density=density)(seed=n) for n in range(8)]
        ours, peer = (
            np.mean([sir_db(method(x), truth) for x, truth in problems])
            for method in (blocks.ICA(), fast_ica)
        )
        print(f"| ICA 10 × 2,000, {density}, SIR in dB | {ours:.1f} | FastICA {peer:.1f} |")
    for name, (x, truth) in {
        "moons": blocks.PatternSource()(),
        "iris": load_iris(return_X_y=True),
        "digits": load_digits(return_X_y=True),
    }.items():
        count = len(set(truth))
        ours, means, graph = (
            adjusted_rand_score(truth, labels)
            for labels in (
                blocks.CSClustering(clusters=count)(x),
                KMeans(count, n_init=4, random_state=0).fit_predict(x),
                spectral(x, count),
            )
        )
        peers = f"k-means {means:.2f}, spectral {graph:.2f}"
        print(f"| Clustering {name}, adjusted Rand index | {ours:.2f} | {peers} |")
    ours, svm, templates = np.mean([recognition(seed) for seed in range(4)], axis=0)
    print(f"| Three vehicles, accuracy | {ours:.3f} | SVM {svm:.3f}, templates {templates:.3f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' notes on convergence
    speed()
    memory()
    accuracy()
