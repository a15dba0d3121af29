"""The speed of separation, clustering and feature extraction, and accuracy beside scikit-learn."""

import sys
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import heading, race, row
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import FastICA
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from corrflow import blocks

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference.learning import hidden_classes, jacobi_ica, sir_db


def fast_ica(x):
    return FastICA(whiten_solver="eigh", random_state=0).fit_transform(x)


def spectral(x, clusters=2):
    return SpectralClustering(clusters, affinity="nearest_neighbors", random_state=0).fit_predict(x)


def speed():
    heading("Learning")
    x, _ = blocks.MixedSources(channels=10)()
    ours, fast, plain = race(*(partial(f, x) for f in (blocks.ICA(), fast_ica, jacobi_ica)))
    row("ICA, 10 × 2,000", ours, "FastICA", fast)
    row("ICA, 10 × 2,000", ours, "The same criterion by Jacobi sweeps in NumPy", plain)


def memory():
    print("\n| 20,000 samples | Peak of allocations |\n|---|--:|")
    x, labels = hidden_classes("ring", 20_000, np.random.default_rng(0))
    points, _ = blocks.PatternSource(length=20_000)()
    for block, inputs in (blocks.CSClustering(), [points]), (blocks.QMIFeatures(), [x, labels]):
        tracemalloc.start()
        block(*inputs)
        print(f"| {type(block).__name__} | {tracemalloc.get_traced_memory()[1] >> 20} MiB |")
        tracemalloc.stop()


def recognition(seed):
    images, labels = blocks.PatternSource(pattern="vehicles", noise=0.3, length=2100)(seed=seed)
    images, taught = images.reshape(2100, -1), labels[:600]
    features = blocks.QMIFeatures()(images, taught, images[:600])
    decisions = [
        blocks.ParzenClassifier()(features[600:], taught, features[:600]),
        blocks.SVMClassifier()(images[600:], taught, images[:600]),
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
        "wine": (scale(load_wine().data), load_wine().target),
        "breast cancer": (scale(load_breast_cancer().data), load_breast_cancer().target),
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
    ours, svm, peer, templates = np.mean([recognition(seed) for seed in range(4)], axis=0)
    print(f"| Three vehicles, features and Parzen | {ours:.3f} | Templates {templates:.3f} |")
    print(f"| Three vehicles, SVM | {svm:.3f} | SVC {peer:.3f} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers' notes on convergence
    speed()
    memory()
    accuracy()
