"""One piece of a recording on its way through the stages of the declicker."""

import math

import numpy as np

from corrflow.runtime import kernel

from ..maths.robust import median
from . import decision, detection, impulses, removal
from .prediction import Array, error_scale

_RUN = np.dtype(
    [("start", np.int64), ("length", np.int64), ("amplitude", float), ("channel", np.int64)]
)
_USUAL_RATE = 44_100  # taken where the signal has none
_RATES = 16_000, 384_000  # others are taken as the nearer of these, which suit the models' sizes
_PIECE_MS = 1500  # long beside the margins, which are examined twice
_CORNER = 4  # samples to either side of a corner in which it looks like an impulse
_FEW = 8  # samples in a repair; every click that rings gets more
_LEAST_STEPS = 8  # a signal counts as quantised if its smallest step occurs this often
_FLICKER = 2.1  # in such steps: from one below the true value to one above, and a little more
_POP = 2.0  # at a sensitivity of 0, a click must be this many times the music's rms


class Sizes:
    """The lengths that follow from the sample rate.

    A signal of 72 kHz or more is treated as several interleaved ones of about 48 kHz, its phases.
    The models then span the same time at every rate, and the work grows only as the rate does.
    """

    def __init__(self, rate: float | None, max_length: int | None) -> None:
        # Speech changes quickly, and a signal without a rate may be speech.
        self.impulse_window = 2048 if rate and rate > 32_000 else 1024
        rate = min(max(rate or _USUAL_RATE, _RATES[0]), _RATES[1])
        self.phases = max(int(rate / 48_000 + 0.5), 1)
        self.ms = round(rate / self.phases / 1000)
        """A millisecond, in samples of one phase."""
        self.longest = (
            math.ceil(max_length / self.phases) if max_length else detection.USUAL_MS * self.ms
        )
        """The longest click, in samples of one phase."""
        reach = max(detection.reach(self.ms, self.longest), removal.reach(self.ms))
        self.margin = (reach + 3 * self.longest) * self.phases
        self.piece = _PIECE_MS * self.ms * self.phases


