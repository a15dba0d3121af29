"""Taking clicks out of a piece: which samples each covers, and how well the music is modelled."""

import math
from typing import NamedTuple

import numpy as np

from corrflow.runtime import kernel
from corrflow.runtime.simd import LANES

from .estimation import estimate
from .prediction import Array, dot, tukey


class _Round(NamedTuple):
    """One estimate of the clicks, with a model of the music as the round before has left it."""

    loudness: float
    """Fainter clicks are left out: their remains are already far below the music."""
    order_ms: int
    window_ms: int
    sloping: float


# The first model is fitted with the clicks still in the music, so it can only be coarse. The others
# are long enough to resolve single partials, which gains about 10 dB on tonal music.
_ROUNDS = _Round(0, 0, 24, 1), _Round(0.4, 6, 70, 0.5), _Round(2, 12, 110, 0.5)
_LEAST_ORDER = LANES - 1  # a row of the equations then fits into one set of lanes
_RELATED = 0.2  # channels with less correlation tell nothing of each other, and are quicker apart
_HOP, _OVERLAP = 128, 64  # in samples, of a long burst's parts; the work grows as their cube

_LEAST_SPAN = 4, 8  # the samples before and after the peak that even the faintest click covers
_FULL_SPAN = 0.18, 0.8  # and the further shares of the longest click that a loud one covers
_FULL_HEIGHT = 4, 14  # over these heights, a click's tail comes out of the noise
_RISE_MS, _DECAY_MS = 0.2, 0.8  # the time constants of a usual click's envelope
_ENVELOPE = 0.3  # its peak, as a share of the click's size
_BENDS = 0.1  # the share of the power of the waveform's bends that is added, for a ragged click

_GAP = 0.03, 0.07  # of the longest click, before and after its peak; longer gaps are filled badly
_UNKNOWN = 1e6  # a variance that says nothing of a click, in a piece whose peak is 1


def reach(ms: int) -> int:
    """Return how many samples are needed to either side of a click."""
    return max(stage.window_ms for stage in _ROUNDS) * ms // 2


def subtract(x: Array, y: Array, clicks: list[Array], ms: int, longest: int) -> None:
    """Take the clicks out of y, which is x without its impulses. Each row is a channel."""
    if len(y) == 2 and not _are_related(y[0], y[1]):
        for channel, listed in enumerate(clicks):
            subtract(x[channel : channel + 1], y[channel : channel + 1], [listed], ms, longest)
        return
    if not any(len(listed) for listed in clicks):
        return
    variance, spans = np.zeros_like(x), [_spans(listed, longest) for listed in clicks]
    for channel, listed in enumerate(clicks):
        _add_envelopes(x[channel], y[channel], listed, spans[channel], ms, variance[channel])
    bursts, loudness = _bursts(np.concatenate(spans), np.concatenate(clicks)["loudness"], longest)
    for stage in _ROUNDS:
        order = max(round(stage.order_ms * ms / LANES) * LANES, _LEAST_ORDER)
        taper = tukey(stage.window_ms * ms, stage.sloping)
        estimate(x, y, variance, bursts[loudness >= stage.loudness], order, taper)


def interpolate(x: Array, y: Array, clicks: list[Array], ms: int, longest: int) -> None:
    """Like `subtract`, but discard the samples around each click's peak, and change no others."""
    before, after = (round(share * longest) + 1 for share in _GAP)
    taper = tukey(_ROUNDS[0].window_ms * ms, 1)
    for channel, listed in enumerate(clicks):
        if not len(listed):
            continue
        starts = np.maximum(listed["start"], listed["peak"] - before)
        stops = np.minimum(listed["stop"], listed["peak"] + after)
        bursts, _ = _bursts(np.column_stack([starts, stops]), listed["loudness"], longest)
        own = slice(channel, channel + 1)
        for _ in range(2):  # the second model is fitted without the clicks
            variance = np.full_like(x[own], _UNKNOWN)
            estimate(x[own], y[own], variance, bursts, _LEAST_ORDER, taper)


def _are_related(left: Array, right: Array) -> bool:
    return dot(left, right) ** 2 > _RELATED**2 * dot(left, left) * dot(right, right)


def _spans(clicks: Array, longest: int) -> Array:
    """Return the start and the stop of the samples that each click covers, in rows."""
    share = np.interp(clicks["height"], _FULL_HEIGHT, [0, 1]) * np.minimum(clicks["loudness"], 1)
    before, after = (_LEAST_SPAN + np.outer(share * longest, _FULL_SPAN)).astype(np.int64).T
    starts, stops, rings = clicks["start"], clicks["stop"], ~clicks["abrupt"]
    starts = np.where(rings, np.minimum(clicks["peak"] - before, starts), starts)
    stops = np.where(rings, np.maximum(clicks["peak"] + after, stops), stops)
    return np.column_stack([starts, stops])


def _bursts(spans: Array, loudness: Array, longest: int) -> tuple[Array, Array]:
    """Join the spans that touch, and cut what is then too long into overlapping parts.

    Returns them in time order, and the loudness of the loudest click of each.
    """
    order = np.argsort(spans[:, 0], kind="stable")
    starts, stops = spans[order, 0], np.maximum.accumulate(spans[order, 1])
    firsts = np.flatnonzero(np.r_[True, starts[1:] > stops[:-1]])
    starts, stops = starts[firsts], np.maximum.reduceat(stops, firsts)
    hop = max(_HOP, longest)
    parts = np.ceil((stops - starts - _OVERLAP) / hop).astype(np.int64).clip(1)
    part_numbers = np.arange(parts.sum()) - (np.cumsum(parts) - parts).repeat(parts)
    starts = starts.repeat(parts) + hop * part_numbers
    bursts = np.column_stack([starts, np.minimum(starts + hop + _OVERLAP, stops.repeat(parts))])
    return bursts, np.maximum.reduceat(loudness[order], firsts).repeat(parts)


@kernel(inline=False)
def _add_envelopes(
    x: Array, y: Array, clicks: Array, spans: Array, ms: int, variance: Array
) -> None:
    """Give each click its first variance. Impulses inside a click are estimated again with it."""
    for index in range(len(clicks)):
        click = clicks[index]
        for n in range(spans[index, 0], spans[index, 1]):
            late = (n - click["peak"]) / ms
            envelope = math.exp(max(min(late / _RISE_MS, -late / _DECAY_MS), -20))
            share = 1.0 if click["abrupt"] else _ENVELOPE * envelope
            variance[n] += (share * click["size"]) ** 2
            variance[n] += (x[n] - y[n]) ** 2 + (x[n - 1] - y[n - 1]) ** 2
        for n in range(click["start"], click["stop"]):
            for k in range(n - 1, n + 2):
                variance[n] += _BENDS * (x[k] - (x[k - 1] + x[k + 1]) / 2) ** 2
