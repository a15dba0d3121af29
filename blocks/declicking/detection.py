"""Finding clicks that ring, and measuring what tells them from impulsive music.

A click cannot be predicted from the sound before it, nor from the sound after it, so it is a peak
in both the forward and the backward prediction error. So are some sounds that must stay:

- Brass, reeds and voices are trains of pulses. A click stands above any train that it could be in.
- A drum or a pluck leaves the sound louder or brighter, or adds partials. A click does not.
"""

import math
from typing import Any

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES, largest, load, maximum, total, zeros

from .prediction import Array, correlate, error_scale, fit_predictor, tukey

CANDIDATE = np.dtype(
    [
        ("peak", np.int64),
        ("start", np.int64),  # the stretch in which the error is raised
        ("stop", np.int64),
        ("size", float),  # roughly the click's peak
        ("loudness", float),  # the size over the rms of the music
        ("height", float),  # the error's peak over its scale to either side
        ("isolation", float),  # the error's peak over that of the strongest train through it
        ("onset", float),  # by what factor the sound or its error is larger afterwards
        ("novelty", float),  # by what factor the sound after it defies the predictor from before
        ("repeats", np.int64),  # if it is loud: on how many of its sides a like peak lies
        ("abrupt", bool),  # it is a burst of wrong samples, from `start` to `stop`, with no tail
    ]
)

USUAL_MS = 3
"""The longest that a record's clicks ring."""
_ORDER = 32
_CELL = 8  # samples; peaks are sought among the cells' largest errors
_HOP_MS, _FIT_MS = 40, 60  # a predictor serves for the first, and is fitted to the second
_PERIOD_MS = 16  # the longest of a train that is sought in the error itself: 62 Hz
_SIDE_MS, _LEVEL_MS = 6, 16  # the error's scale and the sound's level are measured over so long
_RAISED = 4.0  # in scales of the error; Gaussian noise passes it a few times a second
_TALL = 8.0  # lower peaks are many, and too faint to be worth a predictor of their own
_BEND, _BROAD = 3, 12  # samples in which a click rises and falls, and in which a thump does
_SPIKY, _ALIKE = 5.0, 2.5
"""Peaks above the first loudness, and within the second factor of each other in size, may be the
pulses of a tuba or a synthesised bass. Those are too slow and uneven for `_strongest_train`."""
_STEP = 4.0  # a change of the level or of the mean by this factor is a cut or a note's start
_POP = 4.0  # unless the peak there is this many times the louder side's rms
_ABRUPT = 10.0  # the error jumps by this factor at a burst's ends; at a real click's, by under 6
_EDGE = 3  # samples in which it does so, as the outermost may be nearly right by chance
_WRONG = 2.0  # the first of those has at least this many times any error before it
_TINY = 1e-60  # of the piece's peak: stands in for the level of digital silence


def reach(ms: int, longest: int) -> int:
    """Return how near to the ends of its samples `candidates` may miss a peak."""
    return _HOP_MS * ms + _margin(ms, longest)


