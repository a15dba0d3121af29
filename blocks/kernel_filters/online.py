"""The phases that every model goes through: warming up, learning, starting again and freezing."""

import copy
import enum
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, Param, state

from ..maths.robust import quantile
from .calibration import (
    LOUD_AGAIN,
    MOST_POINTS,
    Scale,
    Verdict,
    WarmUp,
    Watch,
    extent,
    steps_in_scale,
    thinned,
    typical_step,
)
from .scaled import NONE, ScaledModel

FEWEST_SAMPLES = 8
"""The fewest training samples from which a scale is chosen."""

Criterion = Annotated[
    Literal["mse", "mcc"],
    Param(
        "What to optimise: the squared error, or correntropy, which ignores impulses in the target"
    ),
]


class Phase(enum.Enum):
    """What a model does with the next samples.

    WARMING_UP ──► LEARNING ◄──► REVIEWING, and from any of them to FROZEN and back to LEARNING
    """

    WARMING_UP = enum.auto()
    """There is no model yet. Samples are collected, and the output is their running mean."""
    LEARNING = enum.auto()
    """The model predicts and learns, while the signal is watched for a change of scale."""
    REVIEWING = enum.auto()
    """The scale seems to have changed. The model goes on while a new warm-up is collected."""
    FROZEN = enum.auto()
    """The model only predicts."""


class SetAside(NamedTuple):
    """The model of a loud signal, kept through a quiet spell such as a pause in speech."""

    fields: dict[str, Any]
    scale: Scale
    learned: int


