"""The error rates of an ideal receiver in Gaussian noise."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, In, Number, Param

from .constellations import Name, points_of

_ANGLES = 2000  # for Craig's integral, which the midpoint rule then gives to six digits


class TheoreticalErrorRate(Block):
    """Report the exact error rates of an ideal receiver on a flat channel with Gaussian noise.

    Its results have the same names as the counters', so a sweep draws them as one more curve. The
    input only ties it to the link, and is not used.

    >>> round(TheoreticalErrorRate(constellation="bpsk", es_n0=9.6)([1])["bit_error_rate"], 6)
    1e-05
    """

    constellation: Annotated[Name, Param("The constellation's name")] = "qpsk"
    es_n0: Annotated[
        float, Param("A symbol's energy over the noise's density", unit="dB", ge=-100, le=100)
    ] = 10.0

    def work(self, truth: In[Number]) -> None:
        pass

    def report(self) -> dict[str, Any]:
        points, noise = points_of(self.constellation), 10 ** (-self.es_n0 / 10)
        if self.constellation in ("8psk", "16psk"):
            chances = _on_a_circle(points, noise)
        else:
            chances = _on_an_axis(points.real, noise) * _on_an_axis(points.imag, noise)
        labels = np.arange(len(points))
        wrong = np.bitwise_count(labels[:, None] ^ labels)
        return {
            "symbol_error_rate": float((chances * (wrong > 0)).sum() / len(points)),
            "bit_error_rate": float((chances * wrong).sum() / len(points) / math.log2(len(points))),
        }


def _on_an_axis(values: NDArray[Any], noise: float) -> Any:
    """Return the chance that each value (a row) is decided as each (a column)."""
    levels, places = np.unique(values, return_inverse=True)
    borders = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
    beyond = np.vectorize(math.erfc)(abs(borders - levels[:, None]) / math.sqrt(noise)) / 2
    chances = abs(np.diff(beyond))
    np.fill_diagonal(chances, 1 - beyond.diagonal() - beyond.diagonal(1))
    return chances[np.ix_(places, places)]


def _on_a_circle(points: NDArray[Any], noise: float) -> Any:
    """Return the same for PSK, from Craig's integral for the chance of a phase error."""
    count = len(points)
    borders = (np.arange(count // 2)[:, None] + 0.5) * math.tau / count
    angles = (np.pi - borders) * (np.arange(_ANGLES) + 0.5) / _ANGLES
    terms = np.exp(-((np.sin(borders) / np.sin(angles)) ** 2) / noise)
    beyond = (terms * (np.pi - borders)).mean(axis=1) / math.tau
    by_steps = np.concatenate([[1 - 2 * beyond[0]], -np.diff(beyond), [2 * beyond[-1]]])
    steps = np.rint(abs(np.angle(points[:, None] / points)) * count / math.tau).astype(int)
    return by_steps[steps]
