"""Outputs whose number of items depends on the data, as plain Python sees them.

Kernels get native objects with the same `emit` and `append`.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..arrays import copy_into
from .ports import Port

Record = TypeVar("Record")


class Collector:
    """Holds the items of one call of a block, until the runtime puts them on their wire."""

    def __init__(self, dtype: np.dtype[Any]):
        self.dtype = dtype
        self._batches: list[NDArray[Any]] = []

    def add(self, records: NDArray[Any]) -> None:
        """Pass on an array of complete items, such as those of an input; not in kernels."""
        if len(records):
            self._batches.append(copy_into(np.empty_like(records), records))

    def drain(self) -> list[NDArray[Any]]:
        batches, self._batches = self._batches, []
        return batches


class Items(Collector, Generic[Record]):
    """An output of samples that come when the data say so: `symbols: Items[Complex]`."""

    def __init__(self, dtype: np.dtype[Any], shape: tuple[int, ...]):
        super().__init__(dtype)
        self.shape = shape

    if not TYPE_CHECKING:

        def __class_getitem__(cls, item):
            return replace(item, is_input=False, varying=True)

    def append(self, value: Any) -> None:
        """Give one more item."""
        self.extend([value])

    def extend(self, values: Any) -> None:
        """`append` for an array of items; not in kernels."""
        self.add(np.asarray(values, self.dtype).reshape(len(values), *self.shape))


class Events(Collector, Generic[Record]):
    """An output of events: `detections: Events[Detection]`."""

    def __init__(self, dtype: np.dtype[Any], start_time: float, period: float):
        super().__init__(dtype)
        self.origin = 0
        """The sample index that `n = 0` stands for."""
        self._clock = start_time, period

    if not TYPE_CHECKING:

        def __class_getitem__(cls, record):
            return Port("events", record=record, is_input=False)

    def emit(self, n: int, *values: Any) -> None:
        """Report an event at item `n` of the first input, with the record's own fields.

        `n` may lie outside this call's items. In `finish` it counts from the signal's start.
        """
        self.extend([n], *([value] for value in values))

    def extend(self, n: Any, *columns: Any) -> None:
        """`emit` for arrays of events; not in kernels."""
        records = np.empty(len(n), self.dtype)
        records["start"] = starts = np.asarray(n, np.int64) + self.origin
        records["time"] = self._clock[0] + starts * self._clock[1]
        for name, column in zip((self.dtype.names or ())[2:], columns, strict=True):
            records[name] = column
        if len(records):
            self._batches.append(records)
