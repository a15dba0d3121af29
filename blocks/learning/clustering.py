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

from ..common.training import Trained, Values, flat, over_tiles, training_record, width
from ..maths.blas import one_blas_thread
from ..maths.kernel_sums import Progress
from ..maths.subsampling import some_of

_NEIGHBOUR = 7
_REACHED = 32
"""The nearest samples, which alone an automatic window covers."""
_ISOLATED = 3
"""A sample is an outlier if its neighbour is this many times further than is typical."""
_SWEEPS, _INVERSIONS = 30, 4


def _points(length: int) -> dict[str, Values]:
    return {"x": np.random.default_rng(0).normal(size=(length // 50, 2))}


class CSClustering(Trained, examples=[{"clusters": 3}], example_inputs=_points):
    """Group samples so that the groups' Parzen densities overlap least, whatever their shape.

        J = Σ over pairs of clusters of ∫ pᵢ·pⱼ / √(∫ pᵢ² · ∫ pⱼ²)

    Jenssen, Erdogmus, Hild, Príncipe and Eltoft (2005). Outliers are set aside, and samples move
    one at a time while J falls, from two spectral starts and from k-means. Every sample then takes
    the label of the nearest one that was clustered. Label 0 is the largest cluster.

    An automatic window follows the distance to the 7th neighbour, half the sample's own and half
    the typical one, which is reported. It ends at the 32nd, as in many dimensions it would take in
    everything. Distances are Euclidean, so channels need comparable units.

    >>> CSClustering(clusters=2)(np.r_[np.arange(12.0), 100 + np.arange(9.0)])[[0, 11, 12, 20]]
    array([0, 0, 1, 1])
    """

    clusters: Annotated[int, Param("Number of clusters to find", ge=2, le=64)] = 2
    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the Parzen window, in the unit of x; `auto` gives each sample its own", gt=0
        ),
    ] = "auto"
    max_samples: Annotated[
        int,
        Param(
            "Most samples to learn from; they are drawn from all over a longer record",
            ge=128,
            le=3000,
        ),
    ] = 1000

    members: Values = state(learned=True)
    member_labels: Values = state(learned=True)
    unit: float = state(1.0, learned=True)
    """Of the members, so that their squares neither overflow nor vanish."""
    size: float = state(0.0, learned=True)
    overlap: float = state(0.0, learned=True)
    tree: Any = state()

    def setup(self, x: Inlet, train: Inlet | None, labels: Outlet) -> None:
        width(x)
        self.arrange(x, train)
        self.expect(x, "clusters")
        labels.shape, labels.axes, labels.unit = (), (), ""

    def begin(self, x: Values, train: Values | None) -> None:
        from scipy.spatial import KDTree

        if self.load_from:
            shape = "members", math.prod(x.shape[1:])
            self.require_model(members=shape, member_labels=shape[:1])
        else:
            record = training_record(x, train, max(_NEIGHBOUR + 1, 2 * self.clusters))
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
        self.unit = 2.0 ** math.frexp(np.median(abs(distinct - distinct[0]).max(axis=1)))[1]
        distinct, which = (distinct / self.unit).clip(-1e100, 1e100), which.reshape(-1)
        squares = cdist(distinct, distinct, "sqeuclidean")
        self.context.progress(0.1)
        room = max(len(distinct) // (2 * self.clusters), 1)
        nearest = np.sort(np.partition(squares, min(_REACHED, room))[:, : min(_REACHED, room) + 1])
        reach = np.maximum(nearest[:, min(_NEIGHBOUR, room)], 1e-100)
        limit = max(_ISOLATED**2 * np.median(reach), np.sort(reach)[self.clusters - 1])
        inliers = which[reach[which] <= limit]
        self.members, squares = distinct[inliers], squares[inliers].take(inliers, axis=1)
        if self.kernel_size == "auto":
            self.size = self.unit * math.sqrt(np.median(reach) / 2)
            gram = _kernels(
                squares, 2 * np.sqrt(reach[inliers, None] * np.median(reach)), nearest[inliers, -1:]
            )
        else:
            self.size, spread = self.kernel_size, (2 * self.kernel_size / self.unit) ** 2
            gram = _kernels(squares, np.full((len(inliers), 1), max(spread, 1e-100)), 30 * spread)
        # The narrower kernel keeps a long, thin cluster from being cut across.
        narrow = np.square(np.square(gram))
        starts = [
            _spectral(matrix, self.clusters, random, self.context.progress)
            for matrix in (gram, narrow)
        ]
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
        def nearest(first: int, stop: int) -> None:
            points = (flat(x[first:stop]) / self.unit).clip(-1e100, 1e100)
            labels[first:stop] = self.member_labels[self.tree.query(points)[1]]

        cost = min(100 * self.members.shape[1] ** 2, self.members.size)
        over_tiles(nearest, len(x), 10**7 // cost + 1, cost, self.context.progress)

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size, "overlap": self.overlap} if self.size else {}


def _kernels(squares: Values, spreads: Values, limits: Any) -> Values:
    """The mean of what each sample of a pair makes of it: exp(−square / spread), within a limit."""
    rows, columns = np.divmod(np.flatnonzero(squares <= limits), len(squares))
    halves = np.exp(-np.minimum(squares[rows, columns] / spreads[rows, 0], 30)) / 2
    gram = np.zeros(squares.shape)
    gram[rows, columns] = halves
    gram[columns, rows] += halves
    return gram


@one_blas_thread()
def _spectral(
    gram: Values, clusters: int, random: np.random.Generator, progress: Progress
) -> Values:
    """Label by the Laplacian's first eigenvectors, turned towards samples that pivoted QR picks.

    Inverse iteration on a block finds them sooner than `eigh`, also where eigenvalues repeat.
    """
    from scipy.linalg import cho_factor, cho_solve, qr

    degrees = gram.sum(axis=1)
    laplacian, roots = -gram, np.sqrt(degrees)[:, None]
    laplacian.flat[:: len(gram) + 1] += degrees * (1 + 1e-6)
    progress(0.2)
    factor = cho_factor(laplacian.T, lower=True, overwrite_a=True, check_finite=False)
    basis = random.normal(size=(len(gram), min(2 * clusters + 4, len(gram))))
    for _ in range(_INVERSIONS):
        progress(0.3)
        before = np.linalg.qr(basis)[0]
        basis = roots * cho_solve(factor, roots * before, check_finite=False)
    values, axes = np.linalg.eigh(before.T @ basis)
    vectors = basis @ (axes / values)[:, -clusters:] / roots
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
