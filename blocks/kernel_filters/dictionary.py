"""The kernel dictionary: f(u) = Σ weights[j] · exp(−|u − centre[j]|² / 2σ²).

Points come in units of σ. Centres lie in tiles of `LANES`, coordinate by coordinate, so that one
sweep through memory evaluates them all. An empty slot is at infinity, where the kernel is 0.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Param, kernel, state
from corrflow.runtime.simd import (
    LANES,
    abs2,
    exp2,
    lane_numbers,
    largest,
    load,
    maximum,
    store,
    total,
    where,
    zeros,
)

from ..maths.kernels import LOG2_E
from .calibration import median_distance
from .online import OnlineModel

MAX_NUMBERS = 2**26
"""The most coordinates in a dictionary."""
_AGEING = 0.25  # a stale centre's freshness falls by a factor of e in 4 × budget offers


class Dictionary(NamedTuple):
    """The centres and their weights, in the form that kernels take."""

    centres: NDArray[Any]
    weights: NDArray[Any]
    row: NDArray[Any]
    """The kernel between each centre and the point last evaluated."""
    freshness: NDArray[Any]
    """How near each centre has been to recent inputs that found no room, from 0 to 1."""
    used: NDArray[Any]
    """The number of slots in use, as an array so that kernels can change it."""
    budget: int


@kernel(inline=False)
def finish_expansion(
    centres: NDArray[Any],
    weights: NDArray[Any],
    row: NDArray[Any],
    used: int,
    point: NDArray[Any],
    distances: NDArray[Any],
    known: int,
) -> float:
    """Do `expand`, given the squared `distances` to the first `known` centres, in whole tiles.

    Distances and exponentials are two loops, because in one loop each step would wait on the last.
    """
    for first in range(known, used, LANES):
        tile, squares = centres[first * len(point) :], zeros(centres)
        for k in range(len(point)):
            squares += abs2(load(tile, k * LANES) - point[k])
        store(distances, first, squares)
    sums = zeros(weights)
    for first in range(0, used, LANES):
        values = exp2(load(distances, first) * (-LOG2_E / 2))
        store(row, first, values)
        sums += values * load(weights, first)
    return float(total(sums))


@kernel
def expand(
    centres: NDArray[Any], weights: NDArray[Any], row: NDArray[Any], used: int, point: NDArray[Any]
) -> float:
    """Return Σ weights · kernels at a point, and leave the kernels in `row`."""
    return finish_expansion(centres, weights, row, used, point, row, 0)


@kernel(inline=False)
def measure_four(
    centres: NDArray[Any],
    count: int,
    signal: NDArray[Any],
    stride: int,
    size: int,
    rows: NDArray[Any],
) -> None:
    """Fill four rows with the squared distances from four points to the first `count` centres.

    Reading the centres takes longer than the arithmetic, and this reads them once for all four.
    """
    second, third, fourth = signal[stride:], signal[2 * stride :], signal[3 * stride :]
    for first in range(0, count, LANES):
        tile = centres[first * size :]
        a = b = c = d = zeros(centres)
        for k in range(size):
            coordinates = load(tile, k * LANES)
            a += abs2(coordinates - signal[k])
            b += abs2(coordinates - second[k])
            c += abs2(coordinates - third[k])
            d += abs2(coordinates - fourth[k])
        store(rows[0], first, a)
        store(rows[1], first, b)
        store(rows[2], first, c)
        store(rows[3], first, d)


@kernel
def evaluate(model: Any, point: NDArray[Any]) -> float:
    """Return f(point), for any model that has a `dictionary`, and fill the dictionary's `row`."""
    centres, weights, row, _, used, _ = model.dictionary
    return expand(centres, weights, row, used[0], point)


@kernel(inline=False)
def nearest(row: NDArray[Any], used: int) -> int:
    """Return the slot of the nearest centre, which has the largest kernel in `row`."""
    peaks = zeros(row)
    for first in range(0, used, LANES):
        peaks = maximum(load(row, first), peaks)
    peak = largest(peaks)
    for first in range(0, used, LANES):
        if largest(load(row, first)) == peak:
            for slot in range(first, used):
                if row[slot] == peak:
                    return slot
    return 0


@kernel
def put(centres: NDArray[Any], slot: int, point: NDArray[Any]) -> None:
    """Write a point's coordinates into a slot of the tiled centres."""
    first = (slot - slot % LANES) * len(point) + slot % LANES
    for k in range(len(point)):
        centres[first + k * LANES] = point[k]


