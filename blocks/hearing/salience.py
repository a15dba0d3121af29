"""The network that scores each candidate pitch, from the evidence at its harmonics."""

import math

from . import evidence
from .evidence import CONTRAST, CORRELATION, HEIGHT, LEVEL, MAGNITUDE, NOVELTY, PER_OCTAVE
from .network import GROUP, Design, Tap, taps_of


def _harmonics(channel: int, *multiples: float) -> list[Tap]:
    return [(channel, 0, round(PER_OCTAVE * math.log2(multiple))) for multiple in multiples]


# What lies between the harmonics, or below the first, speaks for a lower pitch.
_AT_HARMONICS = [
    *_harmonics(CONTRAST[0], 1 / 2, 2 / 3, 1, 4 / 3, 3 / 2, 2, 5 / 2, 3, 7 / 2, 4, 5, 6, 7, 8, 9),
    *_harmonics(CONTRAST[1], 1 / 2, 1, 3 / 2, 2, 5 / 2, 3, 4, 5),
    *_harmonics(MAGNITUDE[0], 1 / 3, 1 / 2, 1, 3 / 2, 2, 3, 4, 5),
    *_harmonics(MAGNITUDE[1], 1, 2, 3),
    *_harmonics(CORRELATION[0], 1 / 2, 1, 2, 3, 5),
    *_harmonics(CORRELATION[1], 1 / 2, 1, 2, 3),
    *_harmonics(NOVELTY[0], 1, 2, 3, 4, 5),
    *_harmonics(NOVELTY[1], 1, 2, 3),
    *_harmonics(LEVEL, 1),
    *_harmonics(HEIGHT, 1),
]
_FIRST, _SECOND, _THIRD, _FOURTH = (
    range(evidence.CHANNELS + first, evidence.CHANNELS + stop)
    for first, stop in ((0, 12), (12, 20), (20, 28), (28, 36))
)

SALIENCE = Design(
    "salience",
    evidence.CHANNELS,
    (
        (len(_FIRST), _AT_HARMONICS),
        # The later layers follow a ridge through time, further into the past than the future.
        (len(_SECOND), taps_of(_FIRST, [(0, 0), (1, -1), (1, 0), (1, 1), (2, 0)])),
        (len(_THIRD), taps_of(_SECOND, [(0, -1), (0, 1), (1, 0), (2, -1), (2, 1)])),
        (len(_FOURTH), taps_of(_THIRD, [(0, -2), (0, 0), (0, 2), (2, -2), (2, 2), (5, 0)])),
        # The last also reads the second, which has not blurred the moment that it describes.
        (
            GROUP,
            taps_of(_FOURTH, [(0, -1), (0, 0), (0, 1), (2, 0)])
            + taps_of(_SECOND, [(2, -1), (2, 0), (2, 1)]),
        ),
    ),
)
"""For each step of a frame, an output is the log of each candidate's odds against no pitch."""
DELAY = 3 * evidence.FRAME
"""Steps by which those outputs trail the evidence."""