def candidates(x: Array, refilled: Array, ms: int, longest: int) -> Array:
    """Return the peaks of the prediction error, with what `decision` needs to know of them.

    The predictors are fitted to `refilled`, which is x with fewer wrong samples.
    """
    found = np.empty(len(x) // _CELL, CANDIDATE)
    tapers = tukey(_FIT_MS * ms, 1), tukey(_LEVEL_MS * ms, 1)
    return found[: _list_candidates(x, refilled, *tapers, ms, longest, found)]


@kernel
def _guard(ms: int, longest: int) -> int:
    """Return by how many samples a click may be longer than usual; its sides lie so far off."""
    return max(longest - USUAL_MS * ms, 0)


@kernel
def _margin(ms: int, longest: int) -> int:
    return (2 * _PERIOD_MS + 1) * ms + _ORDER + _guard(ms, longest)


@kernel(inline=False)
def _list_candidates(
    x: Array, refilled: Array, taper: Array, short_taper: Array, ms: int, longest: int, found: Array
) -> int:
    """Fill `found`, and return how many there are."""
    hop, margin, guard, count = _HOP_MS * ms, _margin(ms, longest), _guard(ms, longest), 0
    periods = (ms + guard // 2) // _CELL + 2, _PERIOD_MS * ms // _CELL
    a, reverse = np.empty(_ORDER + 1), np.empty(_ORDER + 1)
    past_a, past_reverse = np.empty(_ORDER + 1), np.empty(_ORDER + 1)
    forward, backward = np.zeros(hop + 2 * margin), np.zeros(hop + 2 * margin)
    for first in range(0, len(x) - len(forward) + 1, hop):
        window = x[first : first + len(forward)]
        fit_predictor(refilled[first + (len(window) - len(taper)) // 2 :], taper, a, reverse)
        correlate(window, reverse, forward[_ORDER:])
        correlate(window, a, backward[:-_ORDER])
        ahead, behind = _cell_peaks(forward), _cell_peaks(backward)
        both, near = _two_sided_peaks(ahead, behind)
        least = _RAISED * error_scale(forward[margin : margin + hop])
        for cell in range(margin // _CELL, (margin + hop) // _CELL):
            peak = both[cell]
            if peak <= max(least, near[cell - 2]) or peak < near[cell + 1]:
                continue
            k = _sharpest(forward, backward, cell)
            early, late = k - ms - guard, k + USUAL_MS * ms + guard  # the click lies between
            before = error_scale(forward[early - _SIDE_MS * ms : early]) + _TINY
            after = error_scale(forward[late - ms : late + (_SIDE_MS - 1) * ms]) + _TINY
            scale = max(before, after)
            if peak < _RAISED * scale:
                continue
            start, stop = _extent(ahead, behind, cell, _RAISED * scale, longest // _CELL)
            train = _strongest_train(near, cell, periods[0], periods[1])
            click = found[count]
            click["start"], click["stop"] = first + min(start, k), first + max(stop, k + 1)
            click["peak"], click["onset"] = first + k, after / before
            click["height"], click["isolation"] = peak / scale, peak / (train + _TINY)
            past, future = window[:early], window[late:]
            _compare_with_music(click, past, window[k - 2 * _BROAD : k + 2 * _BROAD], future, ms)
            if click["height"] > _TALL or click["loudness"] > 1:
                recent = refilled[first + early - len(short_taper) :]
                fit_predictor(recent, short_taper, past_a, past_reverse)
                click["novelty"] *= _novelty(past, future, past_reverse, ms)
                _find_ends(click, window[k - 2 * ms - _ORDER :], past_a, past_reverse, ms)
            count += 1
    return count


@kernel(inline=False)
def _cell_peaks(errors: Array) -> Array:
    peaks = np.empty(len(errors) // _CELL)
    for cell in range(len(peaks)):
        peak = 0.0
        for n in range(_CELL):
            peak = max(peak, abs(errors[np.uint64(cell * _CELL + n)]))
        peaks[cell] = peak
    return peaks


@kernel(inline=False)
def _two_sided_peaks(ahead: Array, behind: Array) -> tuple[Array, Array]:
    """Return the smaller of the two errors in each cell, and the largest of that in three cells.

    A click's forward error may peak a little after it, and its backward error a little before.
    """
    both, near = np.zeros(len(ahead)), np.zeros(len(ahead))
    for cell in range(1, len(ahead) - 1):
        both[cell] = min(max(ahead[cell], ahead[cell + 1]), max(behind[cell], behind[cell - 1]))
    for cell in range(1, len(ahead) - 1):
        near[cell] = max(max(both[cell - 1], both[cell + 1]), both[cell])
    return both, near


@kernel(inline=False)
def _sharpest(forward: Array, backward: Array, cell: int) -> int:
    """Return the sample in or beside a cell at which both errors are largest."""
    k = cell * _CELL
    for n in range(k - _CELL, k + 2 * _CELL):
        if abs(forward[n] * backward[n]) > abs(forward[k] * backward[k]):
            k = n
    return k


@kernel(inline=False)
def _extent(ahead: Array, behind: Array, cell: int, limit: float, most: int) -> tuple[int, int]:
    """Return the range of samples around a cell, of up to `most` cells, whose error is raised.

    The forward error shows sharply where a click starts, and the backward error where it ends.
    """
    start, stop = cell, cell + 1
    while start > max(cell - most, 2) and max(ahead[start - 1], ahead[start - 2]) > limit:
        start -= 1
    while stop < min(start + most, len(behind) - 2) and max(behind[stop], behind[stop + 1]) > limit:
        stop += 1
    return start * _CELL, stop * _CELL


@kernel(inline=False)
def _compare_with_music(click: Any, past: Array, own: Array, future: Array, ms: int) -> None:
    """Fill in a candidate's figures that come from the waveform: its own, and that to each side."""
    before, after = past[-_LEVEL_MS * ms :], future[: _LEVEL_MS * ms]
    (old_mean, earlier), (new_mean, later) = _mean_and_spread(before), _mean_and_spread(after)
    level = max(earlier, later)
    # The music bends too over the length of a thump, so only the excess counts there.
    usual = max(_sharpest_bend(before, _BROAD), _sharpest_bend(after, _BROAD))
    middle = own[2 * _BROAD - _CELL - _BEND : 2 * _BROAD + _CELL + _BEND]
    size = max(_sharpest_bend(middle, _BEND), _sharpest_bend(own, _BROAD) - usual)
    click["size"], click["loudness"] = size, size / level
    click["onset"] = max(click["onset"], later / earlier)

    level_steps = level > _STEP * min(earlier, later) and size < _POP * level
    mean_steps = abs(new_mean - old_mean) > max(_STEP * level, size)
    click["novelty"], click["abrupt"] = math.inf if level_steps or mean_steps else 1.0, False
    like = max(size / _ALIKE, _SPIKY * level)
    click["repeats"] = _repeats(past, future, ms, like) if size > _SPIKY * level else 0


@kernel(inline=False)
def _sharpest_bend(x: Array, lag: int) -> float:
    """Return the largest distance of a sample from the mean of those `lag` to either side."""
    sharpest, inner = zeros(x), x[lag:-lag]
    for n in range(0, len(inner), LANES):
        bends = abs(load(inner, n) - (load(x[: len(inner)], n) + load(x, n + 2 * lag)) / 2)
        sharpest = maximum(sharpest, bends)
    return float(largest(sharpest))


@kernel(inline=False)
def _repeats(past: Array, future: Array, ms: int, least: float) -> int:
    """Return on how many sides of a peak the waveform has another that is larger than `least`."""
    span = (2 * _PERIOD_MS - USUAL_MS) * ms
    before, after = past[-span - 2 * ms : -2 * ms], future[:span]
    return int(_sharpest_bend(before, _BEND) > least) + int(_sharpest_bend(after, _BEND) > least)


@kernel(inline=False)
def _novelty(past: Array, future: Array, reverse: Array, ms: int) -> float:
    """Return how much worse the predictor of the sound before a peak does after it."""
    errors = np.empty(_SIDE_MS * ms)
    correlate(past[-len(errors) - _ORDER :], reverse, errors)
    before = error_scale(errors)
    correlate(future, reverse, errors)
    return (error_scale(errors) + _TINY) / (before + _TINY)


@kernel(inline=False)
def _find_ends(click: Any, x: Array, a: Array, reverse: Array, ms: int) -> None:
    """Mark a candidate as `abrupt`, if both errors jump within a millisecond of its peak.

    x begins 2 ms and the predictor's order before that peak.
    """
    forward, backward = np.empty(4 * ms + 1), np.empty(4 * ms + 1)
    correlate(x, reverse, forward)
    correlate(x[_ORDER:], a, backward)
    early, late = _jump(forward, 0, 1, ms), _jump(backward, 4 * ms, -1, ms)
    if 0 <= early <= late:
        first = click["peak"] - 2 * ms
        click["start"], click["stop"], click["abrupt"] = first + early, first + late + 1, True


@kernel(inline=False)
def _jump(errors: Array, origin: int, direction: int, ms: int) -> int:
    """Return where the errors first jump, from 1 to 2 ms on from `origin`, or else −1."""
    usual = _TINY
    for distance in range(1, 2 * ms + _EDGE):
        n = origin + direction * distance
        usual = max(usual, abs(errors[n - direction]))
        if distance >= ms and abs(errors[n]) > _WRONG * usual:
            for k in range(_EDGE):
                if abs(errors[n + direction * k]) > _ABRUPT * usual:
                    return n
    return -1


@kernel(inline=False)
def _mean_and_spread(x: Array) -> tuple[float, float]:
    sums, squares = zeros(x), zeros(x)
    for n in range(0, len(x), LANES):
        sums += load(x, n)
        squares += load(x, n) * load(x, n)
    mean = total(sums) / len(x)
    return mean, math.sqrt(max(total(squares) / len(x) - mean**2, _TINY**2))


@kernel(inline=False)
def _strongest_train(peaks: Array, cell: int, shortest: int, longest: int) -> float:
    """Return the largest error that three more cells reach, evenly spaced with this one."""
    strongest, room = 0.0, min(cell, len(peaks) - 1 - cell)
    for period in range(shortest, longest + 1):
        early = min(peaks[cell - period], peaks[cell - 2 * period])
        late = min(peaks[cell + period], peaks[cell + 2 * period])
        before = peaks[cell - 3 * period] if 3 * period <= room else 0.0
        after = peaks[cell + 3 * period] if 3 * period <= room else 0.0
        strongest = max(strongest, min(early, max(before, peaks[cell + period])))
        strongest = max(strongest, min(late, max(after, peaks[cell - period])))
    return strongest
