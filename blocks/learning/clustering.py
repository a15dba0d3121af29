"""Clustering by the Cauchy-Schwarz divergence."""

import math
from typing import Annotated, Any

import numpy as np

from corrflow.runtime import (
    AnyShape,
    Auto,
    BlockError,
    In,
    Inlet,
    Integer,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)

from .training import Trained, Values, flat, lesson, some_of, width

_NEIGHBOUR = 7
_ISOLATED = 3
"""A sample is an outlier if its neighbour is this many times further than is typical."""
_SWEEPS = 30


def _points(length: int) -> dict[str, Values]:
    return {"x": np.random.default_rng(0).normal(size=(length // 50, 2))}


class CSClustering(Trained, examples=[{"clusters": 3}], example_inputs=_points):
    """Group samples so that the groups' Parzen densities overlap least, whatever their shape.

        J = Σ over pairs of clusters of ∫ pᵢ·pⱼ / √(∫ pᵢ² · ∫ pⱼ²)

    Jenssen, Erdogmus, Hild, Príncipe and Eltoft (2005). Outliers are set aside, and samples move
    one at a time while J falls, from two spectral starts and from k-means. Every sample then takes
    the label of the nearest one that was clustered. Label 0 is the largest cluster.

    Distances are Euclidean, so channels need comparable units. Where clusters overlap with no
    valley between them, k-means does better.

    >>> CSClustering(clusters=2)(np.r_[np.arange(12.0), 100 + np.arange(9.0)])[[0, 11, 12, 20]]
    array([0, 0, 1, 1])
    """

    clusters: Annotated[int, Param("How many to find", ge=2, le=64)] = 2
    kernel_size: Annotated[
        float | Auto, Param("The Parzen window; `auto` follows the 7th neighbour", gt=0)
    ] = "auto"
    max_samples: Annotated[
        int, Param("Of a longer record, so many are drawn to learn from", ge=128, le=4096)
    ] = 1000

    members: Values = state(learned=True)
    member_labels: Values = state(learned=True)
    size: float = state(0.0, learned=True)
    overlap: float = state(0.0, learned=True)
    tree: Any = state()

    def setup(self, x: Inlet, train: Inlet | None, labels: Outlet) -> None:
        width(x)
        self.arrange(x, train)
        self.expect(x)
        labels.shape, labels.axes, labels.unit = (), (), ""

    def begin(self, x: Values, train: Values | None) -> None:
        from scipy.spatial import KDTree

        if self.load_from:
            shape = "members", math.prod(x.shape[1:])
            self.require_model(members=shape, member_labels=shape[:1])
        else:
            record = lesson(x, train, max(_NEIGHBOUR + 1, 2 * self.clusters))
            self.learn(flat(record[some_of(len(record), self.max_samples)]), self.context.random())
        self.tree = KDTree(self.members)

    def learn(self, samples: Values, random: np.random.Generator) -> None:
        from scipy.spatial.distance import cdist

        # Repeated values, as from a coarse converter, would give a neighbour at no distance.
        distinct, which = np.unique(samples, axis=0, return_inverse=True)
        if len(distinct) < self.clusters:
            raise BlockError(
                f"cannot make {self.clusters} clusters of an input that is constant, or nearly: "
                f"it has {len(distinct)} distinct values."
            )
        squares, which = cdist(distinct, distinct, "sqeuclidean"), which.reshape(-1)
        rank = max(min(_NEIGHBOUR, len(distinct) // (2 * self.clusters)), 1)
        reach = np.sqrt(np.partition(squares, rank)[:, rank])
        typical = float(np.median(reach))
        limit = max(_ISOLATED * typical, np.sort(reach)[self.clusters - 1])
        inliers = which[reach[which] <= limit]
        self.members = distinct[inliers]
        given = self.kernel_size
        self.size = _local_size(squares, typical) if given == "auto" else given
        gram = _kernels(squares[inliers][:, inliers], self.size)
        # The narrower kernel keeps a long, thin cluster from being cut across.
        starts = [_spectral(matrix, self.clusters) for matrix in (gram, gram * gram)]
        starts.append(_k_means(self.members, self.clusters, random))
        costs = [self.improve(gram, labels) for labels in starts]
        # J alone prefers a splinter to a real cluster, unless the valleys are deep.
        smallest = [np.unique(labels, return_counts=True)[1].min() for labels in starts]
        winner = int(np.argmin(np.divide(costs, smallest)))
        self.overlap, best = costs[winner], starts[winner]
        by_size = np.argsort(-np.bincount(best, minlength=self.clusters), kind="stable")
        self.member_labels = np.argsort(by_size)[best]
        self.context.progress(1)

    def improve(self, gram: Values, labels: Values) -> float:
        """Move samples, in place, and give the final J."""
        counts = np.bincount(labels, minlength=self.clusters)
        if not counts.all():
            return math.inf
        membership = np.eye(self.clusters)[labels]
        fields = membership.T @ gram
        potentials = fields @ membership
        # J also falls as a cluster shrinks to one remote sample, so each keeps half of its own.
        spare = counts // 2
        for sweep in range(_SWEEPS):
            self.context.progress(sweep / _SWEEPS)
            if not _move_samples(gram, labels, spare, fields, potentials):
                break
        return _overlap(potentials)

    def work(
        self, x: In[AnyShape[Real]], train: In[AnyShape[Real]] | None, labels: Out[Integer]
    ) -> None:
        labels[:] = self.member_labels[self.tree.query(flat(x))[1]]

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size, "overlap": self.overlap} if self.size else {}


def _kernels(squares: Values, size: float) -> Values:
    return np.asarray(np.exp(np.maximum(squares / (-4 * size**2), -30)))  # never subnormal


def _local_size(squares: Values, reach: float) -> float:
    """From the neighbour's distance. In many dimensions that takes in everything, so narrow it."""
    size, some = reach / math.sqrt(2), squares[:: len(squares) // 100 + 1]
    while np.median(_kernels(some, size).sum(axis=1)) > 2 * _NEIGHBOUR:
        size *= 0.95
    return size


def _spectral(gram: Values, clusters: int) -> Values:
    """Label by the leading eigenvectors, turned towards the samples that pivoted QR picks."""
    from scipy.linalg import eigh, qr

    scale = gram.sum(axis=1) ** -0.5
    leading = [len(gram) - clusters, len(gram) - 1]
    vectors = eigh(gram * scale * scale[:, None], subset_by_index=leading, check_finite=False)[1]
    vectors *= scale[:, None]
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][:clusters]
    return np.asarray((vectors @ np.linalg.pinv(vectors[pivots])).argmax(axis=1))


def _k_means(samples: Values, clusters: int, random: np.random.Generator) -> Values:
    from scipy.cluster.vq import kmeans, vq

    scaled = (samples - samples.mean(axis=0)) / np.ptp(samples, axis=0).max()
    return np.asarray(vq(scaled, kmeans(scaled, clusters, iter=4, seed=random)[0])[0], np.int64)


@kernel(inline=False)
def _overlap(potentials: Values) -> float:
    cost = 0.0
    for a in range(len(potentials)):
        for b in range(a):
            cost += potentials[a, b] / math.sqrt(potentials[a, a] * potentials[b, b])
    return cost


@kernel(inline=False)
def _transfer(potentials: Values, fields: Values, n: int, old: int, new: int, sign: float) -> None:
    """The potentials between clusters once sample n has moved; with `sign` −1, undo that."""
    for other in range(len(potentials)):
        share = sign * fields[other, n]
        potentials[new, other] += share
        potentials[other, new] += share
        potentials[old, other] -= share
        potentials[other, old] -= share
    potentials[new, new] += sign
    potentials[old, old] += sign
    potentials[old, new] -= sign
    potentials[new, old] -= sign


@kernel(inline=False)
def _move_samples(
    gram: Values, labels: Values, spare: Values, fields: Values, potentials: Values
) -> bool:
    """One sweep. `fields[c, n]` sums the kernel between sample n and cluster c."""
    moved, cost = False, _overlap(potentials)
    for n in range(len(labels)):
        for new in range(len(spare)):
            old = labels[n]
            if new == old or spare[old] == 0 or fields[new, n] < 1e-6:
                continue
            _transfer(potentials, fields, n, old, new, 1.0)
            trial = _overlap(potentials)
            if trial >= cost - 1e-12:
                _transfer(potentials, fields, n, old, new, -1.0)
                continue
            for other in range(len(labels)):
                fields[new, other] += gram[n, other]
                fields[old, other] -= gram[n, other]
            spare[old] -= 1
            spare[new] += 1
            labels[n], cost, moved = new, trial, True
    return moved
