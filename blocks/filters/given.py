"""Filters whose coefficients are given."""

from typing import Annotated

import numpy as np

from corrflow.runtime import Array, BlockError, Inlet, Param

from ..common.linear_filter import LinearFilter, Method


class FIRFilter(
    LinearFilter,
    examples=[{"taps": [0.5, -1, 0.25]}, {"taps": [1j, 2]}, {"taps": np.hanning(200)}],
):
    """Convolve with given taps: y[n] = Σ taps[k] · x[n − k], starting from zeros.

    Over 128 taps go through the FFT, unless the signal is live and slow enough to do without.

    >>> FIRFilter(taps=[1, -1])([1, 4, 9])
    array([1., 3., 5.])
    """

    taps: Annotated[Array, Param("The filter's impulse response")]
    method: Method = "auto"

    def setup(self, x: Inlet) -> None:
        if self.taps.ndim != 1:
            raise BlockError("must have one channel.", parameter="taps")
        self.use_taps(x, self.taps, self.method)


class IIRFilter(LinearFilter, examples=[{"sections": [[1, 2, 1, 2, -1, 0.5]]}]):
    """A cascade of biquads, as scipy.signal.sosfilt runs it, starting from zeros.

    Each is a₀y[n] = b₀x[n] + b₁x[n − 1] + b₂x[n − 2] − a₁y[n − 1] − a₂y[n − 2].

    >>> IIRFilter(sections=[[1, 0, 0, 1, -0.5, 0]])([4, 0, 0])
    array([4., 2., 1.])
    """

    # As an array, they would be rounded to a single-precision signal's type, which moves the poles.
    sections: Annotated[
        tuple[tuple[float, float, float, float, float, float], ...],
        Param("A row of b₀, b₁, b₂, a₀, a₁, a₂ for each biquad"),
    ]

    def setup(self, x: Inlet) -> None:
        sections = np.reshape(self.sections, (-1, 6))
        if not (0 < len(sections) <= 1024 and np.isfinite(sections).all() and sections[:, 3].all()):
            raise BlockError("needs 1 to 1,024 finite rows, with no a₀ of 0.", parameter="sections")
        sections = sections / sections[:, 3:4]
        a1, a2 = sections[:, 4:].T
        if (unstable := np.flatnonzero((abs(a2) > 1) | (abs(a1) > 1 + a2 + 1e-15))).size:
            message = f"row {unstable[0]} is unstable: it has a pole outside the unit circle."
            raise BlockError(message, parameter="sections")
        self.use_sections(x, sections)