class Piece:
    """Samples of one or two channels, with a margin at each end. NaN marks the signal's ends.

    `strictness` scales the thresholds; it is 1 by default, and lower finds more.
    """

    def __init__(self, samples: Array, sizes: Sizes, strictness: float, robust: bool) -> None:
        self.sizes, self.strictness, self.robust = sizes, strictness, robust
        missing = np.isnan(samples[:, 0])
        before, after = int(missing.argmin()), int(missing[::-1].argmin())
        self.present = range(before, len(samples) - after)
        inside = samples[before : self.present.stop].T.astype(float, order="C")
        after += -len(samples) % sizes.phases
        padding = [(0, 0), (before, after)]
        self.samples = np.pad(inside, padding, "reflect") if before or after else inside
        """A channel in each row."""
        self.unit = max(inside.max(), -inside.min()) or 1.0
        self.centres = np.array([median(row[::16].copy()) for row in inside])
        by_phase = self.samples.reshape(len(inside), -1, sizes.phases).transpose(2, 0, 1)
        self.x = np.divide(by_phase, self.unit, order="C")
        """The samples by phase, channel and time, centred and in units of their peak."""
        self.x -= self.centres[:, None] / self.unit
        self.y = self.x.copy()
        """The repair so far, laid out likewise."""
        self.candidates = [
            np.concatenate([self._examine(x, y) for x, y in zip(xs, ys, strict=True)])
            for xs, ys in zip(self.x.swapaxes(0, 1), self.y.swapaxes(0, 1), strict=True)
        ]
        """For each channel, those of all its phases, as a click is in all of them."""

    def _examine(self, x: Array, y: Array) -> Array:
        """Refill the impulses in y, and return the candidates for clicks that ring."""
        sizes, least = self.sizes, _quantisation_limit(x)
        if self.strictness > 1:
            least = max(least, _POP * (self.strictness - 1) * error_scale(x))
        if self.robust:
            impulses.replace_spikes(x, y)
        impulses.refill(x, y, sizes.impulse_window, self.strictness, least)
        # The mirror image at a signal's end makes a corner. Only a larger impulse counts there.
        start, end = self.present.start // sizes.phases, self.present.stop // sizes.phases
        for corner in (slice(max(n - _CORNER, 0), n + _CORNER) for n in (start, end)):
            np.copyto(y[corner], x[corner], where=abs(x[corner] - y[corner]) < np.ptp(y[corner]))
        whole = impulses.without_partial_refills(x, y)
        found = detection.candidates(whole, y, sizes.ms, sizes.longest)
        edge = sizes.margin // sizes.phases - sizes.longest
        first, stop = max(start + 4 * _CORNER, edge), min(end - 4 * _CORNER, len(x) - edge)
        found = found[(found["size"] > least) & (found["peak"] >= first) & (found["peak"] < stop)]
        found["size"] /= math.sqrt(sizes.phases)  # the variances of all phases are added
        return found

    def clear_clicks(self) -> float:
        """Return how many clear clicks there are in a channel, on average."""
        counts = [decision.count_clear(found) for found in self.candidates]
        return float(np.mean(counts)) / self.sizes.phases

    def repair(self, wear: float, restored: Array) -> Array:
        """Write the piece without its margins into `restored`, and list the repairs there."""
        sizes = self.sizes
        clicks = decision.choose(self.candidates, wear, self.strictness)
        remove = removal.subtract if self.robust else removal.interpolate
        for x, y in zip(self.x, self.y, strict=True):
            remove(x, y, clicks, sizes.ms, sizes.longest)
        runs = np.concatenate([self._write_back(channel) for channel in range(len(clicks))])
        restored[:] = self.samples[:, sizes.margin : sizes.margin + len(restored)].T
        own = (runs["start"] >= sizes.margin) & (runs["start"] < sizes.margin + len(restored))
        return np.asarray(runs[own])

    def _write_back(self, channel: int) -> Array:
        """Put one channel's repairs into `samples`, and list them."""
        y = self.y[:, channel].T.ravel()
        changed = (self.x[:, channel] != self.y[:, channel]).T.ravel()
        changed[: max(self.present.start, 1)] = changed[min(self.present.stop, len(y) - 1) :] = (
            False
        )
        edges = np.flatnonzero(changed[1:] != changed[:-1]) + 1
        runs = np.empty(len(edges) // 2, _RUN)
        runs["start"], runs["length"], runs["channel"] = edges[::2], np.diff(edges)[::2], channel
        reach = self.sizes.ms * self.sizes.phases
        _write_runs(self.samples[channel], y, runs, self.unit, self.centres[channel], reach)
        return runs


@kernel(inline=False)
def _write_runs(
    samples: Array, y: Array, runs: Array, unit: float, centre: float, reach: int
) -> None:
    """Put each run of y into `samples`, and set its amplitude.

    A repair is limited to the peak of what it replaces. A few samples say little of the level,
    and a click may have lowered them all, so for such a repair those within `reach` count too.
    """
    limits = np.zeros(len(runs))
    for index in range(len(runs)):
        start, stop = runs[index]["start"], runs[index]["start"] + runs[index]["length"]
        around = reach if stop - start < _FEW else 0
        for n in range(max(start - around, 0), min(stop + around, len(y))):
            limits[index] = max(limits[index], abs(samples[n]))
    for index in range(len(runs)):
        run, peak = runs[index], 0.0
        for n in range(run["start"], run["start"] + run["length"]):
            value = min(max(y[n] * unit + centre, -limits[index]), limits[index])
            peak = samples[n] - value if abs(samples[n] - value) > abs(peak) else peak
            samples[n] = value
        run["amplitude"] = peak


@kernel(inline=False)
def _quantisation_limit(signal: Array) -> float:
    """Return the size of a flicker of a quantised signal's last bit, which is no click."""
    smallest, count = np.inf, 0
    for n in range(1, len(signal)):
        step = abs(signal[n] - signal[n - 1])
        if 0 < step < 1.01 * smallest:  # steps within 1% of each other are the same step
            smallest, count = (step, 1) if step < 0.99 * smallest else (smallest, count + 1)
    return _FLICKER * smallest if count >= _LEAST_STEPS else 0.0
