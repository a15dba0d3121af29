"""Sources that give a signal which is already known: a recorded one, or a parent graph's."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from corrflow.blocks import FileSink
from corrflow.runtime import (
    END,
    AnyShape,
    Block,
    Event,
    Events,
    Flowgraph,
    Number,
    Out,
    Outlet,
    Signal,
    state,
)


def _describe(outlet: Outlet, signal: Signal) -> None:
    outlet.dtype, outlet.rate, outlet.calendar = signal.dtype, signal.rate, signal.calendar
    if not signal.is_events:
        outlet.shape, outlet.unit, outlet.axes = signal.shape, signal.unit, signal.axes
        outlet.length, outlet.endless, outlet.shift = signal.length, signal.endless, signal.start


def source_of(
    signal: Signal, pieces: Iterable[NDArray[Any]] = (), name: str = "replay"
) -> type[Block]:
    """Return a type of block whose output `y` is `signal`, with the items of `pieces`."""
    remaining = iter(pieces)

    class Samples(Block, name=name):
        """Give recorded samples again."""

        rest: Any = state(())

        def setup(self, y: Outlet) -> None:
            _describe(y, signal)

        def work(self, y: Out[AnyShape[Number]]) -> int:
            if not len(self.rest):
                self.rest = next(remaining, ())
            count = min(len(y), len(self.rest))
            if count:
                y[:count], self.rest = self.rest[:count], self.rest[count:]
            return count or END

    class Records(Block, name=name):
        """Give recorded events again."""

        def setup(self, y: Outlet) -> None:
            _describe(y, signal)

        def work(self, y: Events[Event]) -> int:
            for piece in remaining:
                y.add(piece)
            return END

    return Records if signal.is_events else Samples


def write(signal: Signal, pieces: Iterable[NDArray[Any]], path: Path) -> list[Path]:
    """Save a signal as a file sink would, and return the files."""
    graph = Flowgraph()
    graph.connect(graph.add(source_of(signal, pieces)()), graph.add(FileSink(path=path), "export"))
    return graph.run(out=path.parent, overwrite=True, keep=()).files
