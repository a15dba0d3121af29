"""White noise, real or circular complex. Each kind is Gaussian noise with a random scale."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator

from corrflow.runtime import Number, Out, Param, state

from .generated import Generated

_EXAMPLES = [{}, {"dtype": "complex64"}]


class _Noise(Generated, remedy="Use dtype float64, or lighter tails."):
    # Each quantity has a generator of its own, so that chunks do not change who draws what.
    randoms: list[Generator] = state()

    def begin(self) -> None:
        self.randoms = [self.context.random(stream) for stream in range(3)]

    def work(self, y: Out[Number]) -> None:
        if np.iscomplexobj(y):
            unit = self.randoms[0].standard_normal(2 * len(y)).view(complex) * math.sqrt(0.5)
        else:
            unit = self.randoms[0].standard_normal(len(y))
        with np.errstate(over="ignore"):  # the runtime reports it
            y[:] = self.shape(unit, *self.randoms[1:])

    def shape(self, unit: Any, first: Generator, second: Generator) -> Any:
        """The noise, from Gaussian noise of unit power."""
        raise NotImplementedError


class GaussianNoise(_Noise, examples=_EXAMPLES):
    """Gaussian noise of power sigma²."""

    sigma: Annotated[float, Param("Root mean square", ge=0, live=True)] = 1.0

    def shape(self, unit: Any, first: Generator, second: Generator) -> Any:
        return self.sigma * unit


class BernoulliGaussianNoise(_Noise, examples=_EXAMPLES):
    """Gaussian background, to which some samples add a stronger Gaussian impulse."""

    sigma: Annotated[float, Param("Root mean square of the background", ge=0, live=True)] = 1.0
    probability: Annotated[
        float, Param("Share of samples with an impulse", ge=0, le=1, live=True)
    ] = 0.05
    impulse_sigma: Annotated[float, Param("Root mean square of an impulse", ge=0, live=True)] = 10.0

    def shape(self, unit: Any, first: Generator, second: Generator) -> Any:
        struck = first.random(len(unit)) < self.probability
        return unit * np.where(struck, math.hypot(self.sigma, self.impulse_sigma), self.sigma)


class MixtureNoise(_Noise, examples=_EXAMPLES):
    """Gaussian background, and impulses of one size with a random sign or phase.

    The defaults give 0.8·N(0, 0.1) + 0.1·N(4, 0.1) + 0.1·N(−4, 0.1), as in Principe's slides.
    """

    sigma: Annotated[float, Param("Root mean square of the background", ge=0, live=True)] = (
        math.sqrt(0.1)
    )
    probability: Annotated[
        float, Param("Share of samples with an impulse", ge=0, le=1, live=True)
    ] = 0.2
    impulse: Annotated[float, Param("Size of an impulse", ge=0, live=True)] = 4.0

    def shape(self, unit: Any, first: Generator, second: Generator) -> Any:
        noise, struck = self.sigma * unit, first.random(len(unit)) < self.probability
        turn = second.random(np.count_nonzero(struck)) - 0.5
        noise[struck] += self.impulse * (
            np.exp(1j * math.tau * turn) if np.iscomplexobj(unit) else np.sign(turn)
        )
        return noise


class MiddletonNoise(_Noise, examples=_EXAMPLES):
    """Middleton's class A interference: a Poisson number m of emitters is on at each sample.

    The variance is sigma² · (m / index + gaussian_ratio) / (1 + gaussian_ratio).
    """

    sigma: Annotated[float, Param("Root mean square of it all", ge=0, live=True)] = 1.0
    index: Annotated[
        float, Param("A, the mean of m; smaller is more impulsive", gt=0, le=1e6, live=True)
    ] = 0.1
    gaussian_ratio: Annotated[
        float, Param("Γ, background over impulsive power", ge=0, live=True)
    ] = 0.01

    def shape(self, unit: Any, first: Generator, second: Generator) -> Any:
        power = first.poisson(self.index, len(unit)) / self.index + self.gaussian_ratio
        return self.sigma * unit * np.sqrt(power / (1 + self.gaussian_ratio))


class AlphaStableNoise(_Noise, examples=_EXAMPLES):
    """Symmetric α-stable noise: E[exp(jωx)] = exp(−|scale · ω|^α). α = 1 is Cauchy, 2 Gaussian.

    Each part of complex noise has the scale divided by √2.
    """

    alpha: Annotated[
        float, Param("Tail index; smaller is more impulsive", ge=0.2, le=2, live=True)
    ] = 1.5
    scale: Annotated[float, Param("Width of the distribution", ge=0, live=True)] = 1.0

    def shape(self, unit: Any, first: Generator, second: Generator) -> Any:
        # The variance is positive stable of index α/2, by Kanter's formula (1975).
        index, angle = self.alpha / 2, math.pi * (1 - first.random(len(unit)))
        ratio = np.sin((1 - index) * angle) / second.standard_exponential(len(unit))
        variance = np.sin(index * angle) / np.sin(angle) ** (1 / index) * ratio ** (1 / index - 1)
        return self.scale * unit * np.sqrt(2 * variance)
