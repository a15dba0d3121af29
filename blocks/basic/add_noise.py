import math
from typing import Annotated, Any, Literal

from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, BlockError, In, Inlet, Number, Out, Param, kernel, state
from corrflow.runtime.simd import abs2, times

from ..maths.robust import centre_and_scale

_RECORD, _ENDLESS = 2**24, 2**16


class AddNoise(Block, examples=[{}, {"snr": -3, "window": 100, "measure": "robust"}]):
    """Add noise, scaled to a signal-to-noise ratio: y = x + gain · noise.

    Both powers are measured on the same samples, so the ratio holds for this very noise. The power
    of α-stable noise is that of its few largest samples; `robust` measures its bulk instead.

    >>> AddNoise(snr=20)([1, 1, 1, 1], [5, -5, 5, -5])
    array([1.1, 0.9, 1.1, 0.9])
    """

    snr: Annotated[float, Param("Signal-to-noise ratio", unit="dB", ge=-300, le=300, live=True)] = (
        10.0
    )
    measure: Annotated[
        Literal["power", "robust"],
        Param("How the noise's power is measured: its mean square, or its robust scale squared"),
    ] = "power"
    window: Annotated[
        int | Auto,
        Param(
            "Number of first samples on which the powers are measured; `auto` is a record of up to "
            "2^24, or 2^16 of an endless signal",
            unit="samples",
            ge=1,
            le=2**27,
        ),
    ] = "auto"

    balance: float = state(0.0)
    """The gain for 0 dB."""
    gain: float = state(0.0)

    def setup(self, x: Inlet, noise: Inlet) -> None:
        endless = x.signal.endless and noise.signal.endless
        window = (_ENDLESS if endless else _RECORD) if self.window == "auto" else self.window
        x.preview = noise.preview = min(window, x.length or window, noise.length or window)

    def begin(self, x: In[Number], noise: In[Number]) -> None:
        if count := min(len(x), len(noise)):
            x, noise = x[:count], noise[:count]
            level = _rms(noise) if self.measure == "power" else centre_and_scale(noise)[1]
            signal = _rms(x)
            if not (signal and level):
                silent = "noise" if signal else "x"
                raise BlockError(f"'{silent}' is silent for {count:,} samples, so it has no SNR.")
            self.balance = signal / level
        self.retune()

    def retune(self) -> None:
        self.gain = self.balance * 10 ** (-self.snr / 20)

    @kernel
    def work(
        self, x: In[Number], noise: In[Number], y: Out[Number], added: Out[Number] | None
    ) -> None:
        gain = self.gain
        for n in range(len(y)):
            scaled = times(noise[n], gain)
            y[n] = x[n] + scaled
            if added is not None:
                added[n] = scaled

    def report(self) -> dict[str, Any]:
        return {"gain": self.gain}


@kernel(inline=False, reorder=True)
def _rms(values: NDArray[Any]) -> float:
    energy = 0.0
    for n in range(len(values)):
        energy += abs2(values[n] * 1.0)  # in double precision
    return math.sqrt(energy / len(values))
