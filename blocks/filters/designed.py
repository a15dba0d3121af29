"""Filters that scipy.signal designs. It is imported only when one of them is set up."""

import functools
import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Auto, BlockError, In, Inlet, Number, Param

from ..common.linear_filter import MAX_TAPS, LinearFilter, Method

Cutoff = Annotated[
    float, Param("Frequency between the pass band and the stop band", unit="Hz", gt=0)
]
LowEdge = Annotated[float, Param("Frequency of the band's lower edge", unit="Hz", gt=0)]
HighEdge = Annotated[float, Param("Frequency of the band's upper edge", unit="Hz", gt=0)]
_NEAREST = 2e-7  # of the rate; at a twentieth of this, gains are off by several percent
_TAIL = 1e-9  # where an endless impulse response is cut


class _Designed(LinearFilter):
    zero_phase: Annotated[
        bool | Auto,
        Param("Look ahead so that nothing is delayed, and mirror the ends; `auto` does so for FIR"),
    ] = "auto"
    settled: Annotated[
        bool, Param("Start a causal IIR filter as if the first sample had always been there")
    ] = False
    method: Method = "auto"

    def per_sample(self, x: Inlet, name: str) -> float:
        """A frequency parameter, in cycles per sample."""
        if (frequency := getattr(self, name)) >= x.rate / 2:
            raise BlockError(f"must be below half the rate, {x.rate / 2:g} Hz.", parameter=name)
        if min(frequency, x.rate / 2 - frequency) < _NEAREST * x.rate:
            raise BlockError(
                f"must be {_NEAREST * x.rate:.3g} Hz or more from 0 and from half the rate, or "
                "rounding moves the poles. Decimate first.",
                parameter=name,
            )
        return float(frequency / x.rate)

    def use_design(self, x: Inlet, design: NDArray[Any]) -> None:
        """Take taps, or rows of biquads."""
        is_fir = design.ndim == 1
        if is_fir if self.zero_phase == "auto" else self.zero_phase:
            taps = design if is_fir else _there_and_back(design.tobytes())
            self.use_taps(x, taps, self.method, centred=True)
            x.pad = "reflect"
        elif is_fir:
            self.use_taps(x, design, self.method)
        else:
            self.use_sections(x, design)
            x.preview = int(self.settled)

    def begin(self, x: In[Number]) -> None:
        super().begin(x)
        if len(x):
            gains = self.biquads[:, :3].sum(axis=1) / self.biquads[:, 3:].sum(axis=1)
            levels = x[0] * np.cumprod([1, *gains])
            self.memory[:] = np.lib.stride_tricks.sliding_window_view(levels, 3)[::2].repeat(2, 1)

    def report(self) -> dict[str, Any]:
        taps = self.impulse_response if self.step else self.oldest_first
        return {} if taps is None else {"taps": len(taps)}


@functools.lru_cache(8)
def _there_and_back(biquads: bytes) -> NDArray[Any]:
    """The impulse response of filtering forwards and then backwards."""
    from scipy import signal

    sections = np.frombuffer(biquads).reshape(-1, 6).copy()
    slowest = max(abs(np.roots(row[3:])).max(initial=0.1) for row in sections)
    reach = math.ceil(math.log(_TAIL) / math.log(min(slowest, 1 - 1e-12))) + 8 * len(sections)
    if 2 * reach >= MAX_TAPS:
        raise BlockError(
            "this filter rings too long for it. Decimate first.", parameter="zero_phase"
        )
    impulse = signal.unit_impulse(2 * reach + 1, "mid")
    return np.asarray(signal.sosfilt(sections, signal.sosfilt(sections, impulse)[::-1]))


@functools.lru_cache(64)
def _iir(kind: str, edges: tuple[float, ...], design: str, order: int, *decibels: float) -> Any:
    from scipy import signal

    family = {"bessel": "bessel_mag"}.get(design, design)
    return signal.iirfilter(
        order, np.squeeze(edges), *decibels, btype=kind, ftype=family, output="sos", fs=1
    )


@functools.lru_cache(8)
def _fir(kind: str, edges: tuple[float, ...], transition: float, attenuation: float) -> Any:
    from scipy import signal

    count, beta = signal.kaiserord(attenuation, 2 * transition)
    if count >= MAX_TAPS:
        raise BlockError(f"would need {count:,} taps. Widen the transition, or decimate first.")
    return signal.firwin(count | 1, edges, window=("kaiser", beta), pass_zero=kind, fs=1)


