"""Generated data with a known answer, to try the learning blocks on."""

import math
from typing import Annotated, Literal

import numpy as np

from corrflow.runtime import AnyShape, Block, Integer, Out, Outlet, Param, Real, Vector, state

from ..common.training import Values

Length = Annotated[int, Param("Length of the signal", unit="samples", ge=0, le=2**53)]
_FRAME, _SIDE = 4096, 16
_VEHICLES = (
    ((-4, -2), (-4, 2), (4, -2), (4, 2), (1, 0)),
    ((-4, -2), (-4, 2), (5, -1), (5, 1), (-1, 0)),
    ((-3, -2), (-3, 2), (3, -2), (3, 2), (5, 0)),
)
"""The places of each one's scatterers, in pixels."""


class MixedSources(Block):
    """Independent sources of unit variance, and their mixtures by a random Gaussian matrix.

    `mixed` takes Laplace, uniform, exponential, noisy binary and Student's t sources in turn.

    >>> mixtures, sources = MixedSources(channels=3, length=2000)()
    >>> mixtures.shape, sources.std(axis=0).round()
    ((2000, 3), array([1., 1., 1.]))
    """

    channels: Annotated[int, Param("Number of sources, and of their mixtures", ge=2, le=256)] = 3
    density: Annotated[
        Literal["mixed", "laplace", "uniform"], Param("Probability density of the sources")
    ] = "mixed"
    length: Length = 2000

    random: np.random.Generator = state()
    mixing: Values = state()

    def setup(self, mixtures: Outlet, sources: Outlet) -> None:
        for outlet in (mixtures, sources):
            outlet.shape, outlet.length, outlet.frame = (self.channels,), self.length, _FRAME

    def begin(self) -> None:
        self.random = self.context.random()
        self.mixing = self.random.normal(size=(self.channels, self.channels))

    def work(self, mixtures: Out[Vector[Real]], sources: Out[Vector[Real]]) -> None:
        random, count = self.random, len(sources)
        draws = (
            lambda: np.subtract(*random.standard_exponential((2, count))) / math.sqrt(2),
            lambda: random.uniform(-1, 1, count) * math.sqrt(3),
            lambda: random.exponential(size=count) - 1,
            lambda: random.normal(random.choice([-1, 1], count), 0.2) / math.sqrt(1.04),
            lambda: random.standard_t(5, count) * math.sqrt(0.6),
        )
        for channel in range(self.channels):
            kind = {"laplace": 0, "uniform": 1, "mixed": channel % len(draws)}[self.density]
            sources[:, channel] = draws[kind]()
        mixtures[:] = sources @ self.mixing


class PatternSource(
    Block, examples=[{"outliers": 0.1}, {"pattern": "vehicles", "length": 40}], group="papers"
):
    """Labelled samples: two moons, two rings or XOR in the plane, or images of three vehicles.

    A vehicle is five point scatterers in 16 × 16 pixels, turned at random and with speckle: a
    stand-in for radar images. An outlier keeps its label.

    >>> points, labels = PatternSource(pattern="rings", length=300)()
    >>> points.shape, np.unique(labels)
    ((300, 2), array([0, 1]))
    """

    pattern: Annotated[
        Literal["moons", "rings", "xor", "vehicles"], Param("Which set of labelled samples to draw")
    ] = "moons"
    noise: Annotated[float, Param("The rms of added Gaussian noise", ge=0, le=1e9)] = 0.07
    outliers: Annotated[
        float, Param("Share of the samples that get noise of rms 10", ge=0, le=1)
    ] = 0.0
    aspect: Annotated[float, Param("Largest rotation of a vehicle", unit="°", ge=0, le=180)] = 90.0
    length: Length = 300

    random: np.random.Generator = state()

    def setup(self, y: Outlet, labels: Outlet) -> None:
        y.shape = (_SIDE, _SIDE) if self.pattern == "vehicles" else (2,)
        for outlet in (y, labels):
            outlet.length, outlet.frame = self.length, _FRAME

    def begin(self) -> None:
        self.random = self.context.random()

    def work(self, y: Out[AnyShape[Real]], labels: Out[Integer]) -> None:
        random = self.random
        labels[:] = random.integers(3 if self.pattern == "vehicles" else 2, size=len(y))
        y[:] = self.vehicles(labels) if self.pattern == "vehicles" else self.points(labels)
        y += random.normal(0, self.noise, y.shape)
        if self.outliers:
            wild = random.random(len(y)) < self.outliers
            y[wild] += random.normal(0, 10, y[wild].shape)

    def points(self, labels: Values) -> Values:
        # Steps of the golden ratio cover each curve evenly, so that it has no chance gaps.
        places = np.where(labels, np.cumsum(labels), np.cumsum(1 - labels)) * (math.sqrt(5) - 1) / 2
        places += self.random.random()
        turns, kinds = (places - np.floor(places)).astype(np.float32), labels.astype(np.float32)
        if self.pattern == "moons":
            angles = math.pi * (turns + kinds)
            return np.column_stack([np.cos(angles) + kinds, np.sin(angles) + kinds / 2])
        if self.pattern == "rings":
            angles, radii = math.tau * turns, 1 - 0.55 * kinds
            return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)])
        sides = np.sign(turns - 0.5)
        return np.column_stack([sides, sides * (2 * kinds - 1)])

    def vehicles(self, labels: Values) -> Values:
        aspects = np.exp(
            1j * np.radians(self.aspect) * self.random.uniform(-1, 1, (len(labels), 1))
        )
        places = (np.array(_VEHICLES) @ [1, 1j])[labels] * aspects
        pixels = np.arange(_SIDE) - (_SIDE - 1) / 2
        rows, columns = (
            np.exp(-np.square(part[..., None] - pixels) / 3) for part in (places.imag, places.real)
        )
        images = np.einsum("nsr,nsc->nrc", rows, columns)
        return np.asarray(images * self.random.rayleigh(size=images.shape))
