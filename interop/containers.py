"""The labelled arrays of pandas and xarray: taking one apart, and making another like it."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from corrflow.runtime import Axis, BlockError, Signal


class Container:
    """The numbers of a labelled array, with time first, and what labels them."""

    values: NDArray[Any]
    index: Any
    """A pandas index with a label for each sample."""
    axes: tuple[Axis, ...] = ()

    def __init__(self, given: Any):
        self.given = given
        self.unit = str(given.attrs.get("units", ""))

    def like(self, items: NDArray[Any], index: Any, signal: Signal) -> Any:
        """An output's items in a container of this kind."""
        raise NotImplementedError

    def attributes(self, signal: Signal) -> dict[str, Any]:
        """The input's, with the output's unit."""
        others = {key: value for key, value in self.given.attrs.items() if key != "units"}
        return others | ({"units": signal.unit} if signal.unit else {})


def container_of(given: Any, port: str) -> Container | None:
    """None for a plain array."""
    if isinstance(given, pd.Series | pd.DataFrame):
        return _Pandas(given, port)
    return _Xarray(given) if hasattr(given, "dims") and hasattr(given, "dtype") else None


def _axes_of(signal: Signal) -> list[Axis]:
    """An output's axes, each with a value for every place."""
    unnamed = [Axis("channel")] if len(signal.shape) == 1 else [Axis("row"), Axis("column")]
    axes = signal.axes if len(signal.axes) == len(signal.shape) else unnamed
    return [
        axis if len(axis.values) == size else axis._replace(values=range(size))
        for axis, size in zip(axes, signal.shape, strict=False)
    ]


class _Pandas(Container):
    """A Series is one channel, and a DataFrame has one in each column."""

    def __init__(self, given: Any, port: str):
        super().__init__(given)
        is_table = isinstance(given, pd.DataFrame)
        for name, dtype in given.dtypes.items() if is_table else [(given.name, given.dtype)]:
            if dtype.kind not in "biufc":
                raise BlockError(
                    f"input '{port}' must be numbers, but its column {name!r:.60} holds {dtype}. "
                    "Make the times the index, and leave out other such columns."
                )
        self.index, self.values = given.index, np.asarray(given)
        if self.values.dtype.hasobject:  # columns of mixed or nullable types
            self.values = given.to_numpy(float, na_value=np.nan)
        if is_table:
            self.axes = (Axis("channel", tuple(map(str, given.columns))),)

    def like(self, items: NDArray[Any], index: Any, signal: Signal) -> Any:
        if signal.shape:
            levels = [self._columns(axis) for axis in _axes_of(signal)]
            columns = levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)
            made = pd.DataFrame(items.reshape(len(items), len(columns)), index, columns, copy=False)
        else:
            name = self.given.name if isinstance(self.given, pd.Series) else None
            made = pd.Series(items, index, name=name, copy=False)
        made.attrs = self.attributes(signal)
        return made

    def _columns(self, axis: Axis) -> Any:
        if axis in self.axes:
            return self.given.columns
        return pd.Index(axis.values, name=f"{axis.name} ({axis.unit})" if axis.unit else axis.name)


class _Xarray(Container):
    """A DataArray, whose time may be any of its dimensions."""

    def __init__(self, given: Any):
        timed = [d for d in given.dims if d == "time" or given[d].dtype.kind in "mM"]
        self.time: Any = [*timed, *given.dims, None][0]
        self.order = given.dims
        super().__init__(given.transpose(self.time, ...) if given.dims else given)
        self.values = np.asarray(self.given)
        self.index = given.get_index(self.time) if given.dims else pd.RangeIndex(0)
        if self.time in given.coords and (unit := given[self.time].attrs.get("units")):
            self.index = self.index.rename(f"{self.time} ({unit})")
        elif self.time not in given.coords:  # then it only counts the samples
            self.index = self.index.rename(None)
        self.axes = tuple(
            Axis(str(d), tuple(map(str, given[d].values))) for d in self.given.dims[1:]
        )

    def like(self, items: NDArray[Any], index: Any, signal: Signal) -> Any:
        given, axes = self.given, _axes_of(signal)
        kept = {axis.name for axis in axes if axis in self.axes}
        if index.equals(self.index):
            kept.add(self.time)
        coordinates = {n: c.variable for n, c in given.coords.items() if set(c.dims) <= kept}
        if self.time not in kept:
            coordinates[self.time] = self.time, index, given[self.time].attrs
        for axis in axes:
            if axis.name not in kept:
                units = {"units": axis.unit} if axis.unit else {}
                coordinates[axis.name] = axis.name, np.asarray(axis.values), units
        dimensions = [self.time, *(axis.name for axis in axes)]
        made = type(given)(items, coordinates, dimensions, given.name, self.attributes(signal))
        return made.transpose(*[d for d in self.order if d in dimensions], ...)
