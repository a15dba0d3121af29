"""The start of a signal, and the rest."""

from typing import Annotated

from corrflow.runtime import Anything, Block, BlockError, In, Inlet, Out, Outlet, Param, kernel


class _Cut(Block, elementwise=True, accepts_nan=True):
    samples: Annotated[
        int, Param("Length of the start that is kept or dropped", unit="samples", ge=0, le=2**53)
    ] = 1000
    duration: Annotated[
        float | None,
        Param(
            "Duration of the start that is kept or dropped; if given, it replaces `samples`",
            unit="s",
            ge=0,
            le=1e9,
        ),
    ] = None

    def count(self, x: Inlet) -> int:
        if x.signal.is_events:
            raise BlockError("cuts samples, not events. Cut the signal that they come from.")
        return self.samples if self.duration is None else round(self.duration * x.rate)

    @kernel
    def work(self, x: In[Anything], y: Out[Anything]) -> None:
        for n in range(len(y)):
            y[n] = x[n]


class Head(_Cut, examples=[{}, {"duration": 9}]):
    """Keep the start of a signal. This ends an endless one.

    >>> Head(samples=2)([1.0, 2.0, 3.0])
    array([1., 2.])
    """

    def setup(self, x: Inlet, y: Outlet) -> None:
        y.length = self.count(x)


class Skip(_Cut, examples=[{}, {"duration": 9}]):
    """Drop the start of a signal. The rest keeps its times.

    >>> Skip(samples=2)([1.0, 2.0, 3.0])
    array([3.])
    """

    def setup(self, x: Inlet) -> None:
        x.skip = self.count(x)