class OnlineModel(ScaledModel):
    """Learns targets from windows of a signal, one sample at a time.

    A block has two parents below this class. One, such as `_KLMS`, supplies the model. The other,
    `Filter` or `Predictor`, supplies the ports and calls `advance`.

    The samples of a warm-up set the centre, the unit and the level, and are then learned. If the
    signal later outgrows that scale, or falls far below it, the model starts again from another.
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

    phase: Phase = state(Phase.WARMING_UP)
    incomplete: int = state()
    """The number of first steps, whose windows reach back before the signal."""
    collected: WarmUp = state()
    """The training samples so far, while WARMING_UP or REVIEWING."""
    scale: Scale | None = state()
    """What the `auto` kernel size was chosen for; None if the size is given or loaded."""
    watch: Watch = state()
    set_aside: SetAside | None = state()
    learned: int = state(0)
    """The samples that the present model has learned."""
    restarts: int = state(0)
    sums: NDArray[Any] = state(np.zeros(2))
    """The sum of the `counted` targets and that of their squares, for the running mean."""
    counted: int = state(0)

    def prepare(self, dtype: np.dtype[Any], window: int, channels: int, horizon: int) -> None:
        super().prepare(dtype, window, channels, horizon)
        self.incomplete = window - 1 + horizon + self.lag
        self.collected = WarmUp(self.point_size)
        self.watch = Watch(np.zeros(3, np.int64), np.zeros(channels))
        if self.offset != "auto":
            self.level = self.offset
            self.unit[:] = self.given_unit() or 0  # with both given there is no warm-up
        if self.frozen and not self.load_from:
            self._require_training(0, "frozen")
        if self.train_for and not self.load_from:
            self._require_training(self.train_for, "train_for")

    def begin(self) -> None:
        self.require_model()
        if not self.warm:
            return
        if (given := self.given_unit()) and (self.unit != given).any():
            raise BlockError("differs from the loaded model's.", parameter="kernel_size")
        if self.offset not in ("auto", self.level):
            raise BlockError("differs from the loaded model's.", parameter="offset")
        self.align()
        self._enter(Phase.LEARNING)

    def _enter(self, phase: Phase) -> None:
        """Begin a phase, with nothing collected or counted."""
        self.phase, self.collected, self.watch.counts[:] = phase, WarmUp(self.point_size), 0

    def advance(
        self,
        signal: NDArray[Any],
        targets: NDArray[Any],
        output: NDArray[Any],
        variance: NDArray[Any] | None = None,
    ) -> None:
        """Give output n from the window at `signal[n + lag]`, then learn the one at `signal[n]`.

        The steps are cut into stretches, within each of which the phase stays the same.
        """
        done = 0
        while done < len(output):
            step, count = self.position + done, min(len(output) - done, self.steps_at_a_time)
            count = self._follow_freezing(step, count)
            if step < self.incomplete:
                count = min(count, self.incomplete - step)
            elif self.phase is not Phase.FROZEN:
                count = self._observe(signal[done:], targets[done : done + count])

            now = slice(done, done + count)
            results = output[now], NONE if variance is None else variance[now]
            if step < self.incomplete or self.phase is Phase.WARMING_UP:
                self._give_mean(step, targets[now], *results)
            elif self.phase is Phase.FROZEN:
                self.run(done, signal[done:], NONE, *results)
            else:
                self.run(done, signal[done:], targets[now], *results)
                self.learned += count
            if len(self.collected.points) == self.warm_up:
                self._complete_warm_up()
            done += count
            self.context.progress(done / len(output))

    def _follow_freezing(self, step: int, count: int) -> int:
        """Enter or leave FROZEN as the settings ask. Returns for how many steps that holds."""
        if self.frozen or (self.train_for and step >= self.train_for):
            if self.phase is not Phase.FROZEN:
                self.end_warm_up("frozen" if self.frozen else "train_for")
                self._keep_better_trained()
                self._enter(Phase.FROZEN)
            return count
        if self.phase is Phase.FROZEN:
            self._enter(Phase.LEARNING)
        return min(count, self.train_for - step) if self.train_for else count

    def _observe(self, signal: NDArray[Any], targets: NDArray[Any]) -> int:
        """Collect or watch the next samples. Returns how many pass before the phase may change."""
        newest = signal[self.window - 1 :][: len(targets)].astype(float)
        count = self._steps_of_quiet(newest)
        if self.phase is not Phase.LEARNING:
            points = sliding_window_view(signal.reshape(-1), self.point_size)[:: self.channels]
            return self.collected.collect(points[:count], targets[:count], self.warm_up)
        fitting = steps_in_scale(newest[:count], self.scale, self.watch) if self.scale else count
        if fitting < count:
            self._enter(Phase.REVIEWING)
        return fitting

    def _steps_of_quiet(self, newest: NDArray[Any]) -> int:
        """Return how many samples precede the end of a quiet spell, and end it if that is now."""
        if self.set_aside:
            limit = LOUD_AGAIN * self.set_aside.scale.reach
            is_loud = (abs(newest - self.centre) > limit).any(axis=1)
            if is_loud[0]:
                self._take_back(self.set_aside)
            elif is_loud.any():
                return int(is_loud.argmax())
        return len(newest)

    def _take_back(self, kept: SetAside) -> None:
        for name, value in kept.fields.items():
            setattr(self, name, value)
        self.scale, self.learned, self.set_aside = kept.scale, kept.learned, None
        self.align()
        self._enter(Phase.LEARNING)

    def _keep_better_trained(self) -> None:
        """Before freezing or saving, give up the model of a quiet spell that was the shorter."""
        if self.set_aside and self.set_aside.learned > self.learned:
            self._take_back(self.set_aside)

    def _complete_warm_up(self) -> None:
        """Start the model from a full warm-up, unless a review finds that the scale still fits."""
        if self.scale is None:
            self._start()
            return
        verdict = self.scale.judge(self.collected.points[:, -self.channels :])
        if verdict is Verdict.FITS:
            self._enter(Phase.LEARNING)
            return
        if verdict is Verdict.QUIET and not self.set_aside:
            names = [name for name, field in self.spec.state.items() if field.learned]
            fields = {name: copy.copy(getattr(self, name)) for name in names}
            self.set_aside = SetAside(fields, self.scale, self.learned)
        self.restarts += 1
        self._start(covering=self.scale if verdict is Verdict.OUTGROWN else None)

    def end_warm_up(self, cause: str) -> None:
        """Start the model from the samples so far, if the parameter `cause` needs one now."""
        if self.phase is Phase.WARMING_UP:
            self._require_training(self.counted + self.lag, cause)
            if len(self.collected.points) == 1 and cause in ("train_for", "frozen"):
                self.context.warn("was frozen after seeing only a constant. Train for longer.")
            self._start()

    def _require_training(self, samples: int, cause: str) -> None:
        if samples < (least := self.incomplete + FEWEST_SAMPLES):
            raise BlockError(
                f"needs a trained model, but training is too short: it takes at least {least} "
                "samples. Train for longer, or give load_from.",
                parameter=cause,
            )

    def _start(self, covering: Scale | None = None) -> None:
        """Choose the `auto` values from the collected samples, and then learn those."""
        points, targets = self.collected.points, self.collected.targets
        covered = np.concatenate([covering.points, points]) if covering else points
        windows = covered.reshape(len(covered), self.window, self.channels)
        self.centre, spread, reach = extent(windows.reshape(-1, self.channels))
        if given := self.given_unit():
            self.unit[:] = given
        else:
            self.unit = spread * self.choose_unit((windows / spread).reshape(covered.shape))
            step = typical_step(points[:, -self.channels :])
            step = np.maximum(step, covering.step) if covering else step
            self.scale = Scale(self.centre, reach, step, thinned(covered, MOST_POINTS // 2))
        if self.offset == "auto":
            self.level = float(quantile(targets, 0.5))
        self.learn_afresh(points, targets)
        self.learned = len(targets)
        self._enter(Phase.LEARNING)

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

    def finish(self) -> None:
        if self.save_to:
            self._keep_better_trained()
        if self.phase is not Phase.WARMING_UP or len(self.collected.points) == 1:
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
