"""An FIR filter fitted to a whole record by minimum error entropy."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Block,
    BlockError,
    In,
    Inlet,
    Number,
    Out,
    Outlet,
    Param,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, load, store

from ..filters import FIRFilter
from ..maths.blas import gram
from ..maths.information_gradient import information_force
from ..maths.offsets import clear_offset
from ..maths.robust import centre_and_scale
from ..maths.running_scale import quartile_scale
from ..maths.subsampling import evenly_spaced
from .front_end import Joint, plant_example
from .least_squares import RLSFilter

MAX_FITTED = 2**15
MAX_ITERATIONS = 100
MAX_WEIGHTS = 1024
_SETTLED = 1e-4  # the fit ends when a step changes the errors by less than this, in kernel sizes
_ROUNDING = 1e-12  # relative sizes below this are rounding error
_SAME_SIZE = 1.25  # the curvature is reused while the kernel size stays within this factor


@kernel(inline=False)
def _pair_forces(errors: NDArray[Any], shifts: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return each sample's Σ K·Δe and Σ K, at kernel size 1.

    Its partners lie `shifts` away from it, with the record taken as a ring.
    """
    count = len(errors)
    forces, totals = np.zeros(count, errors.dtype), np.zeros(count)
    for shift in shifts:
        for apart in shift, count - shift:  # the second are the pairs that wrap round
            own_forces, own_totals = forces[: count - apart], totals[: count - apart]
            for n in range(0, count - apart, LANES):
                difference = load(errors, n) - load(errors, n + apart)
                force, similarity = information_force(difference, 1.0)
                store(own_forces, n, load(own_forces, n) + force)
                store(own_totals, n, load(own_totals, n) + similarity)
                store(forces, n + apart, load(forces, n + apart) - force)
                store(totals, n + apart, load(totals, n + apart) + similarity)
    return forces, totals


