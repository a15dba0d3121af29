"""Correlograms: the similarity of each band of a cochlea to itself, over a range of lags."""

import functools
from fractions import Fraction
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    Axis,
    BlockError,
    In,
    Inlet,
    Matrix,
    Out,
    Outlet,
    Param,
    Real,
    Vector,
    in_parallel,
    kernel,
    state,
)
from corrflow.runtime.simd import LANES, load, store, where, zeros

from ..maths.kernels import gaussian
from ..maths.robust import median, robust_scale
from ..maths.subsampling import spread_over
from .cochlea import Cochlear
from .framing import Overlap, set_hop
from .impulses import CleanReader

_LONGEST = 2**16  # the most samples in a window, a lag or a filter's delay
_TILE = 32  # pairs whose samples stay in the cache over twice as many lags
_ITEMS = 127  # correlograms between two looks at whether the user has stopped the run
_RUN = 2**19  # numbers filtered at a time, however long the hop
_LEAST_STEP = 16  # samples, so that the filter for impulses has enough for its statistics
_FAR = 1e9  # in kernel sizes: beyond any kernel, while sums of its square fit single precision


@kernel
def _similarity(
    frame: NDArray[Any], origin: int, midpoints: NDArray[Any], lag: int, robust: bool
) -> Any:
    """Return the sum of exp(−u²/2), or else of −u², over the differences u at a lag.

    Pairs lie about their midpoints, so that every lag describes the same moment.
    """
    sums, early = zeros(frame), origin - lag // 2
    for n in midpoints:
        u = load(frame, (early + n) * LANES) - load(frame, (early + lag + n) * LANES)
        sums += gaussian(u, 1.0) if robust else -u * u
    return sums


@kernel(inline=False)
def _correlate(
    frame: NDArray[Any], origin: int, midpoints: NDArray[Any], robust: bool, out: NDArray[Any]
) -> None:
    """Set `out` to (V − V̄) / (V[0] − V̄), for up to `LANES` channels in the rows of `frame`."""
    channels, lags = out.shape
    sums = np.zeros(lags * LANES, np.float32)
    for first in range(0, lags, 2 * _TILE):
        for pair in range(0, len(midpoints), _TILE):
            some = midpoints[pair : pair + _TILE]
            for lag in range(first, min(first + 2 * _TILE, lags)):
                lanes = (
                    _similarity(frame, origin, some, lag, True)
                    if robust
                    else _similarity(frame, origin, some, lag, False)
                )
                store(sums, lag * LANES, load(sums, lag * LANES) + lanes)
    top, drop = load(sums, 0), zeros(sums)
    for n in range(0, len(sums), LANES):
        drop += top - load(sums, n)
    for n in range(0, len(sums), LANES):
        store(sums, n, where(drop > 0, 1 - (top - load(sums, n)) * (lags / drop), 0.0))
    for c in range(channels):
        for lag in range(lags):
            out[c, lag] = sums[lag * LANES + c]


@kernel(inline=False)
def _measure_scales(
    rows: NDArray[Any],
    starts: NDArray[Any],
    midpoints: NDArray[Any],
    reach: int,
    scales: NDArray[Any],
) -> None:
    """Set `scales` to each channel's robust scale at the midpoints."""
    values, scratch = np.empty(len(midpoints), rows.dtype), np.empty(len(midpoints), rows.dtype)
    for c in range(len(starts)):
        for n in range(len(midpoints)):
            values[n] = rows[starts[c] + reach + midpoints[n], c]
        scales[c] = robust_scale(values, median(values), scratch)