class _Band(_Designed):
    design: Annotated[
        Literal["butter", "cheby1", "cheby2", "ellip", "bessel", "fir"],
        Param("Kind of filter: a family of IIR filters, or a Kaiser-window FIR filter"),
    ] = "butter"
    order: Annotated[
        int, Param("Order of an IIR filter, for each edge of the band", ge=1, le=24)
    ] = 4
    ripple: Annotated[
        float, Param("Ripple in the pass band of `cheby1` and `ellip`", unit="dB", ge=1e-4, le=6)
    ] = 0.5
    attenuation: Annotated[
        float,
        Param(
            "Attenuation in the stop band of `cheby2`, `ellip` and `fir`", unit="dB", ge=10, le=200
        ),
    ] = 60.0
    transition: Annotated[
        float | Auto,
        Param("Width of a FIR filter's edges; `auto` is ¼ of the narrowest band", unit="Hz", gt=0),
    ] = "auto"

    def pass_band(self, x: Inlet, kind: str, *names: str) -> None:
        edges = tuple(self.per_sample(x, name) for name in names)
        if (narrowest := float(np.diff([0, *edges, 0.5]).min())) <= 0:
            raise BlockError("must be above low.", parameter="high")
        if self.design == "fir":
            width = narrowest / 4 if self.transition == "auto" else self.transition / x.rate
            self.use_design(x, _fir(kind, edges, width, self.attenuation))
        else:
            decibels = self.ripple, self.attenuation
            self.use_design(x, _iir(kind, edges, self.design, self.order, *decibels))


class LowPass(_Band, examples=[{"cutoff": 900}, {"cutoff": 900, "design": "fir"}]):
    """Keep what lies below a frequency.

    >>> tones = np.cos(2 * np.pi * np.outer(np.arange(2000) / 1000, [5, 200]))
    >>> abs(LowPass(cutoff=40)(tones, rate=1000)[500:1500]).max(axis=0).round(2)
    array([1., 0.])
    """

    cutoff: Cutoff

    def setup(self, x: Inlet) -> None:
        self.pass_band(x, "lowpass", "cutoff")


class HighPass(_Band, examples=[{"cutoff": 90, "settled": True}]):
    """Keep what lies above a frequency.

    >>> tones = np.cos(2 * np.pi * np.outer(np.arange(2000) / 1000, [5, 211]))
    >>> abs(HighPass(cutoff=40)(tones, rate=1000)[500:1500]).max(axis=0).round(2)
    array([0., 1.])
    """

    cutoff: Cutoff

    def setup(self, x: Inlet) -> None:
        self.pass_band(x, "highpass", "cutoff")


class BandPass(_Band, examples=[{"low": 300, "high": 900, "zero_phase": True}]):
    """Keep what lies between two frequencies; of a complex signal, on both sides of 0.

    >>> tones = np.cos(2 * np.pi * np.outer(np.arange(2000) / 1000, [5, 51, 300]))
    >>> abs(BandPass(low=30, high=80)(tones, rate=1000)[500:1500]).max(axis=0).round(2)
    array([0., 1., 0.])
    """

    low: LowEdge
    high: HighEdge

    def setup(self, x: Inlet) -> None:
        self.pass_band(x, "bandpass", "low", "high")


class BandStop(_Band, examples=[{"low": 300, "high": 900}]):
    """Remove what lies between two frequencies; of a complex signal, on both sides of 0.

    >>> tones = np.cos(2 * np.pi * np.outer(np.arange(2000) / 1000, [5, 51, 301]))
    >>> abs(BandStop(low=30, high=80)(tones, rate=1000)[500:1500]).max(axis=0).round(2)
    array([1., 0., 1.])
    """

    low: LowEdge
    high: HighEdge

    def setup(self, x: Inlet) -> None:
        self.pass_band(x, "bandstop", "low", "high")


class Notch(_Designed, examples=[{"frequency": 50, "harmonics": 3}]):
    """Remove a tone, such as mains hum, and its harmonics. For a FIR notch, use a band stop.

    >>> tones = np.cos(2 * np.pi * np.outer(np.arange(8000) / 1000, [11, 50, 100]))
    >>> cleaned = Notch(frequency=50, harmonics=2)(tones, rate=1000)
    >>> abs(cleaned[3000:5000]).max(axis=0).round(2)
    array([1., 0., 0.])
    """

    frequency: Annotated[float, Param("Frequency of the tone to remove", unit="Hz", gt=0)]
    quality: Annotated[
        float, Param("Quality factor: the frequency over the notch's −3 dB width", ge=1, le=1e6)
    ] = 30.0
    harmonics: Annotated[
        int,
        Param(
            "Number of the tone's multiples to remove, all with equally wide notches", ge=1, le=200
        ),
    ] = 1

    def setup(self, x: Inlet) -> None:
        self.use_design(x, _notches(self.per_sample(x, "frequency"), self.quality, self.harmonics))


@functools.lru_cache(8)
def _notches(first: float, quality: float, harmonics: int) -> NDArray[Any]:
    from scipy import signal

    multiples = [k for k in range(1, harmonics + 1) if k * first < 0.5]
    return np.array([np.concatenate(signal.iirnotch(k * first, k * quality, 1)) for k in multiples])
