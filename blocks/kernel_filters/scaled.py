"""What every model has around its compiled loop: centring, scaling and the check for divergence."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, state

from ..common.models import CheckedModel
from ..maths.running_scale import WINDOW, running_scale, scale_memory
from ..maths.tiles import aligned
from .loop import Batch, ErrorState

MAX_POINT = 4096
"""The most numbers in one input point."""
_FAR = 1e15  # beyond every kernel, and its square still fits single precision
_WORK_AT_A_TIME = 2**27  # multiplications between two looks at whether the run was stopped
_SMALL_ARRAY = 128  # numbers; only longer arrays are copied to start on a cache line
NONE = np.empty(0)
"""Stands for targets that are not to be learned, and variances that are not wanted."""


class ScaledModel(CheckedModel):
    """A model that works in units of its own, and the calls of its compiled loop.

    A subclass such as `_KLMS` supplies the model itself: `reset`, `model`, `loop` and `cost`.
    """

    loop: ClassVar[Callable[[Any, ErrorState, Batch], int]]
    """The model's compiled loop, from `learning_loop`."""
    error_limit: ClassVar[float] = 1e3
    """An error of this many times the largest target means that the model has diverged."""
    single_precision: ClassVar[bool] = False
    """Whether the model is stable in float32. If not, it computes in double on any signal."""

    centre: NDArray[Any] = state(learned=True)
    unit: NDArray[Any] = state(learned=True)
    """Each channel reaches the model as (x − centre) / unit. Zeros until the warm-up ends."""
    level: float = state(0.0, learned=True)
    """The offset of the targets, which the model does not have to learn."""
    recent_errors: NDArray[Any] = state(learned=True)
    largest_target: NDArray[Any] = state(learned=True)

    precision: np.dtype[Any] = state()
    window: int = state()
    channels: int = state()
    lag: int = state()
    """By how many steps learning trails prediction: the horizon less one."""

    def reset(self) -> None:
        """Make the arrays of a model that has learned nothing."""
        raise NotImplementedError

    def model(self) -> Any:
        """Return the named tuple of settings and arrays that `loop` takes."""
        raise NotImplementedError

    def cost(self) -> int:
        """Return roughly how many multiplications one step takes."""
        raise NotImplementedError

    def given_unit(self) -> float | None:
        """Return the unit of the inputs if the user chose one, and else None."""
        return None

    def choose_unit(self, points: NDArray[Any]) -> float:
        """Return the automatic unit, given points in which each channel's spread is 1."""
        return 1.0

    def is_robust(self) -> bool:
        """Return whether the loop weighs each error by its correntropy."""
        return False

    @property
    def point_size(self) -> int:
        return self.window * self.channels

    @property
    def steps_at_a_time(self) -> int:
        """The number of steps between two chances to stop the run."""
        return max(_WORK_AT_A_TIME // self.cost(), 1)

    @property
    def warm(self) -> bool:
        """Whether the scale has been chosen, so that the model can run."""
        return bool(self.unit[0])

    def prepare(self, dtype: np.dtype[Any], window: int, channels: int, horizon: int) -> None:
        """Do the shared part of `setup`. A filter's horizon is 0."""
        self.window, self.channels, self.lag = window, channels, max(horizon - 1, 0)
        if self.point_size > MAX_POINT:
            raise BlockError(f"{window} samples of {channels} channels exceed {MAX_POINT} inputs.")
        self.precision = dtype if self.single_precision else np.dtype(float)
        self.expect_layout([window, channels, horizon])
        self.centre, self.unit = np.zeros((2, channels))
        self.recent_errors, self.largest_target = scale_memory(), np.zeros(1)
        self.reset()

    def describe_layout(self, layout: Any) -> str:
        window, channels, horizon = layout
        return f"{window} samples, {channels} channel(s) and horizon {horizon}"

    def align(self) -> None:
        """Move the model's long arrays onto cache lines, where SIMD updates are faster."""
        for name, value in vars(self).items():
            if type(value) is np.ndarray and value.size > _SMALL_ARRAY and value.ctypes.data % 64:
                setattr(self, name, aligned(value))

    def learn_afresh(self, points: NDArray[Any], targets: NDArray[Any]) -> None:
        """Forget everything, and learn these training samples in the present units."""
        self.reset()
        self.align()
        targets = targets - self.level
        if self.is_robust():  # an empty model's errors are the targets, so start from their scale
            for magnitude in abs(targets[-WINDOW:]):
                running_scale(self.recent_errors, magnitude)
        signal, size = self._scaled(points.reshape(-1, self.channels)), self.point_size
        for first in range(0, len(targets), self.steps_at_a_time):
            some = targets[first : first + self.steps_at_a_time]
            self._call_loop(
                0, Batch(signal[first * size :], size, size, 0, some, some.copy(), NONE)
            )
            self.context.progress((first + len(some)) / len(targets))

    def run(
        self,
        first: int,
        signal: NDArray[Any],
        targets: NDArray[Any],
        output: NDArray[Any],
        variance: NDArray[Any],
    ) -> None:
        """Run the model on one stretch, converting to its units and back."""
        scaled = self._scaled(signal[: len(output) + self.window - 1 + self.lag])
        geometry = self.channels, self.point_size, self.lag * self.channels
        targets = np.subtract(targets, self.level, dtype=float)
        estimates, variances = np.empty(len(output)), np.empty(len(variance))
        self._call_loop(first, Batch(scaled, *geometry, targets, estimates, variances))
        output[:], variance[:] = estimates + self.level, variances

    def predict(self, signal: NDArray[Any]) -> NDArray[Any]:
        """Return the output for each window of a signal, without learning."""
        estimates = np.empty(len(signal) - self.window + 1)
        geometry = self.channels, self.point_size, 0
        self._call_loop(0, Batch(self._scaled(signal), *geometry, NONE, estimates, NONE))
        return estimates + self.level

    def _scaled(self, signal: NDArray[Any]) -> NDArray[Any]:
        """Return the signal in the model's units and precision, as a flat array."""
        scaled: NDArray[Any] = ((signal - self.centre) / self.unit).clip(-_FAR, _FAR)
        return scaled.astype(self.precision, copy=False).reshape(-1)

    def _call_loop(self, first: int, batch: Batch) -> None:
        """Run the compiled loop on a batch that begins at step `first`, and report divergence."""
        errors = ErrorState(
            self.is_robust(), self.error_limit, self.recent_errors, self.largest_target
        )
        done = type(self).loop(self.model(), errors, batch)
        if done < len(batch.estimates):
            raise BlockError(f"diverged. {self.spec.traits.remedy}", first + done)
