"""What the `template` parameter stands for: numbers, a span of the input, or `auto`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Signal, Span

from .shapes import MOST_SHAPES

MAX_TEMPLATE = 2**13
MAX_TEMPLATES = 1024


def refusal(reason: str) -> BlockError:
    return BlockError(reason, parameter="template")


def as_rows(template: NDArray[Any]) -> NDArray[Any]:
    """A given template or bank, with a template in each row."""
    if template.ndim > 2:
        raise refusal(f"must be one template, or one in each row, not of shape {template.shape}.")
    rows = np.atleast_2d(template)
    # The `templates` output is a signal with a channel for each shape, and is saved as one.
    if len(rows) > rows.shape[1] and rows.shape[1] <= MOST_SHAPES:
        rows = rows.T
    while len(rows) > 1 and not rows[-1].any():  # the channels of shapes that were never learned
        rows = rows[:-1]
    if len(rows) > MAX_TEMPLATES:
        raise refusal(f"may have {MAX_TEMPLATES:,} rows, one for each template, not {len(rows):,}.")
    require_pulses(rows)
    return rows


def require_pulses(rows: NDArray[Any]) -> None:
    for index, row in enumerate(rows):
        if not row.any():
            which = f"has a row, {index}, that " if len(rows) > 1 else ""
            raise refusal(f"{which}is all zeros, or flat: there is no pulse to look for.")


def samples_of(span: Span, signal: Signal) -> range:
    """The samples of a signal that lie in a span of time."""
    first, stop = ((time - signal.start) / signal.period for time in span)
    first = 0 if first == -math.inf else first
    if first < -0.5 or stop == math.inf:
        raise refusal(f"must be a span with an end, from {signal.start:g} on.")
    return range(round(first), round(stop))
