"""The rate that a column of times stands for, though they have been rounded for print."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime.block.calendar import DAY, MONTH, YEAR

from .recording import spans

_JITTER = 0.02  # of a step: more than rounding explains, yet too little to matter
_SAMPLE = 2000


def even_rate(times: NDArray[Any]) -> float | None:
    """The simplest rate that fits two or more times; None if they are not evenly spaced."""
    count, origin = len(times), float(times[0])
    step = (float(times[-1]) - origin) / (count - 1)
    if not 0 < step < math.inf:
        return None
    rounding = _resolution(times)
    # Coarser times could hide a lost row, unless all their steps are one of two neighbours.
    is_coarse = count >= 100 and step / 2 < rounding <= step / 1.5
    is_fine = rounding <= step / 2 or (is_coarse and np.ptp(np.diff(times)) < 1.5 * rounding)
    allowed = _JITTER * step + (rounding if is_fine else 0)
    worst = float(np.spacing(max(abs(times[0]), abs(times[-1])))) / 2
    for span in spans(0, count, ()):
        line = np.arange(span.start, span.stop, dtype=float) * step + origin
        if not (error := float(np.abs(line - times[span]).max())) <= allowed:
            return None
        worst = max(worst, error)
    # Each end is off by no more than the worst time is, which bounds the error of the step.
    doubt = 2 * worst / (step * (count - 1)) + 1e-13
    for digits in range(15):
        for rate in float(f"{1 / step:.{digits}e}"), 1 / float(f"{step:.{digits}e}"):
            if abs(rate * step - 1) <= doubt:
                return float(f"{rate:.15g}") if abs(rate - round(rate)) < 1e-15 * rate else rate
    return 1 / step


def _resolution(times: NDArray[Any]) -> float:
    """The last decimal place in use where the times are largest, or their binary precision."""
    far = times[-_SAMPLE:] if abs(times[-1]) >= abs(times[0]) else times[:_SAMPLE]
    largest = np.abs(far).max()
    if largest < 1e30 and (far.astype(np.float32) == far).all() and (far % 1).any():
        return float(np.spacing(np.float32(largest)))
    precision = float(np.spacing(largest))
    # With a fixed number of significant digits, only the highest decade is this coarse.
    decade = far[np.abs(far) >= 10.0 ** math.floor(math.log10(largest))].astype(float)
    far = decade if len(decade) >= 8 else far.astype(float)
    for exponent in range(0, math.floor(math.log10(precision)) + 1, -1):
        place = 10.0**exponent
        if np.abs(far / place - np.rint(far / place)).max() * place <= 2 * precision:
            return place
    return precision


def usual_rate(times: NDArray[Any]) -> float:
    """The rate between the gaps of rising times."""
    steps = np.diff(times)
    typical = float(np.quantile(steps, 0.5, method="lower"))
    breaks = np.flatnonzero(steps > 1.6 * typical)
    edges = np.concatenate([[0], breaks + 1, [len(times)]])
    longest = int(np.argmax(np.diff(edges)))
    stretch = times[edges[longest] : edges[longest + 1]]
    if rate := even_rate(stretch):
        return rate
    mean = float(steps[steps <= 1.6 * typical].mean())
    # A logger that was set to a step keeps to it exactly, but for some odd rows.
    is_set = np.mean(steps == typical) >= 0.5 and abs(mean / typical - 1) < 0.05
    return 1 / typical if is_set else float(f"{1 / mean:.6g}")


def rate_of_step(step: float | None) -> float | None:
    """The rate for a stated step, without the error of the division."""
    return float(f"{1 / step:.15g}") if step and 0 < step < math.inf else None


def period_text(seconds: float) -> str:
    """A step of time in the largest unit of which it is a whole number."""
    for name, size in (
        ("year", YEAR),
        ("month", MONTH),
        ("day", DAY),
        ("hour", 3600),
        ("minute", 60),
    ):
        count = round(seconds / size)
        if count and math.isclose(count * size, seconds):
            return f"{count} {name}{'s' * (count > 1)}"
    return f"{seconds:.6g} s"
