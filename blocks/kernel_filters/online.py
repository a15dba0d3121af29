"""What surrounds every model: warming up, centring and scaling, freezing, saving."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Param, state

from ..common.models import CheckedModel
from ..maths.running_scale import WINDOW, running_scale, scale_memory
from ..maths.tiles import aligned
from .calibration import (
    MOST_POINTS,
    STILL_OUT_OF_RANGE,
    WarmUp,
    extent,
    quantile,
    steps_in_range,
    thinned,
)
from .loop import Batch, ErrorState

MAX_POINT = 4096
"""The most numbers in one input point."""
FEWEST_SAMPLES = 8
"""The fewest training samples from which a scale is chosen."""
_FAR = 1e15  # beyond every kernel, and its square still fits single precision
_WORK_AT_A_TIME = 2**27  # multiplications between two looks at whether the run was stopped
_SMALL_ARRAY = 128  # numbers; only longer arrays are copied to start on a cache line
_NONE = np.empty(0)

Criterion = Annotated[
    Literal["mse", "mcc"],
    Param(
        "What to optimise: the squared error, or correntropy, which ignores impulses in the target"
    ),
]


class OnlineModel(CheckedModel):
    """Learns targets from windows of a signal, one sample at a time.

    A block has two parents below this class. One, such as `_KLMS`, supplies the model: `reset`,
    `model`, `loop` and `cost`. The other, `Filter` or `Predictor`, supplies the ports and calls
    `advance`.

    A run begins with a warm-up, in which samples are collected and the output is the running mean.
    They set the centre, the unit and the level, and are then learned. If the signal later outgrows
    that scale, another warm-up is collected and the model starts again.
    """

    offset: Annotated[
        float | Auto, Param("Constant level of the target; `auto` is its median over the warm-up")
    ] = "auto"
    warm_up: Annotated[
        int,
        Param(
            "Length of the warm-up, from which the `auto` values are chosen",
            unit="samples",
            ge=FEWEST_SAMPLES,
            le=10_000,
        ),
    ] = 100
    train_for: Annotated[
        int | None,
        Param("Time after which the model freezes; empty to keep learning", unit="samples", ge=1),
    ] = None
    frozen: Annotated[bool, Param("Use the model without changing it", live=True)] = False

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
    incomplete: int = state()
    """The number of first steps, whose windows reach back before the signal."""
    collected: WarmUp | None = state()
    """The training samples of a warm-up that is in progress."""
    reach: NDArray[Any] | None = state()
    """How far from the centre the signal is expected; None if the scale is given or loaded."""
    earlier: NDArray[Any] = state()
    """Points of the previous warm-up, so that the next covers them too."""
    range_counts: NDArray[Any] = state()
    """The state of `steps_in_range`."""
    restarts: int = state(0)
    sums: NDArray[Any] = state(np.zeros(2))
    """The sum of the `counted` targets and that of their squares, for the running mean."""
    counted: int = state(0)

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
        self.incomplete = window - 1 + horizon + self.lag
        self.expect_layout([window, channels, horizon])
        self.centre, self.unit = np.zeros((2, channels))
        self.recent_errors, self.largest_target = scale_memory(), np.zeros(1)
        self.earlier, self.range_counts = np.empty((0, self.point_size)), np.zeros(2, np.int64)
        self.reset()
        if self.offset != "auto":
            self.level = self.offset
            self.unit[:] = self.given_unit() or 0  # with both given there is no warm-up
        if self.frozen and not self.load_from:
            self._require_training(0, "frozen")
        if self.train_for and not self.load_from:
            self._require_training(self.train_for, "train_for")

    def describe_layout(self, layout: Any) -> str:
        window, channels, horizon = layout
        return f"{window} samples, {channels} channel(s) and horizon {horizon}"

    def begin(self) -> None:
        self.require_model()
        if not self.warm:
            self.collected = WarmUp(self.point_size)
        elif (given := self.given_unit()) and (self.unit != given).any():
            raise BlockError("differs from the loaded model's.", parameter="kernel_size")
        elif self.offset not in ("auto", self.level):
            raise BlockError("differs from the loaded model's.", parameter="offset")
        else:
            self._align()

    def _align(self) -> None:
        """Move the model's long arrays onto cache lines, where SIMD updates are faster."""
        for name, value in vars(self).items():
            if type(value) is np.ndarray and value.size > _SMALL_ARRAY and value.ctypes.data % 64:
                setattr(self, name, aligned(value))

    def advance(
        self,
        signal: NDArray[Any],
        targets: NDArray[Any],
        output: NDArray[Any],
        variance: NDArray[Any] | None = None,
    ) -> None:
        """Give output n from the window at `signal[n + lag]`, then learn the one at `signal[n]`.

        The steps are cut into stretches within which nothing changes: the warm-up, learning or
        being frozen.
        """
        done = 0
        while done < len(output):
            step, count = self.position + done, min(len(output) - done, self.steps_at_a_time)
            learning = not self.frozen and (self.train_for is None or step < self.train_for)
            if not learning:
                self.end_warm_up("frozen" if self.frozen else "train_for")
            elif self.train_for:
                count = min(count, self.train_for - step)
            if step < self.incomplete:
                count = min(count, self.incomplete - step)
            elif learning:
                count = self._collect_or_watch(signal[done:], targets[done : done + count])

            now = slice(done, done + count)
            results = output[now], _NONE if variance is None else variance[now]
            if step < self.incomplete or not self.warm:
                self._give_mean(step, targets[now], *results)
            else:
                self._run(done, signal[done:], targets[now] if learning else _NONE, *results)
            if self.collected and len(self.collected.points) == self.warm_up:
                self._complete_warm_up(self.collected)
            done += count
            self.context.progress(done / len(output))

    def _collect_or_watch(self, signal: NDArray[Any], targets: NDArray[Any]) -> int:
        """Collect a warm-up, or else watch whether the signal outgrows its scale.

        Returns how many steps may pass before that has to be decided again.
        """
        if self.collected:
            points = sliding_window_view(signal.reshape(-1), self.point_size)[:: self.channels]
            return self.collected.collect(points[: len(targets)], targets, self.warm_up)
        if self.reach is None:
            return len(targets)
        newest = signal[self.window - 1 :][: len(targets)].astype(float)
        count = steps_in_range(newest, self.centre, self.reach, self.range_counts)
        if count < len(targets):
            self.collected, self.range_counts[:] = WarmUp(self.point_size), 0
        return count

    def _complete_warm_up(self, collected: WarmUp) -> None:
        """Start the model from a full warm-up, unless the loud burst that began it has ended."""
        self.collected = None
        if self.reach is not None:
            newest = collected.points[:, -self.channels :]
            if (abs(newest - self.centre) > self.reach).any(axis=1).mean() < STILL_OUT_OF_RANGE:
                return
            self.restarts += 1
        self._start_from(collected.points, collected.targets)

    def end_warm_up(self, cause: str) -> None:
        """Start the model from the samples so far, as the parameter `cause` needs one now."""
        collected, self.collected = self.collected, None
        if collected and not self.warm:
            self._require_training(self.counted + self.lag, cause)
            if len(collected.points) == 1 and cause in ("train_for", "frozen"):
                self.context.warn("was frozen after seeing only a constant. Train for longer.")
            self._start_from(collected.points, collected.targets)

    def _require_training(self, samples: int, cause: str) -> None:
        if samples < (least := self.incomplete + FEWEST_SAMPLES):
            raise BlockError(
                f"needs a trained model, but training is too short: it takes at least {least} "
                "samples. Train for longer, or give load_from.",
                parameter=cause,
            )

    def _start_from(self, points: NDArray[Any], targets: NDArray[Any]) -> None:
        """Choose the `auto` values from these training samples, and then learn them."""
        covered = np.concatenate([self.earlier, points])
        self.earlier = thinned(covered, MOST_POINTS // 2)
        windows = covered.reshape(len(covered), self.window, self.channels)
        self.centre, spread, reach = extent(windows.reshape(-1, self.channels))
        if given := self.given_unit():
            self.unit[:] = given
        else:
            self.unit = spread * self.choose_unit((windows / spread).reshape(covered.shape))
            self.reach = reach
        if self.offset == "auto":
            self.level = float(quantile(targets, 0.5))
        self.reset()
        self._align()
        targets = targets - self.level
        if self.is_robust():  # an empty model's errors are the targets, so start from their scale
            for magnitude in abs(targets[-WINDOW:]):
                running_scale(self.recent_errors, magnitude)
        signal, size = self._scaled(points.reshape(-1, self.channels)), self.point_size
        for first in range(0, len(targets), self.steps_at_a_time):
            some = targets[first : first + self.steps_at_a_time]
            self._call_loop(
                0, Batch(signal[first * size :], size, size, 0, some, some.copy(), _NONE)
            )
            self.context.progress((first + len(some)) / len(targets))

    def _give_mean(
        self, step: int, targets: NDArray[Any], output: NDArray[Any], variance: NDArray[Any]
    ) -> None:
        """Output the mean of the earlier targets. The first `lag` of them are only padding."""
        values = targets.astype(float)
        padding = max(self.lag - step, 0)
        counts = self.counted + np.maximum(np.arange(len(targets) + 1) - padding, 0)
        sums = np.concatenate([self.sums[:, None], [values, values * values]], axis=1).cumsum(1)
        means, squares = sums[:, :-1] / np.maximum(counts[:-1], 1)
        output[:] = np.where(counts[:-1], means, self.level)
        if len(variance):
            variance[:] = np.maximum(squares - means**2, 0)
        self.sums, self.counted = sums[:, -1], int(counts[-1])

    def _run(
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
        self._call_loop(0, Batch(self._scaled(signal), *geometry, _NONE, estimates, _NONE))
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

    def finish(self) -> None:
        if self.warm or not self.collected or len(self.collected.points) == 1:
            return  # a constant signal has no scale to learn
        if self.save_to:
            self.end_warm_up("save_to")
        elif self.position > 1:
            self.context.warn(
                f"the signal ended within the warm-up of {self.warm_up} samples, so the output is "
                "only the running mean. Lower warm_up, or give a longer signal."
            )

    def report(self) -> dict[str, Any]:
        return {"offset": self.level} | ({"restarts": self.restarts} if self.restarts else {})