@kernel(inline=False)
def _gather(
    rows: NDArray[Any],
    starts: NDArray[Any],
    sizes: NDArray[Any],
    first: int,
    rectify: bool,
    frame: NDArray[Any],
) -> None:
    """Copy the channels from `first` on, each from its own start and in units of its size."""
    for c in range(first, min(first + LANES, len(starts))):
        gain = 1 / sizes[c] if sizes[c] > np.finfo(rows.dtype).tiny else 0.0
        least = 0 if rectify else -_FAR
        for n in range(len(frame) // LANES):
            frame[n * LANES + c - first] = min(max(rows[starts[c] + n, c] * gain, least), _FAR)


@kernel(inline=False)
def _fill_items(
    rows: NDArray[Any],
    starts: NDArray[Any],
    midpoints: NDArray[Any],
    reach: int,
    robust: bool,
    rule: tuple[float, float],
    sizes: NDArray[Any],
    items: NDArray[Any],
    first: int,
    stop: int,
) -> None:
    """Compute the correlograms from `first` to `stop`, each from its row of `starts`.

    A channel's kernel size is rule[0] · scale + rule[1].

    The sums are in single precision, whose error is far below that of taking only some pairs.
    """
    frame = np.zeros((2 * reach + 1) * LANES, np.float32)
    for n in range(first, stop):
        _measure_scales(rows, starts[n], midpoints, reach, sizes[n])
        for c in range(sizes.shape[1]):
            sizes[n, c] = rule[0] * sizes[n, c] + rule[1]
        for c in range(0, sizes.shape[1], LANES):
            _gather(rows, starts[n], sizes[n], c, not robust, frame)
            _correlate(frame, reach, midpoints, robust, items[n, c : c + LANES])


class _Correlogram(Cochlear):
    """Runs the cochlea and frames its output. A subclass chooses the measure of similarity."""

    robust: ClassVar[bool]

    hop: Annotated[float, Param("Time from one correlogram to the next", unit="s", gt=0)] = 0.01
    window: Annotated[float, Param("Time over which each correlogram averages", unit="s", gt=0)] = (
        0.032
    )
    max_lag: Annotated[
        float, Param("Longest lag, and so the longest period that shows", unit="s", gt=0)
    ] = 0.017
    pairs: Annotated[
        int,
        Param(
            "Most pairs of samples that are averaged at each lag; more is smoother",
            ge=8,
            le=_LONGEST,
        ),
    ] = 256

    spacing: Fraction = state()
    """The hop in samples, which need not be whole."""
    midpoints: NDArray[Any] = state()
    """The times, from an item's own, about which its pairs of samples lie."""
    reach: int = state(0)
    """How far an item's samples lie to each side of it."""
    history: int = state(0)
    cleaner: CleanReader | None = state(None)
    rows: Overlap = state()
    """The cochlea's recent output."""
    filtered: int = state(0)
    offset: float = state(0.0)
    """The first sample. It is subtracted, so that an offset does not start as a step."""
    sizes: NDArray[Any] = state()
    """Each channel's kernel size in the last item."""

    def setup(self, x: Inlet, correlogram: Outlet, summary: Outlet) -> None:
        window, longest = (self._samples(name, x.rate) for name in ("window", "max_lag"))
        self.spacing = set_hop(self.hop, x, correlogram, summary)
        lags = Axis("lag", (np.arange(longest + 1) / x.rate).tolist(), "s")
        correlogram.shape, summary.shape = (self.channels, longest + 1), (longest + 1,)
        correlogram.axes, summary.axes = (self.build_cochlea(x), lags), (lags,)
        if self.bank.delays.max() > _LONGEST:
            raise BlockError("is too low for this sample rate. Decimate first.", parameter="low")
        self.midpoints = spread_over(window, min(window, self.pairs)) - window // 2
        self.reach = (window + longest) // 2 + 1
        x.history = self.history = int(self.spacing) + 1
        x.lookahead, x.pad = self.reach + int(self.bank.delays.max()) + 1, "edge"
        self.rows = Overlap(self.reach + x.lookahead, (self.channels,), x.dtype)
        self.sizes = np.zeros(self.channels)
        if self.removes_impulses:  # its four steps span about what an item does
            self.cleaner = CleanReader(max(self.reach * 2 // 5, _LEAST_STEP), x.dtype)
            x.lookahead += self.cleaner.lookahead

    def _samples(self, name: str, rate: float) -> int:
        """Convert the duration in a parameter to samples, and check its range."""
        samples: int = round(min(getattr(self, name) * rate, 2 * _LONGEST))
        if not 2 <= samples <= _LONGEST:
            limits = f"{2 / rate:.3g} to {_LONGEST / rate:.3g} s"
            raise BlockError(f"must be from {limits} at this sample rate.", parameter=name)
        return samples

    def work(self, x: In[Real], correlogram: Out[Matrix[Real]], summary: Out[Vector[Real]]) -> None:
        origin = self.position * self.spacing.numerator - self.history
        if not self.position:
            self.offset = x[0]
        x = x - self.offset
        first_item, run = self.position * self.spacing.denominator, _RUN // self.channels
        centres = [round((first_item + n) * self.spacing) for n in range(len(correlogram))]
        stops = np.array(centres) - self.reach + self.rows.kept
        together = min(run // self.history, _ITEMS) + 1
        for n in range(0, len(stops), together):
            own = stops[n : n + together]
            while self.filtered < own[0]:
                self._filter(x, origin, min(self.filtered + run, own[0]))
            rows = self._filter(x, origin, own[-1])
            self._fill_items(rows, own - own[0], correlogram[n : n + together])
            self.context.progress(1)
        correlogram.mean(axis=1, out=summary)

    def _filter(self, x: NDArray[Any], origin: int, stop: int) -> NDArray[Any]:
        """Run the cochlea up to the sample `stop`, and return its recent output."""
        first, self.filtered = self.filtered, stop
        x = (
            self.cleaner(x, origin, first, stop)
            if self.cleaner
            else x[first - origin : stop - origin]
        )
        rows = self.rows.advance(len(x))
        self.bank.filter(x, rows[self.rows.kept :])
        return rows

    def _fill_items(self, rows: NDArray[Any], firsts: NDArray[Any], items: NDArray[Any]) -> None:
        starts = firsts[:, None] + self.bank.delays  # so that all channels tell of the same moment
        sizes = np.empty(starts.shape)
        given = rows, starts, self.midpoints, self.reach, self.robust, self.size_rule, sizes, items
        cost = items[0].size * len(self.midpoints) / 4
        in_parallel(functools.partial(_fill_items, *given), len(items), cost)
        self.sizes = sizes[-1]

    @property
    def removes_impulses(self) -> bool:
        return False

    @property
    def size_rule(self) -> tuple[float, float]:
        """The factor on a channel's scale, and the constant, that add up to its kernel size."""
        return 1.0, 0.0


class AutocorrelationCorrelogram(_Correlogram):
    """The classic correlogram: the autocorrelation of each half-wave rectified cochlear channel.

    It is `CorrentropyCorrelogram` with −u² in place of the kernel, on max(y, 0).

    >>> buzz = np.arange(4000) % 160 / 160
    >>> summary = AutocorrelationCorrelogram()(buzz, rate=16000).summary
    >>> 40 + int(summary[12, 40:].argmax())
    160
    """

    robust = False


class CorrentropyCorrelogram(
    _Correlogram,
    baseline=AutocorrelationCorrelogram,
    examples=[{}, {"channels": 33, "hop": 0.0503125, "kernel_size": 0.3}],
):
    """Show the periods in each band of a cochlea, with sharper peaks than autocorrelation's.

    V[m] = mean of exp(−(y[n − m/2] − y[n + m/2])² / 2σ²) over a window, for each gammatone channel
    y and each lag m from 0, in samples. The output is (V − V̄) / (1 − V̄), with V̄ the mean over the
    lags: 1 where the channel repeats exactly, and 0 in silence. `summary` is its mean over the
    channels. Item k is centred at sample round(k · hop · rate). After Principe's 2007 slides.

    The filters would smear impulses beyond the kernel's power to reject them, so correntropy
    weights remove those first. The sharp peaks fade sooner than autocorrelation's when the pitch
    moves within a window.

    >>> buzz = np.arange(4000) % 160 / 160
    >>> summary = CorrentropyCorrelogram()(buzz, rate=16000).summary
    >>> 40 + int(summary[12, 40:].argmax())
    160
    """

    robust = True

    kernel_size: Annotated[
        float | Auto,
        Param(
            "Width σ of the kernel; `auto` is `factor` × each channel's robust scale in the window",
            gt=0,
        ),
    ] = "auto"
    factor: Annotated[
        float, Param("The automatic kernel size, in robust standard deviations", gt=0, live=True)
    ] = 0.25
    keep_impulses: Annotated[
        bool, Param("Let impulses through to the cochlea, for sounds that consist of them")
    ] = False

    @property
    def removes_impulses(self) -> bool:
        return not self.keep_impulses

    @property
    def size_rule(self) -> tuple[float, float]:
        return (self.factor, 0.0) if self.kernel_size == "auto" else (0.0, self.kernel_size)

    def report(self) -> dict[str, Any]:
        """Report the kernel size of the median channel in the last item."""
        return {"kernel_size": float(np.median(self.sizes))}
