"""The parameters, state and report that all equalizers share. `frames.py` has their work."""

import math
from typing import Annotated, Any, get_args

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Array,
    Auto,
    BlockError,
    Inlet,
    Outlet,
    Param,
    state,
)

from ..common.adaptive_fir import AdaptiveFIR
from ..common.models import damaged_model
from ..maths.running_scale import scale_memory
from .acquisition import Blanked, blank
from .constellations import Name, points_of, slicer_for
from .late_start import SEARCHED
from .lock import geometry_of
from .supervision import FRAME, LOCK

MAX_LENGTH = 256
_AUTO_SYMBOLS = 11  # the automatic span, with which docs/adaptive.md measures the error rates
_SHAKY = 0.3  # the share of symbols without lock that calls for a warning, even in short runs
_QUIET = 0.25  # of the power after it: a stretch at the start that is this faint is no signal


def link_example(length: int) -> dict[str, NDArray[Any]]:
    """Return QPSK symbols after a short channel and some noise, for the conformance check."""
    random = np.random.default_rng(0)
    sent = random.choice(points_of("qpsk"), length)
    x = sent + 0.3j * np.roll(sent, 1) + 0.03 * random.standard_t(3, length)
    return {"x": x}


TRAITS: dict[str, Any] = {
    "remedy": "Lower step_size; or, if the signal's level is extreme, use double precision.",
    "example_inputs": link_example,
}
"""For each equalizer's class line, as a class inherits traits only from its first base."""


