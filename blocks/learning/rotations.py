"""Mix white channels until their mutual information is least. Channels are float32 rows."""

import itertools
import math

import numpy as np

from ..common.training import Values, over_tiles
from ..maths.blas import row_products
from ..maths.kernel_sums import Progress
from ..maths.subsampling import some_of
from .entropy import CELLS, entropy, sparse_entropy, sparse_scale
from .whitening import orthonormal

_ROUGH_STEPS = 15
_CLEAR_KURTOSIS = 0.7
"""Sources with less may still be mixed after those steps."""
_ANGLES, _WIDE_SWEEPS = 6, 5
_CHANCE = 3
"""Nats over the record, which a turn of two Gaussian sources may gain too."""
_TRIMMED = 0.002
"""Nats that a Gaussian source loses with its outliers."""
_SCOUTING = 4096
_WIDEST = 0.4
"""Radians that a pair may turn in one step."""
_FLATTEST = 0.01
"""The least curvature to assume. Two Gaussian sources have none."""
_SETTLED = 0.03
"""A step that is worth less than this many nats, over the record and for each pair, is the last."""


def separate(
    white: Values,
    unmixing: Values,
    criterion: str,
    size: float,
    steps: int,
    progress: Progress,
    peaked: Values | None = None,
) -> Values:
    """Improve a matrix with unit rows by Newton steps. Near independence, each pair is on its own.

    Rényi's criteria hold only for rotations. Shannon's is free of the sample covariance, which is
    a poor guide to sources with heavy tails. Those marked as `peaked` get `sparse_entropy`.
    """
    scales = np.zeros(len(unmixing))
    if peaked is not None:
        sources = (unmixing[peaked] * (CELLS / size)).astype(np.float32) @ white
        scales[peaked] = [sparse_scale(source) for source in sources]
    if criterion == "mrmi_sig":
        white = np.diff(white)
    least, best, change, worth = math.inf, unmixing, np.zeros_like(unmixing), 0.0

    def meanwhile(_: float = 0) -> None:
        progress((step + 0.5) / steps)

    for step in range(steps):  # noqa: B007
        sources = (unmixing * (CELLS / size)).astype(np.float32) @ white
        cost, slopes, bends = _entropies(sources, criterion, scales, meanwhile)
        if (cost := cost - np.linalg.slogdet(unmixing)[1]) < least:
            least, best, moments = cost, unmixing, row_products(slopes, sources).astype(float)
            # The terms in `slack` keep each source at unit variance.
            slack = 1 - moments.diagonal()[:, None]
            gradient = moments + slack * (best @ best.T)
            curvatures = row_products(bends, np.square(sources, out=sources)) + slack
            change = _newton_step(gradient, curvatures, criterion == "shannon")
            worth = -np.vdot(gradient, change) * white.shape[1]
        else:
            change, worth = change / 3, worth / 3
        unmixing = best + change @ best
        if criterion == "shannon":
            unmixing /= np.sqrt(np.square(unmixing).sum(axis=1, keepdims=True))
        else:
            unmixing = orthonormal(unmixing)
        if worth < _SETTLED * change.size:
            break
        meanwhile()
    progress(1)
    return unmixing


def _newton_step(gradient: Values, curvatures: Values, is_free: bool) -> Values:
    """[i, j] is how much of source j to add to i. A pair's Hessian is [[cᵢⱼ, 1], [1, cⱼᵢ]]."""
    if is_free:
        lowest = (curvatures + curvatures.T - np.hypot(curvatures - curvatures.T, 2)) / 2
        own = curvatures + np.maximum(_FLATTEST - lowest, 0)
        change = (gradient.T - own.T * gradient) / (own * own.T - 1)
    else:
        change = (gradient.T - gradient) / np.maximum(abs(curvatures + curvatures.T - 2), _FLATTEST)
    np.fill_diagonal(change, 0)
    return np.asarray(
        change * (_WIDEST / np.maximum(np.maximum(abs(change), abs(change.T)), _WIDEST))
    )


def _entropies(
    sources: Values, criterion: str, scales: Values, progress: Progress
) -> tuple[float, Values, Values]:
    """Their sum, and its first and second derivatives by each sample. Peaked rows have scales."""
    if criterion == "mrmi_sig":  # the rows are differences, and the kernel is that of pairs
        squares = np.square(sources) / (2 * CELLS**2)
        kernels = np.exp(-0.5 * np.minimum(squares, 80))
        potentials = kernels.sum(axis=1, keepdims=True, dtype=float)
        kernels /= 2 * CELLS**2 * potentials
        return float(-np.log(potentials).sum()), kernels * sources, kernels * (1 - squares)
    slopes, bends = np.empty((2, *sources.shape), np.float32)

    def some(first: int, stop: int) -> float:
        return sum(
            sparse_entropy(sources[k], scales[k], slopes[k], bends[k])
            if scales[k]
            else entropy(sources[k], criterion == "shannon", slopes[k], bends[k])
            for k in range(first, stop)
        )

    length = sources.shape[1]
    return over_tiles(some, len(sources), 2**16 // length + 1, 4 * length, progress), slopes, bends


def rough_rotation(white: Values, progress: Progress) -> Values:
    """A start outside the entropy's false minima: Hyvärinen's fixed-point steps on the kurtosis."""
    channels = np.ascontiguousarray(white[:, some_of(white.shape[1], _SCOUTING)])
    rotation = np.eye(len(white))
    for _ in range(_ROUGH_STEPS):
        progress(0)
        cubes = rotation.astype(np.float32) @ channels
        cubes *= cubes * cubes
        before, pulls = rotation, row_products(cubes, channels) / channels.shape[1] - 3 * rotation
        rotation = orthonormal(pulls)
        if abs(np.einsum("ij,ij->i", before, rotation)).min() > 0.99:
            break
    unsure = abs(np.einsum("ij,ij->i", before, pulls)) < _CLEAR_KURTOSIS
    if unsure.sum() > 1:
        rotation[unsure] = _search_pairs(channels, rotation[unsure], progress)
    return rotation


def _search_pairs(channels: Values, rows: Values, progress: Progress) -> Values:
    """Turn each pair to the best of a few angles, over a quarter turn, as the cost repeats."""
    angles = np.arange(2 * _ANGLES) * (math.pi / 2 / _ANGLES)
    turns = np.column_stack([np.cos(angles), np.sin(angles)])
    gain = CELLS * channels.shape[1] ** 0.2
    for _ in range(_WIDE_SWEEPS):
        has_turned = False
        for pair in map(list, itertools.combinations(range(len(rows)), 2)):
            progress(0)
            tried = turns @ rows[pair]
            costs = (
                _shannon((gain * tried).astype(np.float32) @ channels).reshape(2, -1).sum(axis=0)
            )
            if (costs[0] - costs.min()) * channels.shape[1] > _CHANCE:
                rows[pair], has_turned = tried[costs.argmin() :: _ANGLES], True
        if not has_turned:
            break
    return rows


def count_gaussian(white: Values, unmixing: Values) -> int:
    """How many sources have an entropy that a search among Gaussian ones could reach by chance."""
    size = white.shape[1] ** -0.2
    entropies = _shannon((unmixing * (CELLS / size) @ white).astype(np.float32))
    gaussian = math.log(math.tau * math.e * (1 + size**2) * (CELLS / size) ** 2) / 2
    chance = (4 * _CHANCE + len(white)) / white.shape[1] + _TRIMMED
    return int((gaussian - entropies < chance).sum())


def _shannon(sources: Values) -> Values:
    unused = np.empty(0, np.float32)
    return np.array([entropy(source, True, unused, unused) for source in sources])