@kernel
def place(dictionary: Dictionary, slot: int, point: NDArray[Any]) -> None:
    """Make the point last evaluated a centre of weight 0, in the next slot or over another."""
    put(dictionary.centres, slot, point)
    dictionary.weights[slot], dictionary.row[slot], dictionary.freshness[slot] = 0, 1, 1
    dictionary.used[0] = max(dictionary.used[0], slot + 1)


@kernel(inline=False)
def least_useful(
    worth: NDArray[Any], freshness: NDArray[Any], row: NDArray[Any], used: int, offer: float
) -> int:
    """Return the slot with the least |worth| · freshness, or −1 if that is more than `offer`.

    Each call ages the centres that are far from the point, so that a full dictionary moves on
    when the signal does.
    """
    keep, least, places = 1 - _AGEING / used, zeros(row) + offer, zeros(row)
    for first in range(0, used, LANES):
        fresh = maximum(load(freshness, first) * keep, load(row, first))
        store(freshness, first, fresh)
        slots, values = lane_numbers(row) + first, abs(load(worth, first)) * fresh
        is_less = (values < least) & (slots < used)
        least, places = where(is_less, values, least), where(is_less, slots, places)
    lowest = -largest(-least)
    if not lowest < largest(zeros(row) + offer):
        return -1
    return int(-largest(where(least == lowest, -places, -math.inf)))


@kernel
def admit(dictionary: Dictionary, point: NDArray[Any], offer: float) -> int:
    """Give the point a free slot, or that of a centre worth less than `offer`; else return −1."""
    _, weights, row, freshness, used, budget = dictionary
    slot = used[0] if used[0] < budget else least_useful(weights, freshness, row, budget, offer)
    if slot >= 0:
        place(dictionary, slot, point)
    return slot


def padded(count: int) -> int:
    """Round a count up to whole tiles of `LANES`."""
    return -(-count // LANES) * LANES


class KernelModel(OnlineModel):
    """A model with a Gaussian kernel on its inputs."""

    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the kernel on the inputs; `auto` follows their median distance", gt=0),
    ] = "auto"
    budget: Annotated[int, Param("Most centres that the model keeps", ge=1, le=1_000_000)] = 1000

    distance_share = 0.5
    """The `auto` kernel size over the median distance between inputs."""

    def given_unit(self) -> float | None:
        return None if self.kernel_size == "auto" else self.kernel_size

    def choose_unit(self, points: NDArray[Any]) -> float:
        return self.distance_share * median_distance(points)

    def is_robust(self) -> bool:
        return self.parameters["criterion"] == "mcc"  # type: ignore[no-any-return]

    def cost(self) -> int:
        return self.budget * (self.point_size + 16)

    def tiles(self, slots: int, value: float) -> NDArray[Any]:
        """Return tiled room for `slots` points, filled with `value`."""
        if slots * self.point_size > MAX_NUMBERS:
            most = MAX_NUMBERS // self.point_size
            raise BlockError(f"can be at most {most:,} for inputs this long.", parameter="budget")
        return np.full(padded(slots) * self.point_size, value, self.precision)

    def report(self) -> dict[str, Any]:
        size = self.unit.squeeze().tolist() if self.warm else None
        return {"kernel_size": size} | super().report()


class DictionaryModel(KernelModel):
    """A model that is a sum of kernels around past inputs."""

    centres: NDArray[Any] = state(learned=True)
    weights: NDArray[Any] = state(learned=True)
    freshness: NDArray[Any] = state(learned=True)
    used: NDArray[Any] = state(learned=True)
    row: NDArray[Any] = state()

    def reset(self) -> None:
        self.centres, self.used = self.tiles(self.budget, math.inf), np.zeros(1, np.int64)
        self.weights, self.freshness, self.row = np.zeros((3, padded(self.budget)), self.precision)

    def begin(self) -> None:
        super().begin()
        if not 0 <= self.used[0] <= self.budget:
            raise BlockError(f"must hold the model's {self.used[0]} centres.", parameter="budget")

    def dictionary(self) -> Dictionary:
        """Return the learned arrays in the form that kernels take."""
        arrays = self.centres, self.weights, self.row, self.freshness, self.used
        return Dictionary(*arrays, self.budget)

    def report(self) -> dict[str, Any]:
        return super().report() | {"centres": int(self.used[0])}
