"""The echo canceller's block, and the loop that runs its stages on each frame."""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np

from corrflow.runtime import (
    Auto,
    Block,
    BlockError,
    In,
    Inlet,
    Out,
    Outlet,
    Param,
    Real,
    kernel,
    state,
)

from . import kalman, monitor
from .delay import SEARCH, SPARE, find_lost_echo, follow_onset
from .drift import LINE, drift_in_frame, extend_line
from .spectra import (
    Bins,
    FarEnd,
    add_far_frame,
    band_powers,
    empty_far_end,
    plan_bins,
    transform_second_half,
)
from .transform import Array, inverse

LATENCY = 0.016
"""In seconds. A frame is the largest power of 2 in samples that is no longer."""
USUAL_RATE = 16_000
"""What a signal without a rate is taken to have."""
MAX_FRAMES = 1024
"""The limit of `length` and of `max_delay`, each. It is over 8 s."""
_LARGEST_FRAME = 4096
_AUTO_LENGTH = 0.256  # seconds, in which the echo of a living room falls by about 40 dB
_FEWEST_PARTITIONS = 4  # so that the onset can move by one without losing the echo
_FRAMES_AT_ONCE = 2048  # about 30 ms of work between two looks at the Stop button
_OFFSET_FRAMES = 64  # the microphone's offset and drift are fitted to a second of errors
_OFFSET_LIMIT = 10  # times the usual change of that mean; a larger one is an impulse
_LOUDER = 0.25  # the share by which a frame's energy may grow, if earlier ones have lost as much

_PROGRESS = np.dtype(
    [
        ("frames", "i8"),
        ("first", "i8"),  # the lag of the first partition, in frames
        ("wander", "f8"),  # the mean distance of a frame's mean error from the offset
        ("heard", "f8"),  # the energy of `desired` so far
        ("removed", "f8"),  # by how much that of `error` is less
    ]
)


class _Stages(NamedTuple):
    bins: Bins
    far: FarEnd
    path: kalman.Path
    innovation: kalman.Innovation
    monitor: monitor.Monitor
    search: Array
    offset: Array
    progress: Array


def _call_example(length: int) -> dict[str, Array]:
    far, near = np.random.default_rng(0).standard_normal((2, length))
    return {"x": far, "desired": 0.5 * np.roll(far, 40) + 0.01 * near}


class EchoCanceller(Block, example_inputs=_call_example):
    """Remove a loudspeaker's echo from a microphone, also while the near end talks.

    `x` is the far end, which the loudspeaker plays, and `desired` is the microphone. `output` is
    the estimated echo, and `error` the microphone without it. A partitioned frequency-domain
    Kalman filter (Kuech, Mabande and Enzner, 2014) learns the echo path, with a correntropy weight
    on the error in each band. It finds the echo's delay, and learns again when the path changes.

    It works on frames of at most 16 ms. Up to the end of any frame, `error` has no more energy than
    `desired`. The filter is linear, so the distortion of a loudspeaker stays in `error`.

    >>> far, near = np.random.default_rng(0).standard_normal((2, 48_000))
    >>> microphone = 0.5 * np.r_[np.zeros(3000), far[:-3000]] + 0.01 * near
    >>> error = EchoCanceller()(far, microphone, rate=16_000).error
    >>> print(f"{microphone.std():.1f} {error[-8000:].std():.2f}")
    0.5 0.01
    """

    length: Annotated[
        int | Auto,
        Param("How long the echo lasts after its delay; `auto` is 256 ms", unit="samples", ge=1),
    ] = "auto"
    max_delay: Annotated[
        float, Param("The longest delay of the echo to look for", unit="s", ge=0, le=100)
    ] = 0.5

    kernel_width: ClassVar[float] = 1.0
    """σ of the correntropy weights, over the rms of a band's recent errors."""

    stages: _Stages = state()
    frame: int = state()
    rate: float = state()

    def setup(self, x: Inlet, desired: Inlet, output: Outlet, error: Outlet) -> None:
        self.rate = x.signal.rate or desired.signal.rate or USUAL_RATE
        longest = min(max(LATENCY * self.rate, monitor.WATCHED_BINS), _LARGEST_FRAME)
        self.frame = frame = 2 ** int(math.log2(longest))
        length = _AUTO_LENGTH * self.rate if self.length == "auto" else self.length
        for name, samples in ("length", length), ("max_delay", self.max_delay * self.rate):
            if samples > (most := MAX_FRAMES * frame):
                raise BlockError(
                    f"must be at most {most:,} samples, or {most / self.rate:.3g} s.",
                    parameter=name,
                )
        partitions = max(math.ceil(length / frame) + SPARE, _FEWEST_PARTITIONS)
        lags = partitions + math.ceil(self.max_delay * self.rate / frame)
        self.stages = _Stages(
            plan_bins(frame),
            empty_far_end(lags, frame),
            kalman.empty_path(partitions, frame),
            kalman.empty_innovation(frame),
            monitor.empty_monitor(lags),
            np.zeros(1, SEARCH),
            np.zeros(1, LINE),
            np.zeros(1, _PROGRESS),
        )
        for inlet in x, desired:  # in double precision, no level of a float32 signal is extreme
            inlet.frame, inlet.batch, inlet.dtype = frame, True, np.dtype(float)
        output.unit = error.unit = desired.signal.unit

    def work(self, x: In[Real], desired: In[Real], output: Out[Real], error: Out[Real]) -> None:
        size = _FRAMES_AT_ONCE * self.frame
        for first in range(0, len(x), size):
            part = slice(first, first + size)
            _cancel(
                self.stages, self.kernel_width, x[part], desired[part], output[part], error[part]
            )

    def report(self) -> dict[str, Any]:
        """Return the time of the strongest tap in seconds, and how much quieter `error` is."""
        path, progress = self.stages.path, self.stages.progress[0]
        if not path.energies.any():
            return {"reduction_db": 0.0}
        taps = path.weights.copy()
        for partition in taps:
            inverse(self.stages.bins.transform, partition)
        peak = progress["first"] * self.frame + abs(taps[:, : self.frame]).argmax()
        left = max(1 - progress["removed"] / progress["heard"], np.finfo(float).eps)
        return {"delay": float(peak / self.rate), "reduction_db": -10 * math.log10(left)}

    def finish(self) -> None:
        if self.position and not self.stages.path.energies.any():
            self.context.warn(
                "found no echo. Check that `x` is the far end and `desired` the microphone, and "
                "that the echo comes after the far end, by at most max_delay."
            )


