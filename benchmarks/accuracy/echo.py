"""`EchoCanceller` beside speexdsp and the textbook Kalman filter."""

import math
import warnings

import numpy as np
from harness import recordings, table
from peers import speex
from reference import echoes

from corrflow.blocks import EchoCanceller

DATA = recordings()
SEEDS = range(100, 104)
"""Of the simulated calls. Others chose the constants."""


class Unweighted(EchoCanceller):
    kernel_width = math.inf


def reductions(call, length):
    """In the order of `COLUMNS`; NaN for a rival that is not installed."""

    def ours(block):
        return echoes.echo_reduction(call, block(call.far, call.microphone, rate=echoes.RATE).error)

    def speexdsp(frame):
        error = speex.canceller(call.far, call.microphone, length, frame=frame)() / 2**15
        return echoes.echo_reduction(call, error)

    return [
        ours(EchoCanceller()),
        ours(EchoCanceller(length=length)),
        ours(Unweighted(length=length)),
        echoes.echo_reduction(call, echoes.textbook_kalman(call, length)),
        max(map(speexdsp, (128, 256))) if speex.LIBRARY else math.nan,
    ]


COLUMNS = [
    "corrflow, defaults",
    "With the rivals' length",
    "Without its weights",
    "Textbook",
    "speexdsp",
]


def means(name, rows):
    return [name, *("not installed" if np.isnan(v) else f"{v:.1f}" for v in np.mean(rows, axis=0))]


def recorded():
    found = {n: reductions(echoes.recorded(DATA, n), 2048) for n in echoes.TUNING + echoes.HELD_OUT}
    rows = [means(f"`{name}`", [row]) for name, row in found.items()]
    for name, names in ("Tuning", echoes.TUNING), ("Held out", echoes.HELD_OUT), ("All", found):
        rows.append(means(f"**{name}, mean**", [found[each] for each in names]))
    rows.append(
        means("A real device, far end alone", [reductions(echoes.device(DATA, "single"), 2048)])
    )
    table(["Call", *COLUMNS], rows)


def simulated():
    print("""
These calls have recorded voices in generated rooms, with noise 40 dB below the echo. Each row
is the mean of four calls of 8 s. Both ends talk throughout, equally loud, unless the row says
otherwise.""")
    cases = {
        "The far end alone": (2048, {"near_db": -60}),
        "Both ends": (2048, {}),
        "The near end 10 dB louder": (2048, {"near_db": 10}),
        "A new path at 3.6 s, far end alone": (2048, {"near_db": -60, "change": True}),
        "A new path at 3.6 s": (2048, {"change": True}),
        "A delay of 0.3 s; the rivals get 8,192 taps": (8192, {"delay": 4800}),
        "A response of 1 s; 16,384 taps": (16_384, {"length": 16_000}),
    }
    rows = (
        means(name, [reductions(echoes.simulated(DATA, seed, **room), length) for seed in SEEDS])
        for name, (length, room) in cases.items()
    )
    table(["Simulated", *COLUMNS], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("""
## Echo

[`EchoCanceller`](cancelling.md#echo) on the double-talk examples of NKF-AEC (Yang, Jiang et
al.), in which `epc` marks a change of the echo path, and on a device from Microsoft's AEC
Challenge. Each cell is the echo's power over what is left of it in the second half, in dB. The
device has no truth, so its noise counts as echo. The first two calls, the device and other
simulated calls chose the constants. The rivals have 2,048 taps: the partitioned Kalman filter
of Kuech, Mabande and Enzner (2014), and speexdsp's canceller without its suppressor, at the
better of frames of 128 and 256 samples. speexdsp also filters the lowest frequencies out of the
near end, which this measure counts against it. The constants were not tuned again for the
column without the correntropy weights.""")
    recorded()
    simulated()
