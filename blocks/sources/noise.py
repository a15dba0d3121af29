"""White noise, real or circular complex. Each kind is Gaussian noise with a random scale."""

import functools
import math
from typing import Annotated, Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from corrflow.runtime import Number, Out, Param, kernel, state
from corrflow.runtime.simd import LANES, exp2, load, log2, maximum, sqrt, store

from ..common.generated import Generated
from ..maths.polar import circle_constants, sine
from .draws import chosen, fill_gaussian, state_of

_EXAMPLES = [{}, {"dtype": "complex64"}]
_GUIDES = 1024
_CIRCLE = tuple(circle_constants(np.dtype(float)))


class _Noise(Generated, remedy="Use dtype float64, a smaller scale, or lighter tails."):
    randoms: dict[int, Generator] = state({})
    states: dict[int, NDArray[np.uint64]] = state({})

    def random(self, quantity: int) -> Generator:
        """Each quantity has a generator of its own, so that chunks do not change who draws what."""
        if quantity not in self.randoms:
            self.randoms[quantity] = self.context.random(quantity)
        return self.randoms[quantity]

    def state_for(self, quantity: int) -> NDArray[np.uint64]:
        """The same, for kernels to draw from."""
        if quantity not in self.states:
            self.states[quantity] = state_of(self.context.random(quantity))
        return self.states[quantity]

    def fill(self, y: NDArray[Any], sigma: float = 1.0) -> None:
        """With Gaussian noise of power sigma²."""
        each_part = sigma * math.sqrt(0.5) if y.dtype.kind == "c" else sigma
        fill_gaussian(self.state_for(0), y.view(y.real.dtype), each_part)

    def struck(self, count: int, probability: float) -> NDArray[np.intp]:
        return chosen(self.state_for(1), probability, np.empty(count, np.intp))

    @np.errstate(all="ignore")  # the runtime reports it
    def work(self, y: Out[Number]) -> None:
        self.draw(y)

    def draw(self, y: NDArray[Any]) -> None:
        raise NotImplementedError


class GaussianNoise(_Noise, examples=_EXAMPLES):
    """Gaussian noise of power sigma².

    >>> print(GaussianNoise(sigma=2, length=100_000)(seed=1).std().round(1))
    2.0
    """

    sigma: Annotated[float, Param("Root mean square of the noise", ge=0, live=True)] = 1.0

    def draw(self, y: NDArray[Any]) -> None:
        self.fill(y, self.sigma)


class BernoulliGaussianNoise(_Noise, examples=_EXAMPLES):
    """Gaussian background, to which some samples add a stronger Gaussian impulse.

    >>> noise = BernoulliGaussianNoise(probability=0.03, impulse_sigma=10, length=10**6)()
    >>> print(noise.std().round(1))  # √(1 + 0.03·10²)
    2.0
    """

    sigma: Annotated[float, Param("Root mean square of the background", ge=0, live=True)] = 1.0
    probability: Annotated[
        float, Param("Share of samples with an impulse", ge=0, le=1, live=True)
    ] = 0.05
    impulse_sigma: Annotated[float, Param("Root mean square of an impulse", ge=0, live=True)] = 10.0

    def draw(self, y: NDArray[Any]) -> None:
        self.fill(y)
        struck = self.struck(len(y), self.probability)
        impulses = y[struck] * math.hypot(self.sigma, self.impulse_sigma)
        y *= self.sigma
        y[struck] = impulses


class MixtureNoise(_Noise, examples=_EXAMPLES):
    """Gaussian background, and impulses of one size with a random sign or phase.

    The defaults give 0.8·N(0, 0.1) + 0.1·N(4, 0.1) + 0.1·N(−4, 0.1), as in Principe's slides.

    >>> noise = MixtureNoise(probability=0.2, impulse=4, length=100_000)()
    >>> print(np.mean(abs(noise) > 2).round(2))
    0.2
    """

    sigma: Annotated[float, Param("Root mean square of the background", ge=0, live=True)] = (
        math.sqrt(0.1)
    )
    probability: Annotated[
        float, Param("Share of samples with an impulse", ge=0, le=1, live=True)
    ] = 0.2
    impulse: Annotated[float, Param("Size of an impulse", ge=0, live=True)] = 4.0

    def draw(self, y: NDArray[Any]) -> None:
        self.fill(y, self.sigma)
        struck = self.struck(len(y), self.probability)
        turn = self.random(2).random(len(struck)) - 0.5
        sign = np.exp(1j * math.tau * turn) if y.dtype.kind == "c" else np.sign(turn)
        y[struck] += self.impulse * sign


