"""Kinds of events that families share, and what blocks require of the events that they take."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError, Event, Inlet, Real
from corrflow.runtime.arrays import as_bytes


class Burst(Event):
    duration: float
    peak: Real


def require_one_channel(events: Inlet) -> None:
    """Refuse the events of several channels, which come mixed on one wire."""
    if "channel" in (events.dtype.names or ()):
        raise BlockError("takes one channel at a time. Pick one with the source's `channel`.")


def require_field(events: Inlet, field: str, parameter: str) -> None:
    """Refuse events that have no real number in a field, which `parameter` names."""
    names = events.dtype.names or ()
    numeric = [name for name in names if events.dtype[name].kind in "biuf"]
    if field not in numeric:
        raise BlockError(
            f"the events at '{events.name}' have no real field '{field}', only "
            f"{', '.join(numeric)}.",
            parameter=parameter,
        )


def joined(*batches: NDArray[Any]) -> NDArray[Any]:
    """Copy events of one type into one array."""
    return np.concatenate([as_bytes(batch) for batch in batches]).view(batches[0].dtype)


class TimeOrder:
    """Checks that the events at one input come in order of time, from chunk to chunk."""

    def __init__(self, port: str):
        self.port = port
        self.latest = -np.inf

    def times(self, events: NDArray[Any]) -> NDArray[np.float64]:
        """Return the times of the next events, after checking them."""
        times = np.array(events["time"], np.float64)
        if len(times):
            # Written so that NaN fails too.
            if not (times[0] >= self.latest and (times[1:] >= times[:-1]).all()):
                raise BlockError(f"the events at '{self.port}' are not in order of time.")
            self.latest = times[-1]
        return times
