from typing import Annotated, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from corrflow.runtime import Axis, BlockError, In, Inlet, Out, Outlet, Param, Real, Vector, state

from ..maths.kernel_sums import Samples, mean_kernels
from ..maths.lag_sums import segment_lag_sums
from ..maths.scales import spread
from .correntropy import Similarity


class CorrentropySpectrum(Similarity, examples=[{"length": 32}, {"length": 17, "window": 200}]):
    """The correntropy spectral density: Welch's spectrum of the samples' centred kernel features.

    Impulses do not raise its floor as they do the power spectrum's, which σ² times it approaches
    as σ grows. A pure tone shows harmonics. With a `window` it is a spectrogram. The density is
    one-sided, and the time taken grows with `length`.

    >>> x = np.sin(np.pi * np.arange(4096) / 4) + np.random.default_rng(0).standard_cauchy(4096)
    >>> print(CorrentropySpectrum(length=256)(x).argmax() / 256)  # cycles per sample
    0.125
    """

    length: Annotated[
        int,
        Param(
            "Length of each Hann frame; the frames overlap by half", unit="samples", ge=4, le=2**16
        ),
    ] = 256

    rate: float = state()

    def setup(self, x: Inlet, spectrum: Outlet) -> None:
        self.rate = 1 / x.signal.period
        frequencies = np.fft.rfftfreq(self.length, x.signal.period)
        self.arrange(spectrum, x, shape=frequencies.shape)
        spectrum.axes = (
            Axis("Frequency", frequencies.tolist(), "Hz" if x.signal.rate else "cycles/sample"),
        )

    def work(self, x: In[Real], spectrum: Out[Vector[Real]]) -> None:
        self.fill("spectrum", spectrum, x)

    def automatic_size(self, *samples: NDArray[Any]) -> float:
        return 1.5 * spread(samples[0])

    def measure(self, *samples: Any) -> Any:
        x, length, progress = samples[0], self.length, self.context.progress
        if len(x) < length:
            raise BlockError(f"is longer than the {len(x):,} samples at hand.", parameter="length")
        size, taper, hop = self.size(x), np.hanning(length + 1)[:-1], length - length // 2
        # The features' periodogram is the transform of the tapered sums over lags.
        sums = segment_lag_sums(x, size, taper, hop, progress)
        raw = 2 * np.fft.rfft(sums).real - sums[0]
        means = mean_kernels(x, Samples(x), size, progress)
        typical = sliding_window_view(means, length)[::hop].mean(axis=0) - means.mean() / 2
        centring = 2 * (np.fft.rfft(taper * typical) * np.fft.rfft(taper).conj()).real
        density = np.maximum(raw - centring, 0) / (self.rate * np.sum(taper**2))
        density[1 : (length + 1) // 2] *= 2
        return density
