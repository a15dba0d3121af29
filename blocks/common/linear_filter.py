"""The three ways to run a linear filter: tap by tap, through the FFT, and in biquads."""

import functools
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Block, BlockError, In, Inlet, Number, Out, Param, kernel, state
from corrflow.runtime.arrays import read_only, shared_copy
from corrflow.runtime.simd import LANES, times

from ..maths.overlap_save import (
    convolve,
    response,
    transform_size,
    twiddles,
    workspace,
    workspace_size,
)
from ..maths.scratch import scratch
from ..maths.sliding_sums import sliding_sums

MAX_TAPS = 2**22
Method = Annotated[
    Literal["auto", "direct", "fft"],
    Param("How to convolve; `fft` works in frames, so a filter in a loop needs `direct`"),
]
_SHORT = 128
_LIVE_PRODUCTS = 5e8  # in a second: a few percent of a core
_PIECE = 256


class LinearFilter(Block, smears=True, remedy="Lower the filter's gain, or use double precision."):
    """The base of the linear filters. A subclass's `setup` calls `use_taps` or `use_sections`."""

    oldest_first: NDArray[Any] = state()
    places: NDArray[np.int64] = state()

    impulse_response: NDArray[Any] = state()
    step: int = state(0)
    workspace_size: int = state(0)
    roots: NDArray[Any] = state()
    spectrum: NDArray[Any] = state()

    biquads: NDArray[np.float64] = state()
    """An even number of rows of b₀, b₁, b₂, 1, a₁, a₂."""
    memory: NDArray[Any] = state()
    """For each two biquads, the last two samples before, between and after them."""
    piece: NDArray[Any] = state()

    def use_taps(self, x: Inlet, taps: NDArray[Any], method: str, centred: bool = False) -> None:
        """`centred` removes the delay of half the taps, by looking ahead."""
        if len(taps) > MAX_TAPS:
            raise BlockError(f"would need {len(taps):,} taps; the limit is {MAX_TAPS:,}.")
        x.lookahead = len(taps) // 2 if centred else 0
        x.history = len(taps) - 1 - x.lookahead
        taps = taps.astype(x.dtype if taps.dtype.kind == "c" else x.real_dtype)
        rate = x.signal.rate if x.signal.endless else None
        live = rate and rate * len(taps) < _LIVE_PRODUCTS  # frames would hold its output back
        automatic = "direct" if len(taps) <= _SHORT or live else "fft"
        if (automatic if method == "auto" else method) == "direct":
            # Real taps see a complex signal as two real ones, interleaved.
            parts = x.dtype.itemsize // taps.itemsize
            self.oldest_first = shared_copy(taps[::-1], taps.dtype)
            self.places = read_only(np.arange(0, parts * len(taps), parts))
        else:
            x.frame = self.use_transform(taps) * (1 if x.is_complex else 2)

    def use_transform(self, taps: NDArray[Any]) -> int:
        """Returns the complex outputs of one frame."""
        self.impulse_response = taps
        self.step = (transform_size(len(taps)) - len(taps) + 1) // LANES * LANES
        return self.step

    def use_sections(self, x: Inlet, sections: NDArray[Any]) -> None:
        self.biquads = np.vstack([sections, *[[1.0, 0, 0, 1, 0, 0]] * (len(sections) % 2)])
        # Poles near 1 need double precision, whatever the signal's.
        self.piece = np.empty(_PIECE, np.result_type(x.dtype, float))
        self.memory = np.zeros((len(self.biquads) // 2, 6), self.piece.dtype)

    def begin(self, x: In[Number]) -> None:
        if self.step:
            taps = self.impulse_response
            size, precision = transform_size(len(taps)), taps.real.dtype
            self.workspace_size, self.roots = workspace_size(size), twiddles(size, precision)
            self.spectrum = _spectrum(taps.tobytes(), taps.dtype)

    @kernel
    def work(self, x: In[Number], y: Out[Number]) -> None:
        # The arrays of the other two ways are None, and their code is then never compiled.
        _convolve(x, y, self.oldest_first, self.places)
        convolve_frame(x, y, self.step, self.workspace_size, self.roots, self.spectrum)
        _recurse(x, y, self.position, self.biquads, self.memory, self.piece)


@functools.lru_cache(4)  # for each channel, and each call on a short array
def _spectrum(taps: bytes, dtype: np.dtype[Any]) -> NDArray[Any]:
    size, precision = transform_size(len(taps) // dtype.itemsize), np.finfo(dtype).dtype
    planes, roots = workspace(size, precision), twiddles(size, precision)
    return response(np.frombuffer(taps, dtype), planes, roots)


@kernel
def convolve_frame(
    x: NDArray[Any],
    y: NDArray[Any],
    step: int,
    workspace_size: int,
    roots: NDArray[Any],
    spectrum: NDArray[Any] | None,
) -> None:
    """Filter one frame through the FFT, if there is a spectrum."""
    if spectrum is not None:
        convolve(x, y, step, scratch(workspace_size, roots), roots, spectrum)


@kernel
def _convolve(
    x: NDArray[Any], y: NDArray[Any], taps: NDArray[Any] | None, places: NDArray[np.int64]
) -> None:
    if taps is not None:
        sliding_sums(x.view(taps.dtype), taps, places, y.view(taps.dtype))


@kernel
def _recurse(
    x: NDArray[Any],
    y: NDArray[Any],
    position: int,
    biquads: NDArray[Any],
    memory: NDArray[Any],
    piece: NDArray[Any] | None,
) -> None:
    if piece is None:
        return
    while len(y):
        count = min(len(y), _PIECE - position % _PIECE)
        position += count
        source, target, between = x[:count], y[:count], piece[:count]
        last = len(memory) - 1
        for pair in range(len(memory)):
            given = biquads[2 * pair], biquads[2 * pair + 1], memory[pair], position % _PIECE == 0
            if 0 < pair < last:
                _two_biquads(between, between, *given)
            elif pair < last:
                _two_biquads(source, between, *given)
            elif pair:
                _two_biquads(between, target, *given)
            else:
                _two_biquads(source, target, *given)
        x, y = x[count:], y[count:]


@kernel(inline=False, reorder=True)
def _two_biquads(
    source: NDArray[Any],
    target: NDArray[Any],
    p: NDArray[Any],
    q: NDArray[Any],
    last: NDArray[Any],
    flush: bool,
) -> None:
    """Direct form I, which waits least for its last output. Two biquads fill each other's waits."""
    b0, b1, b2, a1, a2 = p[0], p[1], p[2], p[4], p[5]
    d0, d1, d2, c1, c2 = q[0], q[1], q[2], q[4], q[5]
    x1, x2, u1, u2, y1, y2 = last[0], last[1], last[2], last[3], last[4], last[5]
    for n in range(len(source)):
        x = last.dtype.type(source[n])
        u = times(x, b0) + times(x1, b1) + times(x2, b2) - times(u2, a2) - times(u1, a1)
        y = times(u, d0) + times(u1, d1) + times(u2, d2) - times(y2, c2) - times(y1, c1)
        x1, x2, u1, u2, y1, y2 = x, x1, u, u1, y, y1
        target[n] = y
    last[0], last[1], last[2], last[3], last[4], last[5] = x1, x2, u1, u2, y1, y2
    for k in range(6 * flush):  # silence would else decay into subnormals, which are slow
        if abs(last[k].real) + abs(last[k].imag) < 1e-250:
            last[k] = 0
