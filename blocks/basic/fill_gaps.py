from typing import Annotated, Any, Literal

import numpy as np

from corrflow.runtime import Block, Boolean, In, Inlet, Number, Out, Param, kernel, state


def _with_gaps(length: int) -> dict[str, Any]:
    n = np.arange(length)
    return {"x": np.where((n % 97 < 4) | (n % 1000 > 900), np.nan, np.sin(n))}


class FillGaps(
    Block, accepts_nan=True, example_inputs=_with_gaps, examples=[{}, {"method": "hold"}]
):
    """Replace NaN and infinity, which other blocks refuse. The optional output tells where.

    In place of a line, a gap at either end takes the nearest sample, and one over `max_length` the
    sample before it, with a warning. Where there is no such sample to hold, it is 0.

    >>> FillGaps()([np.nan, 1, np.nan, np.nan, 4])
    array([1., 1., 2., 3., 4.])
    """

    method: Annotated[
        Literal["linear", "hold", "zero"],
        Param("What fills a gap: a line across it, the last sample, or 0"),
    ] = "linear"
    max_length: Annotated[
        int,
        Param(
            "Longest gap that a line bridges, which is also the look-ahead",
            unit="samples",
            ge=1,
            le=2**24,
        ),
    ] = 4096

    last: Any = state()
    """The sample before the gap."""
    slope: Any = state()
    run: int = state(0)
    """How far the gap has lasted."""
    gaps: int = state(0)
    missing: int = state(0)
    longest_closed: int = state(0)

    def setup(self, x: Inlet) -> None:
        x.lookahead, x.pad = self.max_length * (self.method == "linear"), "edge"
        self.last = self.slope = x.dtype.type(0)

    @kernel
    def work(self, x: In[Number], y: Out[Number], filled: Out[Boolean] | None) -> None:
        last, run = self.last, self.run
        for n in range(len(y)):
            if x[n] - x[n] == 0:
                if run:
                    self.longest_closed = max(self.longest_closed, run)
                y[n], last, run = x[n], x[n], 0
            else:
                if not run:
                    self.gaps, self.slope = self.gaps + 1, 0
                    for ahead in range(1, len(x) - len(y) + 1):
                        if x[n + ahead] - x[n + ahead] == 0:
                            last = last if self.position + n else x[n + ahead]
                            self.slope = (x[n + ahead] - last) / (ahead + 1)
                            break
                run, self.missing = run + 1, self.missing + 1
                y[n] = 0 if self.method == "zero" else last + self.slope * run
            if filled is not None:
                filled[n] = run > 0
        self.last, self.run = last, run

    def finish(self) -> None:
        if self.method == "linear" and self.longest_closed > self.max_length:
            self.context.warn(
                f"a gap of {self.longest_closed:,} samples was filled with a constant. "
                "Raise `max_length` for a line."
            )

    def report(self) -> dict[str, Any]:
        longest = max(self.longest_closed, self.run)
        return {"gaps": self.gaps, "samples_filled": self.missing, "longest_gap": longest}
