"""The parameters, set-up and report that all equalizers share. `equalization` has their work."""

import math
from typing import Annotated, Any, get_args

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, Auto, BlockError, Inlet, Outlet, Param, state

from ..common.models import damaged_model
from ..maths.running_scale import scale_memory
from .constellations import Name, points_of
from .equalization.start import SEARCHED, Preview, clean_preview
from .equalization.state import EqualizerState
from .equalization.supervision import FRAME, new_lock
from .stages.alphabet import measure_alphabet

MAX_LENGTH = 256
_AUTO_SYMBOLS = 11  # the automatic span, with which docs/adaptive.md measures the error rates
_FIRST_NOISE = 1 / 16  # of `saturated`: that of a good link, until it has been measured
_SHAKY = 0.3  # the share of symbols without lock that calls for a warning, even in short runs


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


class Equalizer(EqualizerState):
    """What all equalizers share. A subclass gives the first weights and the error.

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

    chosen: Any = state(None, learned=True, optional=True)
    """The constellation's name or its points, once `auto` is settled."""
    signal_is_complex: bool = state()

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
        self.known_symbols = self.pattern = np.zeros(0, x.dtype)
        self.lock = new_lock(x.dtype)
        self.spare = np.zeros((3, len(self.oldest_first)), x.real_dtype)
        self.clean = np.zeros((FRAME + SEARCHED) * hop + span, x.dtype)
        self.outputs, self.evidence = np.zeros(FRAME, x.dtype), np.zeros(FRAME, np.float32)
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

    def start_from_preview(self, x: NDArray[Any], skips_silence: bool) -> Preview | None:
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
        self.alphabet = measure_alphabet(points_of(self.chosen), x.dtype)
        self.noise = _FIRST_NOISE * self.alphabet[0].saturated
        if self.seen:
            return None
        preview = clean_preview(x, self.hop, skips_silence)
        self.waiting = preview is None
        if preview:
            self.centre, self.bias = x.dtype.type(preview.centre), self.alphabet[0].centre
            self.power, self.seen = np.float64(self.span * preview.power), len(x) // self.hop
        return preview

    def saved_constellation(self) -> Any:
        """Return the loaded model's constellation, or `auto` if the file does not have it."""
        saved = self.chosen
        if isinstance(saved, np.ndarray) and saved.dtype.kind in "ifc" and np.isfinite(saved).all():
            return saved
        if saved is None or (isinstance(saved, str) and saved in get_args(Name)):
            return saved or "auto"
        raise damaged_model("chosen")

    def hold_first_weights(self) -> None:
        """End `begin`: these are the weights to go back to until a frame has been good."""
        self.spare[:] = self.oldest_first
        self.lock[0].centre, self.lock[0].bias = self.centre, self.bias

    def finish(self) -> None:
        lock = self.lock[0]
        is_shaky = lock.unlocked > _SHAKY * self.position + 2 * FRAME
        if lock.error_energy and (not lock.ever_locked or (is_shaky and lock.first_trouble < 0)):
            self.context.warn(
                "the symbols lie far from the constellation, so many decisions are wrong. The "
                "cause may be noise, too few taps, or a carrier or clock offset: use Receiver."
            )
        elif lock.first_trouble >= 0:
            self.context.warn(
                f"lost its lock or slipped, first near symbol {lock.first_trouble:,}. "
                f"{lock.unlocked:,} symbols lie far from the constellation, and later ones may "
                "be shifted or turned. For a carrier or clock offset, use Receiver."
            )

    def report(self) -> dict[str, Any]:
        lock = self.lock[0]
        results: dict[str, Any] = {"delay": self.offset + self.first_symbol * self.hop}
        if isinstance(self.chosen, str):
            results["constellation"] = self.chosen
        if lock.signal_energy and lock.error_energy:
            results["mer_db"] = 10 * math.log10(lock.signal_energy / lock.error_energy)
        results |= {name: int(lock[name]) for name in ("unlocked", "recoveries", "slips")}
        if self.repairing:
            results["repaired"] = self.repaired
        return results | super().report()
