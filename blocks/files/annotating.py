"""Events as the annotations of a file that is being written."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .recording import Annotations


def as_annotations(pieces: Sequence[NDArray[Any]], start: float, unlabelled: str) -> Annotations:
    """In order, with their times counted from `start`. Events without a label get `unlabelled`."""
    if not pieces:
        return Annotations(np.empty(0), [], np.empty(0))
    events = np.concatenate(pieces)
    events = events[np.argsort(events["time"], kind="stable")]

    def field(name: str, default: Any) -> Any:
        return events[name] if name in (events.dtype.names or ()) else np.full(len(events), default)

    return Annotations(
        events["time"] - start,
        [str(label) or unlabelled for label in field("label", "")],
        field("duration", 0.0).astype(float),
        notes=field("note", "").tolist(),
    )