class Equalizer(AdaptiveFIR):
    """The state that all equalizers share. A subclass gives the first weights and the error.

    Its `setup` calls `set_up_ports`, its `begin` calls `start_from_preview`, and its `work` calls
    `equalize`.
    """

    length: Annotated[
        int | Auto,
        Param("Number of taps; `auto` spans 11 symbols", unit="samples", ge=1, le=MAX_LENGTH),
    ] = "auto"
    constellation: Annotated[
        Name | Auto | Array,
        Param(
            "The constellation's name (at unit power) or its points; `auto` is that of the "
            "training, or else BPSK or QPSK"
        ),
    ] = "auto"
    samples_per_symbol: Annotated[
        int,
        Param(
            "Input samples for each symbol; above 1, the taps are fractionally spaced", ge=1, le=16
        ),
    ] = 1

    # Where the symbols lie in the signal.
    offset: int = state(0, learned=True)
    """Item n comes from the window that ends at sample n · hop + offset."""
    room: int = state(0)
    """The offset may be from −room to room + span."""
    waiting: bool = state(False)
    """Whether the signal has yet to start."""
    first_symbol: int = state(0)
    """The item that is symbol 0, which is not the first if the signal started late."""

    # The constellation.
    chosen: Any = state(None, learned=True, optional=True)
    """Its name or its points, once `auto` is settled."""
    points: NDArray[Any] = state()
    grid: NDArray[Any] = state()
    mean: Any = state()
    variance: float = state()
    symmetry: int = state()
    upright: Any = state()
    largest: float = state()
    spacing: float = state()
    """These four are its `Geometry`."""
    signal_is_complex: bool = state()
    known_symbols: NDArray[Any] = state()

    # The delay line, and its repair.
    history: int = state()
    line: NDArray[Any] = state()
    """This frame's samples with their repairs, and a span more to look ahead."""
    reloads: bool = state(True)
    """Whether the next frame cannot use the end of the last one's line."""
    settling: int = state(0)
    """Samples until the last dropout has left the window."""
    repairing: bool = state(False)
    blanked: NDArray[Any] = state()
    """Which samples of the line are outliers that still wait for repair."""
    levels: NDArray[Any] = state()
    """The state of the input's `running_scale`."""
    touched: NDArray[Any] = state()
    """Scratch for `touched_outputs`."""
    noise: Any = state(np.float64(0))
    """The recent mean of |decision − output|², with outliers limited."""
    repaired: int = state(0)

    # The lock; see supervision.py.
    needs_lock: bool = state(False)
    """Whether it learns from its decisions."""
    trains: bool = state(True)
    """Whether it learns from the known symbols even without lock."""
    jumped: bool = state(False)
    """For one that does not: whether the last frame's level was wrong."""
    lock: NDArray[Any] = state()
    spare: NDArray[Any] = state()
    clean: NDArray[Any] = state()
    outputs: NDArray[Any] = state()
    """Scratch for a frame's samples and outputs."""
    signal_energy: Any = state(np.float64(0))
    error_energy: Any = state(np.float64(0))

    def set_up_ports(
        self, x: Inlet, outlets: list[Outlet | None], weights: Outlet | None, room: int = 0
    ) -> None:
        """Do the shared part of `setup`."""
        hop = self.samples_per_symbol
        span = _AUTO_SYMBOLS * hop if self.length == "auto" else self.length
        if span < hop:
            raise BlockError(f"must be at least samples_per_symbol, {hop}.", parameter="length")
        self.prepare(x, span, hop)
        self.signal_is_complex = x.signal.dtype.kind == "c"
        if not (self.load_from and self.is_automatic):
            self.choose(self.constellation)
        if self.load_from:
            self.chosen = None  # so that it takes whatever the file has
        self.history, self.room = x.history, room
        x.hop, x.frame, x.pad = hop, FRAME, "edge"
        x.history, x.lookahead = x.history + room, 2 * span + room
        self.line = np.zeros(self.history + FRAME * hop + span, x.dtype)
        self.blanked = np.zeros(len(self.line), bool)
        self.levels = scale_memory(x.real_dtype)
        self.touched = np.zeros((span, 3), x.dtype)
        self.known_symbols = np.zeros(0, x.dtype)
        self.lock = np.zeros(1, LOCK)
        self.spare = np.zeros((3, len(self.oldest_first)), x.real_dtype)
        self.clean, self.outputs = np.zeros((2, (FRAME + SEARCHED + 1) * hop + span), x.dtype)
        self.shape_weights(weights)
        for outlet in filter(None, outlets):
            outlet.unit = ""

    @property
    def is_automatic(self) -> bool:
        """Whether the constellation is left to the training, the model or the kind of signal."""
        return isinstance(self.constellation, str) and self.constellation == "auto"

    def choose(self, constellation: str | NDArray[Any]) -> None:
        """Settle the constellation, and refuse a complex one for a real signal."""
        if isinstance(constellation, str) and constellation == "auto":
            constellation = "qpsk" if self.signal_is_complex else "bpsk"
        if points_of(constellation).imag.any() and not self.signal_is_complex:
            raise BlockError(
                "is complex, but the signal is real. Give complex baseband samples.",
                parameter="constellation",
            )
        self.chosen = constellation

    def start_from_preview(self, x: NDArray[Any], skips_silence: bool) -> Blanked | None:
        """Do the shared part of `begin`, and return the preview without its outliers.

        Returns None if no first weights are to be found in it: a model was loaded, or the signal
        has not started. With `skips_silence`, the result leaves out a quiet start.
        """
        self.require_model()
        if not -self.room <= self.offset <= self.room + self.span:
            raise BlockError(
                f"has a delay of {self.offset} samples. Raise max_delay.", parameter="load_from"
            )
        if self.load_from:
            self.choose(self.saved_constellation() if self.is_automatic else self.constellation)
        self.use_constellation(x.dtype)
        if self.seen:
            return None
        quiet = _quiet_start(x, self.hop)
        self.waiting = (skips_silence and 2 * quiet >= len(x)) or bool((x == x[:1]).all())
        if self.waiting:
            return None
        signal = blank(x[quiet:])
        if not signal.power:  # all that differs from a constant are a few outliers
            self.waiting = True
            return None
        if not skips_silence:
            padded = (np.pad(part, (quiet, 0)) for part in signal[:2])
            signal = signal._replace(samples=next(padded), struck=next(padded))
        limits = np.finfo(x.dtype)
        if limits.bits == 32 and (
            0 < signal.power < float(limits.tiny) or signal.power > float(limits.max)
        ):
            raise BlockError(
                f"the signal's level of {math.sqrt(signal.power):.0e} is too extreme to square in "
                "single precision. Scale it, or use double precision."
            )
        self.centre = x.dtype.type(signal.centre)
        self.power, self.seen = np.float64(self.span * signal.power), len(x) // self.hop
        return signal

    def saved_constellation(self) -> Any:
        """Return the loaded model's constellation, or `auto` if the file does not have it."""
        saved = self.chosen
        if isinstance(saved, np.ndarray) and saved.dtype.kind in "ifc" and np.isfinite(saved).all():
            return saved
        if saved is None or (isinstance(saved, str) and saved in get_args(Name)):
            return saved or "auto"
        raise damaged_model("chosen")

    def use_constellation(self, dtype: np.dtype[Any]) -> None:
        """Measure the chosen constellation, and presume a lock until a frame tells otherwise."""
        self.points, self.grid, _ = slicer_for(points_of(self.chosen), dtype)
        self.mean, self.variance = self.points.mean(), float(self.points.var())
        self.symmetry, upright, self.largest, self.spacing = geometry_of(self.points)
        self.upright = np.complex128(upright)
        # An output anywhere between points d apart has a variance of d² / 12 on each axis.
        saturated = self.spacing**2 / 12 * (2 if self.is_complex else 1)
        self.noise = np.float64(saturated / 16)
        self.lock["saturated"], self.lock["locked"] = saturated, True
        self.lock["centroid"] = self.lock["first_trouble"] = -1

    def hold_first_weights(self) -> None:
        """End `begin`: these are the weights to go back to until a frame has been good."""
        self.spare[:] = self.oldest_first
        self.lock["centre"], self.lock["bias"] = self.centre, self.bias

    def error_of(self, index: int, output: Any, decision: Any) -> tuple[Any, Any]:
        """Return the error of symbol `index`, and the residual that the criterion weighs."""
        raise NotImplementedError

    def finish(self) -> None:
        lock = self.lock[0]
        is_shaky = lock["unlocked"] > _SHAKY * self.position + 2 * FRAME
        if self.error_energy and (
            not lock["ever_locked"] or (is_shaky and lock["first_trouble"] < 0)
        ):
            self.context.warn(
                "the symbols lie far from the constellation, so many decisions are wrong. The "
                "cause may be noise, too few taps, or a carrier or clock offset: use Receiver."
            )
        elif lock["first_trouble"] >= 0:
            self.context.warn(
                f"lost its lock or slipped, first near symbol {lock['first_trouble']:,}. "
                f"{lock['unlocked']:,} symbols lie far from the constellation, and later ones may "
                "be shifted or turned. For a carrier or clock offset, use Receiver."
            )

    def report(self) -> dict[str, Any]:
        results: dict[str, Any] = {"delay": self.offset + self.first_symbol * self.hop}
        if isinstance(self.chosen, str):
            results["constellation"] = self.chosen
        if self.signal_energy and self.error_energy:
            results["mer_db"] = 10 * math.log10(self.signal_energy / self.error_energy)
        results |= {name: int(self.lock[name][0]) for name in ("unlocked", "recoveries", "slips")}
        if self.repairing:
            results["repaired"] = self.repaired
        return results | super().report()


def _quiet_start(x: NDArray[Any], hop: int) -> int:
    """Return how many samples at the start are silence or faint noise, to a multiple of `hop`."""
    steps = abs(np.diff(x))  # which no offset changes
    cells = steps[: len(steps) // (32 * hop) * 32 * hop].reshape(-1, 32 * hop)
    if not len(cells):
        return 0
    levels = np.sort(cells)[:, 3 * cells.shape[1] // 4]
    return int((levels > _QUIET**0.5 * np.sort(levels)[-min(len(levels), 2)]).argmax()) * 32 * hop