@kernel(inline=False)
def _cancel(
    stages: _Stages, kernel_width: float, x: Array, desired: Array, output: Array, error: Array
) -> None:
    """Run the stages on whole frames, and on a last one that may be short."""
    bins, far, path, innovation = stages.bins, stages.far, stages.path, stages.innovation
    progress, frame = stages.progress[0], len(bins.order)
    for start in range(0, len(x), frame):
        heard = desired[start : start + frame]
        add_far_frame(far, bins, progress.frames, x[start : start + frame])
        monitor.watch_far_frame(stages.monitor, far, bins.order, progress.frames)
        kalman.predict(path, far, progress.frames - progress.first, innovation)
        inverse(bins.transform, innovation.echo)
        echo = innovation.echo[frame:]
        gain, energy = _safe_gain(stages.progress, heard, echo)
        for n in range(len(heard)):
            output[start + n], error[start + n] = gain * echo[n], heard[n] - gain * echo[n]
        if len(heard) == frame and energy > 0:  # a muted microphone says nothing about the path
            _transform_error(stages, heard)
            _learn(stages, kernel_width)
            _follow_delay(stages)
        progress.frames += 1


@kernel(inline=False, reorder=True)
def _safe_gain(account: Array, heard: Array, echo: Array) -> tuple[float, float]:
    """Return how much of the echo can be subtracted, and the energy of the frame that was heard.

    By chance the true echo can cancel some of the near end, so a frame may grow a little.
    """
    progress, energy, product, power = account[0], 0.0, 0.0, 0.0
    for n in range(len(heard)):
        energy += heard[n] ** 2
        product += heard[n] * echo[n]
        power += echo[n] ** 2
    gain, allowed = 1.0, max(min(progress.removed, _LOUDER * energy), 0.0)
    if power - 2 * product > allowed:  # solve g²·power − 2g·product = allowed
        gain = product / power + math.sqrt((product / power) ** 2 + allowed / power)
    progress.heard += energy
    progress.removed += gain * (2 * product - gain * power)
    return gain, energy


@kernel(reorder=True)
def _transform_error(stages: _Stages, heard: Array) -> None:
    """Take the spectra of the estimated echo and of the error, less the microphone's offset."""
    innovation, offset, frame = stages.innovation, stages.offset, len(heard)
    echo, error, total = innovation.echo[frame:], innovation.error[frame:], 0.0
    for n in range(frame):
        total += heard[n] - echo[n]
    _follow_offset(offset, stages.progress, total / frame)
    drift, rise = drift_in_frame(offset, frame)
    first = offset[0].mean + drift
    for n in range(frame):
        error[n] = heard[n] - echo[n] - first - rise * n
    transform_second_half(stages.bins, innovation.echo)
    transform_second_half(stages.bins, innovation.error)
    band_powers(stages.bins, innovation.error, innovation.powers)


@kernel
def _follow_offset(offset: Array, account: Array, mean: float) -> None:
    """Move the microphone's offset towards a frame's mean error, but not far for one impulse."""
    progress, line = account[0], offset[0]
    expected = line.mean + line.slope * (line.age + 1)
    limit = _OFFSET_LIMIT * progress.wander if progress.wander > 0 else np.inf
    change = min(max(mean - expected, -limit), limit)
    extend_line(offset, expected + change, _OFFSET_FRAMES)
    progress.wander += (abs(change) - progress.wander) / line.frames


@kernel
def _learn(stages: _Stages, kernel_width: float) -> None:
    """Take the Kalman step, then raise the variances where the monitor finds echo in the error."""
    path, innovation, watcher = stages.path, stages.innovation, stages.monitor
    number, first = stages.progress[0].frames, stages.progress[0].first
    kalman.weigh_errors(innovation, kernel_width)
    kalman.correct(path, stages.far, number - first, innovation)
    kalman.constrain(path, stages.bins.transform, number)
    monitor.watch_error(watcher, innovation, stages.bins.order, number - first)
    monitor.measure_coherences(watcher, number, first, first + len(path.energies))
    mismatch = monitor.measure_mismatch(watcher, innovation)
    if mismatch:
        monitor.drop_mismatch(path, mismatch)
    monitor.raise_variances(path, watcher, first, mismatch)


@kernel
def _follow_delay(stages: _Stages) -> None:
    """Start afresh on an echo beyond the partitions, or slide them to the onset of their own."""
    progress, energies = stages.progress[0], stages.path.energies
    lost = find_lost_echo(stages.search, stages.monitor, energies, progress.first)
    first = lost - SPARE if lost >= 0 else follow_onset(energies, progress.first)
    first = min(max(first, 0), len(stages.monitor.missed) - len(energies))
    if first != progress.first:
        kalman.slide(stages.path, len(energies) if lost >= 0 else first - progress.first)
        progress.first = first
