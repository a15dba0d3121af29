"""Learning several shapes of pulse, and following them as they change.

The strong events of each stretch of the signal are compared with the known shapes. An event that
resembles one joins its latest examples, whose median the shape is. Events that resemble no shape,
but do each other, found a new one.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime.simd import abs2

from .background import Background
from .peaks import pick_peaks
from .templates import core_width, median_pulse

MOST_SHAPES = 6
_ALONE = 4  # pulse lengths within which an event is the strongest: an echo or a T wave is not
_STANDS_OUT = 3.0  # standard deviations of the noise
_WEAKEST = 0.4  # of the strength of the recent strong events
_SPIKY = 2.5  # times its third largest sample; an event with a larger one holds an impulse
_ALIKE = 0.9  # the normalised correlation at which an event has a shape
_FOUNDERS = 3  # events that are alike make a new shape
_EXAMPLES = 15  # a shape is the median of so many, and so many strays are remembered
_DRIFT = 0.2  # of its norm; a template is replaced when its shape has moved further than this


@dataclass
class _Shape:
    template: NDArray[Any]
    examples: deque[NDArray[Any]] = field(default_factory=lambda: deque(maxlen=_EXAMPLES))
    last_seen: int = -1
    """The stretch that gave its latest example; -1 while it is only a first guess."""


class Shapes:
    """Up to `most` shapes. Each keeps its number until a new one takes the place of the stalest."""

    def __init__(self, first_guess: NDArray[Any], most: int):
        self.span, self.most, self.stretch = len(first_guess), most, 0
        self.shapes = [_Shape(first_guess)] if first_guess.any() else []
        self.strays: list[NDArray[Any]] = []
        """The latest events that resemble no shape."""
        self.strengths: deque[float] = deque(maxlen=_EXAMPLES)

    @property
    def templates(self) -> NDArray[Any]:
        return np.array([shape.template for shape in self.shapes])

    def learn(self, background: Background) -> bool:
        """Take in the events of a stretch. Returns whether the templates have changed."""
        self.stretch += 1
        events = self._events(background)
        if not len(events):
            return False
        changed = False
        if self.shapes:
            similarity, aligned = _compare(events, self.templates)
            is_known, nearest = similarity.max(axis=1) >= _ALIKE, similarity.argmax(axis=1)
            for index in np.unique(nearest[is_known]):
                changed |= self._follow(
                    self.shapes[index], aligned[is_known & (nearest == index), index]
                )
            events = events[~is_known]
        self.strays = [*self.strays[-_EXAMPLES:], *events]
        while len(events) and self._found_shape():
            changed = True
        return changed

    def _events(self, background: Background) -> NDArray[Any]:
        """The strong pulses, each centred in a window with room to shift it by a quarter."""
        span, width, slack = self.span, core_width(self.span), self.span // 4
        x = background.with_margins[background.cell - slack :][: background.length + 2 * slack]
        sizes = abs(x[slack + span // 2 - width // 2 :][: background.count + width - 1])
        strength = np.sort(sliding_window_view(sizes, width))[:, width // 2]
        noise = background.scale.repeat(background.cell)[: background.count]
        places = np.flatnonzero(strength > _STANDS_OUT * noise)
        places = places[pick_peaks(places, strength[places], _ALONE * span)]
        # At either end of the stretch there may be only a flank of a pulse, or its echo.
        places = places[(places >= _ALONE * span) | (self.stretch == 1)]
        places = places[places < background.count - span // 2]
        self.strengths.extend(strength[places].tolist())
        if len(places):
            usual = sorted(self.strengths)[3 * len(self.strengths) // 4]
            places = places[strength[places] >= _WEAKEST * usual]
        events = sliding_window_view(x, span + 2 * slack)[places]
        ranked = np.sort(abs(events))
        return np.asarray(events[ranked[:, -1] <= _SPIKY * ranked[:, -min(width, 3)]])

    def _follow(self, shape: _Shape, examples: NDArray[Any]) -> bool:
        shape.examples.extend(examples)
        shape.last_seen = self.stretch
        if len(shape.examples) < _EXAMPLES // 2:
            return False
        median = median_pulse(np.array(shape.examples), np.ones(len(shape.examples)))
        peak = abs(shape.template).max()
        moved = abs2((median - shape.template) / peak).sum() / abs2(shape.template / peak).sum()
        if moved > _DRIFT**2:
            shape.template = median
        return bool(moved > _DRIFT**2)

    def _found_shape(self) -> bool:
        """Make a shape of the largest group of strays that are alike, if there is room for it."""
        stalest = min(self.shapes, key=lambda shape: shape.last_seen, default=None)
        is_guess = stalest is not None and stalest.last_seen < 0
        replaces = is_guess or len(self.shapes) == self.most
        if len(self.strays) < _FOUNDERS or (
            replaces and stalest and stalest.last_seen == self.stretch
        ):
            return False
        strays, slack = np.array(self.strays), self.span // 4
        similarity, aligned = _compare(strays, strays[:, slack : slack + self.span])
        centre = int((similarity * (similarity >= _ALIKE)).sum(axis=0).argmax())
        is_member = similarity[:, centre] >= _ALIKE
        if is_member.sum() < _FOUNDERS:
            return False
        members = aligned[is_member, centre]
        shape = _Shape(median_pulse(members, np.ones(len(members))), last_seen=self.stretch)
        shape.examples.extend(members)
        self.strays = list(strays[~is_member])
        if replaces:
            self.shapes = [shape if other is stalest else other for other in self.shapes]
        else:
            self.shapes.append(shape)
        return True


def _compare(events: NDArray[Any], shapes: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """By event and shape: the best normalised correlation, and the event aligned with it."""
    size, span = events.shape[1], shapes.shape[1]
    x, units = (rows / abs(rows).max(axis=1, keepdims=True) for rows in (events, shapes))
    units /= np.sqrt(abs2(units).sum(axis=1, keepdims=True))
    spectra = np.fft.fft(x)[:, None] * np.fft.fft(units, size).conj()
    products: NDArray[Any] = np.fft.ifft(spectra)[..., : size - span + 1]
    products = products if events.dtype.kind == "c" else products.real
    energy = np.cumsum(np.pad(abs2(x), ((0, 0), (1, 0))), axis=1, dtype=float)
    similarity = abs(products) / np.sqrt(energy[:, span:] - energy[:, :-span] + 1e-9)[:, None]
    shifts = similarity.argmax(axis=2)
    phases = np.sign(np.take_along_axis(products, shifts[..., None], axis=2))
    windows = sliding_window_view(events, span, axis=1)[np.c_[: len(events)], shifts]
    return similarity.max(axis=2), (windows * phases.conj()).astype(events.dtype)