class BatchMEEFilter(Block, baseline=RLSFilter, example_inputs=plant_example):
    """The one FIR filter whose errors over the whole record have the least entropy.

    It maximises the information potential Σ K, with K = exp(−|Δe|² / 4σ²) over pairs of samples,
    by steps of R⁻¹ Σ K·Δx*·Δe, where R is what Σ K·Δx*·Δxᵀ comes to for partners at random. The
    bias is the errors' median, and `weights` has an item for each tap. Of a longer record, 32,768
    evenly spread samples are fitted. Impulses in `x`, unlike those in `desired`, pull the weights
    towards 0.

    >>> x = np.random.default_rng(0).standard_normal(200)
    >>> desired = np.convolve(x, [1, -0.5])[:200]
    >>> desired[::10] += 100
    >>> BatchMEEFilter(length=2)(x, desired, outputs=["weights"]).round(6)
    array([ 1. , -0.5])
    """

    length: Annotated[int, Param("Number of weights", unit="taps", ge=1, le=256)] = 16
    kernel_size: Annotated[
        float | Auto,
        Param("Width σ of the Parzen window on the errors; `auto` is their scale", gt=0),
    ] = "auto"
    partners: Annotated[int, Param("How many others each sample is paired with", ge=1, le=512)] = 16
    joint: Joint = False
    keep_baseline: Annotated[
        bool, Param("Leave the mean of `desired` in `error`, and the bias out of `output`")
    ] = True

    size: float = state(0.0)
    bias: Any = state(0.0)
    iterations: int = state(0)

    def joins_channels(self, port: str) -> bool:
        return self.joint and port == "x"

    def setup(
        self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet, weights: Outlet | None
    ) -> None:
        x.whole = desired.whole = True
        output.unit = error.unit = desired.signal.unit
        if self.length * math.prod(x.shape) > MAX_WEIGHTS:
            most = MAX_WEIGHTS // x.shape[0]
            raise BlockError(f"must be at most {most} for so many channels.", parameter="length")
        if weights:
            weights.length, weights.unit = self.length, ""
            weights.shape, weights.axes = x.shape, x.signal.axes

    def work(
        self,
        x: In[Number],
        desired: In[Number],
        output: Out[Number],
        error: Out[Number],
        weights: Out[Number] | None,
    ) -> None:
        if len(x) != len(desired):
            raise BlockError(f"'x' has {len(x):,} samples and 'desired' has {len(desired):,}.")
        double = np.promote_types(x.dtype, np.float64)
        channels = x.reshape(len(x), math.prod(x.shape[1:])).T.astype(double)
        if len(x) < (fewest := 3 * (count := self.length * len(channels)) + 1):
            raise BlockError(f"{count} taps need at least {fewest} samples.")
        rows = evenly_spaced(len(x) - self.length + 1, MAX_FITTED)
        means = channels.mean(axis=1, keepdims=True)
        units = abs(channels - means).mean(axis=1, keepdims=True)  # so that channels count alike
        units[units == 0] = 1
        channels /= units
        windows = sliding_window_view(channels, self.length, axis=1)[:, rows, ::-1]
        target = desired[rows + self.length - 1].astype(double)
        best = self.fit(np.hstack([*windows]), target).reshape(len(channels), -1)
        output[:] = 0 if self.keep_baseline else self.bias
        for channel, taps in zip(channels, best, strict=True):
            offset = (
                clear_offset(channel.mean(), channel.var(), len(x)) if self.keep_baseline else 0
            )
            output += FIRFilter(taps=taps)(channel - offset)
        np.subtract(desired, output, out=error)
        if weights is not None:
            weights[:] = (best / units).T.reshape(weights.shape)

    def fit(self, windows: NDArray[Any], desired: NDArray[Any]) -> NDArray[Any]:
        """Return the taps, and set the bias and the kernel size that go with them."""
        count, partners = len(desired), min(self.partners, len(desired) - 1)
        shifts = 1 + np.random.default_rng(0).choice(count - 1, partners, replace=False)
        taps, inverse = np.zeros(windows.shape[1], windows.dtype), np.empty(0)
        wanted = 0.0 if self.kernel_size == "auto" else self.kernel_size
        size_of_inverse = 0.0
        changes = [math.inf] * 2  # the mean square change in the errors, in kernel sizes
        for self.iterations in range(1, MAX_ITERATIONS + 1):
            self.context.progress(self.iterations / (MAX_ITERATIONS + 1))
            fitted = windows @ taps
            errors = desired - fitted
            self.bias = centre_and_scale(errors)[0]
            errors -= self.bias
            # A given size is reached by halving, as a narrow kernel has many local optima.
            scale = quartile_scale(abs(errors))
            narrowed = self.size / 2 if self.iterations > 1 else scale
            self.size = max(wanted, narrowed) if wanted else scale
            if self.size <= _ROUNDING * abs(fitted - fitted.mean()).mean():
                break
            forces, similarity = _pair_forces(errors / self.size, shifts)
            if not similarity.any():
                raise BlockError(
                    "is so small that no two errors are close.", parameter="kernel_size"
                )
            # R is costly, so it is kept for as long as the kernel stays and the steps shrink.
            same_size = 1 / _SAME_SIZE < size_of_inverse / self.size < _SAME_SIZE
            if not (same_size and changes[-1] < changes[-2] / 2):
                centred = windows - similarity @ windows / similarity.sum()
                curvature = gram(centred * np.sqrt(similarity)[:, None])
                inverse = np.linalg.pinv(curvature, rcond=_ROUNDING, hermitian=True)
                size_of_inverse = self.size
            slope = (forces.conj() @ centred).conj()
            step = inverse @ slope
            changes.append(np.vdot(step, slope).real / similarity.sum())
            if changes[-1] < _SETTLED**2 and wanted in (0, self.size):
                break
            taps += step * self.size
        self.context.progress(1)
        return taps

    def report(self) -> dict[str, Any]:
        return {"kernel_size": self.size, "bias": self.bias, "iterations": self.iterations}
