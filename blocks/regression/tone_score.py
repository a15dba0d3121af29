from typing import Annotated, Any

from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Param, Real, Vector, state


def strongest_frequency(x: NDArray[Any]) -> float:
    """Where the periodogram peaks, in cycles per sample, to an eighth of a bin."""
    from scipy import fft

    length = int(fft.next_fast_len(4 * len(x), real=True))
    return int(abs(fft.rfft(x, length)).argmax()) / length


class ToneScore(Block, score="highest found", group="papers"):
    """Whether the strongest frequency of a record's last channel is the true one: 1 or 0.

    >>> ToneScore(frequency=0.25)([0, 1, 0, -1] * 16)
    {'found': 1.0, 'frequency': 0.25}
    """

    frequency: Annotated[
        float,
        Param("The tone's true frequency; without a rate, in cycles per sample", unit="Hz", ge=0),
    ] = 0.01
    tolerance: Annotated[
        float,
        Param(
            "Largest error in frequency that is allowed, as a share of the sample rate",
            gt=0,
            le=0.5,
        ),
    ] = 1 / 256

    period: float = state(1.0)
    results: dict[str, Any] = state({})

    def setup(self, x: Inlet) -> None:
        x.whole, self.period = True, x.signal.period

    def work(self, x: In[Vector[Real]]) -> None:
        if not 0 < len(x) <= 2**22:
            raise BlockError(f"takes from 1 to {2**22:,} samples, and has {len(x):,}.")
        peak = strongest_frequency(x[:, -1] - x[:, -1].mean())
        found = abs(peak - self.frequency * self.period) <= self.tolerance
        self.results = {"found": float(found), "frequency": peak / self.period}

    def report(self) -> dict[str, Any]:
        return self.results