class MiddletonNoise(_Noise, examples=_EXAMPLES):
    """Middleton's class A interference: a Poisson number m of emitters is on at each sample.

    The variance is sigma² · (m / index + gaussian_ratio) / (1 + gaussian_ratio).

    >>> noise = MiddletonNoise(index=0.1, length=10**6)()
    >>> print(noise.std().round(1), np.median(abs(noise)).round(1))  # rare impulses hold the power
    1.0 0.1
    """

    sigma: Annotated[
        float,
        Param("Root mean square of the background and the impulses together", ge=0, live=True),
    ] = 1.0
    index: Annotated[
        float,
        Param(
            "Impulsive index A: the mean number of emitters that are on; smaller is more impulsive",
            gt=0,
            le=1e6,
            live=True,
        ),
    ] = 0.1
    gaussian_ratio: Annotated[
        float, Param("Ratio Γ of the background's power to that of the impulses", ge=0, live=True)
    ] = 0.01

    def draw(self, y: NDArray[Any]) -> None:
        emitters, chances = _poisson(self.index)
        power = (emitters / self.index + self.gaussian_ratio) / (1 + self.gaussian_ratio)
        self.fill(y, self.sigma)
        y *= _choose(np.sqrt(power), *chances, self.random(1).random(len(y)))


@functools.lru_cache(8)
def _poisson(mean: float) -> tuple[NDArray[Any], tuple[NDArray[Any], NDArray[Any]]]:
    """The counts that can occur, their cumulative chances, and where to start a search in those."""
    reach = 10 * math.sqrt(mean) + 20
    counts = np.arange(max(int(mean - reach), 0), int(mean + reach))
    logarithms = np.append(0, np.log(mean) - np.log(counts[1:])).cumsum()
    cumulative = np.exp(logarithms - logarithms.max()).cumsum()
    cumulative /= cumulative[-1]
    return counts, (cumulative, np.searchsorted(cumulative, np.arange(_GUIDES) / _GUIDES, "right"))


@kernel
def _choose(
    values: NDArray[Any], cumulative: NDArray[Any], guides: NDArray[Any], draws: NDArray[Any]
) -> NDArray[Any]:
    """Replace uniform draws by values with the given chances."""
    for n in range(len(draws)):
        index = guides[int(draws[n] * _GUIDES)]
        while draws[n] >= cumulative[index]:
            index += 1
        draws[n] = values[index]
    return draws


class AlphaStableNoise(_Noise, examples=_EXAMPLES):
    """Symmetric α-stable noise: E[exp(jωx)] = exp(−|scale · ω|^α). α = 1 is Cauchy, 2 Gaussian.

    Each part of complex noise has the scale divided by √2.

    >>> cauchy = AlphaStableNoise(alpha=1, scale=2, length=100_000)(seed=1)
    >>> np.quantile(cauchy, [0.25, 0.75]).round(1)
    array([-2.,  2.])
    """

    alpha: Annotated[
        float,
        Param(
            "Tail index α; 2 is Gaussian, and smaller is more impulsive", ge=0.2, le=2, live=True
        ),
    ] = 1.5
    scale: Annotated[float, Param("Width of the distribution", ge=0, live=True)] = 1.0

    def draw(self, y: NDArray[Any]) -> None:
        self.fill(y, self.scale)
        uniform, exponential = self.random(1).random, self.random(2).standard_exponential
        y *= _stable_scales(self.alpha / 2, uniform(len(y)), exponential(len(y)))


@kernel
def _stable_scales(index: float, uniform: NDArray[Any], exponential: NDArray[Any]) -> NDArray[Any]:
    """√(2·v), in place, where v is positive stable of an index, by Kanter's formula (1975)."""
    for n in range(0, len(uniform), LANES):
        angle = math.pi * (1 - load(uniform, n))
        whole, part = sine(angle, 0.0, _CIRCLE), sine(index * angle, 0.0, _CIRCLE)
        ratio = sine((1 - index) * angle, 0.0, _CIRCLE) / (whole * load(exponential, n))
        power = exp2(log2(maximum(ratio, 1e-300)) * (1 / index - 1))
        store(uniform, n, sqrt(2 * part / whole * power))
    return uniform
