import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, Block, BlockError, In, Inlet, Number, Out, Param, kernel, state
from corrflow.runtime.simd import abs2, times

from ..maths.robust import centre_and_scale

_RECORD, _ENDLESS = 2**24, 2**16
_DOMINANT = 0.02  # a power of which no sample holds this share is steady from seed to seed
_TAIL = 32  # the largest samples, from which the tail index is estimated
_HEAVY = 2.5  # the power is infinite up to an index of 2, and the estimate errs by a fifth
_INFLATED = 1.5  # an rms within this factor of the robust scale is taken as it is


class AddNoise(Block, examples=[{}, {"snr": -3, "window": 100, "measure": "robust"}]):
    """Add noise, scaled to a signal-to-noise ratio: y = x + gain · noise.

    Both powers are measured on the same samples, so the ratio holds for this very noise. Noise with
    no finite power, such as Cauchy's, would get its level from its few largest samples, which vary
    by many dB from seed to seed. So for such noise, `auto` measures the bulk, as `robust` does.

    >>> AddNoise(snr=20)([1, 1, 1, 1], [5, -5, 5, -5])
    array([1.1, 0.9, 1.1, 0.9])
    """

    snr: Annotated[float, Param("Signal-to-noise ratio", unit="dB", ge=-300, le=300, live=True)] = (
        10.0
    )
    measure: Annotated[
        Literal["auto", "power", "robust"],
        Param(
            "How the noise's power is measured: its mean square, or its robust scale squared; "
            "`auto` takes the first unless the tails are too heavy for it"
        ),
    ] = "auto"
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
    is_robust: bool = state(False)

    def setup(self, x: Inlet, noise: Inlet) -> None:
        endless = x.signal.endless and noise.signal.endless
        window = (_ENDLESS if endless else _RECORD) if self.window == "auto" else self.window
        x.preview = noise.preview = min(window, x.length or window, noise.length or window)

    def begin(self, x: In[Number], noise: In[Number]) -> None:
        if count := min(len(x), len(noise)):
            x, noise = x[:count], noise[:count]
            signal, level = _rms(x), _rms(noise)
            if self.measure == "robust" or (self.measure == "auto" and _is_heavy(noise, level)):
                scale = centre_and_scale(noise)[1]
                fits = signal * level * count < scale * float(np.finfo(x.dtype).max)  # no overflow
                self.is_robust = self.measure == "robust" or (fits and _INFLATED * scale < level)
                level = scale if self.is_robust else level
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
        return {"gain": self.gain, "measure": "robust" if self.is_robust else "power"}


def _is_heavy(noise: NDArray[Any], rms: float) -> bool:
    """Return whether a few samples hold much of the power, and their sizes follow a power law."""
    sizes = abs(noise)
    if not sizes.max() > rms * math.sqrt(_DOMINANT * len(noise)) or len(noise) < 4:
        return False
    count = min(math.isqrt(len(noise)), _TAIL)
    tail = np.partition(sizes, -count - 1)[-count - 1 :]
    # Hill's estimate of the tail index is the inverse of this mean.
    return bool(tail[0] > 0 and np.log(tail[1:] / tail[0]).mean() > 1 / _HEAVY)


@kernel(inline=False, reorder=True)
def _rms(values: NDArray[Any]) -> float:
    energy = 0.0
    for n in range(len(values)):
        energy += abs2(values[n] * 1.0)  # in double precision
    return math.sqrt(energy / len(values))
