"""Stage 6: choose the run of candidates with the most evidence, by dynamic programming.

Each path carries its own typical interval and how regular it has been. A pulse on time earns a
reward, which is large in a steady rhythm and small in an irregular one. Being late costs nothing,
so nothing urges the path to fill a pause.
"""

import math
from typing import Any

from numpy.typing import NDArray

from corrflow.runtime import kernel

from .shapes import KNOWN_FIT

PULSE_COST = 0.5
"""The evidence that a pulse needs, if it is not on time."""
START_COST = 2.0
"""Added for a pulse with none near it, until two have been close: a lone peak is likely noise."""
CROWDED_GAPS = 2.25
"""Within so many refractory times, a neighbour may be part of the same event, such as a T wave."""
CROWDING_COST = 1.5
"""For two equal pulses a refractory time apart. It falls to zero at `CROWDED_GAPS`."""
UNEQUAL_COST = 3.0
"""Added to that for each factor of e between their sizes."""
RHYTHM_REWARD = 0.45
"""The reward for a pulse on time is this, divided by the spread of the intervals."""
LEAST_SPREAD = 0.06
"""Even a steady rhythm is allowed this share of its interval."""
LARGEST_CHANGE = 0.3
"""An interval further off than this share, as after a premature pulse, counts as only so far."""
INTERVAL_RATE = 0.2
IRREGULARITY_RATE = 0.1
"""Irregularity is the slower average of the two, as it changes less often than the rate."""


@kernel(inline=False)
def choose_path(candidates: NDArray[Any], min_gap: int, max_gap: int) -> None:
    """Mark the best path as `chosen`. It starts at the first candidate, the last settled pulse."""
    candidates[0]["total"], end = 0.0, 0
    for index in range(1, len(candidates)):
        this = candidates[index]
        this["total"], this["chosen"] = -math.inf, False
        for earlier in range(index):
            last = candidates[earlier]
            if this["start"] - last["start"] >= min_gap:
                link = _link(last, this, min_gap, max_gap)
                total = last["total"] + this["evidence"] + link - PULSE_COST
                if total > this["total"]:
                    this["total"], this["previous"], this["link"] = total, earlier, link
        if this["total"] > -math.inf:
            _follow_rhythm(candidates[this["previous"]], this, max_gap)
        if this["total"] > candidates[end]["total"]:
            end = index
    while end:
        candidates[end]["chosen"] = True
        end = candidates[end]["previous"]


@kernel
def _link(last: Any, this: Any, min_gap: int, max_gap: int) -> float:
    """The evidence, for or against, in the interval between two successive pulses."""
    interval, evidence = this["start"] - last["start"], 0.0
    # Two pulses of one shape are not parts of one event, however close they are.
    twins = this["shape"] == last["shape"] and min(this["fit"], last["fit"]) > KNOWN_FIT
    if interval < CROWDED_GAPS * min_gap and not twins:
        closeness = (CROWDED_GAPS - interval / min_gap) / (CROWDED_GAPS - 1)
        inequality = abs(math.log(this["size"] / last["size"]))
        evidence -= closeness * (CROWDING_COST + UNEQUAL_COST * inequality)
    if last["interval"]:
        spread = LEAST_SPREAD + last["irregularity"]
        lateness = abs(interval / last["interval"] - 1)
        if twins:  # or a path that skips every other pulse could never be left
            lateness = min(lateness, abs(2 * interval / last["interval"] - 1))
        evidence += this["rhythm_weight"] * RHYTHM_REWARD * spread / (spread**2 + lateness**2)
    elif interval > max_gap:
        evidence -= START_COST
    return evidence


@kernel
def _follow_rhythm(last: Any, this: Any, max_gap: int) -> None:
    interval = this["start"] - last["start"]
    this["interval"], this["irregularity"] = last["interval"], last["irregularity"]
    if interval > max_gap:
        return
    if not last["interval"]:
        this["interval"], this["irregularity"] = interval, LARGEST_CHANGE
        return
    change = min(max(interval / last["interval"] - 1, -LARGEST_CHANGE), LARGEST_CHANGE)
    this["interval"] *= 1 + INTERVAL_RATE * change
    this["irregularity"] += IRREGULARITY_RATE * (abs(change) - last["irregularity"])
