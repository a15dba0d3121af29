from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Axis,
    Block,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    Vector,
    state,
)

from ..maths.robust import centre_and_scale
from ..maths.running_scale import quartile_scale
from .front_end import plant_example
from .least_squares import RLSFilter

MAX_FITTED = 2**15
MAX_ITERATIONS = 100


class BatchMEEFilter(Block, baseline=RLSFilter, example_inputs=plant_example):
    """The one FIR filter whose errors over the whole record have the least entropy.

    It maximises the information potential Σ K, with K = exp(−|Δe|² / 4σ²) over pairs of samples,
    by the fixed point w = (Σ K·Δx*·Δxᵀ)⁻¹ Σ K·Δx*·Δd. The bias is the errors' median. `weights`
    has one item, and `taps` gives the same as a signal. Of a longer record, 32,768 evenly spread
    samples are fitted. Impulses in `x`, unlike those in `desired`, pull the weights towards 0.

    >>> x = np.random.default_rng(0).standard_normal(200)
    >>> desired = np.convolve(x, [1, -0.5])[:200]
    >>> desired[::10] += 100
    >>> BatchMEEFilter(length=2)(x, desired, outputs=["taps"]).round(6)
    array([ 1. , -0.5])
    """

    length: Annotated[int, Param("Number of weights", unit="taps", ge=1, le=256)] = 16
    kernel_size: Annotated[float | Auto, Param("σ; `auto` is the errors' scale", gt=0)] = "auto"
    partners: Annotated[int, Param("How many others each sample is paired with", ge=1, le=512)] = 16

    size: float = state(0.0)
    bias: Any = state(0.0)
    iterations: int = state(0)

    def setup(
        self,
        x: Inlet,
        desired: Inlet,
        output: Outlet,
        error: Outlet,
        weights: Outlet | None,
        taps: Outlet | None,
    ) -> None:
        x.whole = desired.whole = True
        output.unit = error.unit = desired.signal.unit
        if weights:
            weights.shape, weights.length = (self.length,), 1
            weights.unit, weights.axes = "", (Axis("tap"),)
        if taps:
            taps.length, taps.unit = self.length, ""

    def work(
        self,
        x: In[Number],
        desired: In[Number],
        output: Out[Number],
        error: Out[Number],
        weights: Out[Vector[Number]] | None,
        taps: Out[Number] | None,
    ) -> None:
        if len(x) != len(desired):
            raise BlockError(f"'x' has {len(x):,} samples and 'desired' has {len(desired):,}.")
        if len(x) < 3 * self.length + 1:
            raise BlockError(f"{self.length} taps need at least {3 * self.length + 1} samples.")
        windows = sliding_window_view(x, self.length)[:, ::-1]
        rows = np.linspace(0, len(windows) - 1, min(len(windows), MAX_FITTED)).round().astype(int)
        wide = np.promote_types(x.dtype, np.float64)
        best = self.fit(windows[rows].astype(wide), desired[rows + self.length - 1].astype(wide))
        output[:] = np.convolve(x, best)[: len(x)] + self.bias
        error[:] = desired - output
        if weights is not None:
            weights[0] = best
        if taps is not None:
            taps[:] = best

    def fit(self, windows: NDArray[Any], desired: NDArray[Any]) -> NDArray[Any]:
        from scipy.sparse import csr_array  # slow to import

        count, partners = len(desired), min(self.partners, len(desired) - 1)
        shifts = 1 + np.random.default_rng(0).choice(count - 1, partners, replace=False)
        others = (np.arange(count)[:, None] + shifts) % count
        centred, taps = windows - windows.mean(axis=0), np.zeros(self.length, windows.dtype)
        wanted = 0.0 if self.kernel_size == "auto" else self.kernel_size
        for self.iterations in range(1, MAX_ITERATIONS + 1):
            self.context.progress(self.iterations / (MAX_ITERATIONS + 1))
            errors = desired - windows @ taps
            self.bias = centre_and_scale(errors)[0]
            errors -= self.bias
            # A given size is reached by halving, as a narrow kernel has many local optima.
            scale = quartile_scale(abs(errors))
            narrowed = self.size / 2 if self.iterations > 1 else scale
            self.size = max(wanted, narrowed) if wanted else scale
            if self.size <= 1e-12 * abs(centred @ taps).mean():
                break
            closeness = np.exp(-(abs((errors[:, None] - errors[others]) / self.size) ** 2) / 4)
            pairs = csr_array((closeness.ravel(), others.ravel(), np.arange(count + 1) * partners))
            pairs.resize(count, count)
            pairs = pairs + pairs.T
            pulls = (pairs.sum(axis=1)[:, None] * centred - pairs @ centred).conj().T
            step = np.linalg.lstsq(pulls @ centred, pulls @ errors, rcond=1e-12)[0]
            if abs(centred @ step).mean() < 1e-5 * self.size and wanted in (0, self.size):
                break
            taps += step
        self.context.progress(1)
        return taps

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size, "bias": self.bias, "iterations": self.iterations}
