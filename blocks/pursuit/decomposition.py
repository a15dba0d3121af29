"""Matching pursuit, by least squares or by generalized correntropy."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import (
    Auto,
    BlockError,
    Events,
    In,
    Inlet,
    Number,
    Out,
    Param,
    state,
)

from ..maths.robust import centre_and_scale
from .atoms import Atom, AtomBlock
from .core import Pursuit, rounding_floor
from .dictionaries import make_dictionary
from .noise_floor import flicker_level, noise_floors
from .picking import pick_dtype, synthesise
from .screening import all_medians, cell_size
from .tables import Criterion

MAX_RECORD = 2**26
"""The most samples over which `max_atoms` can be shared out."""
_FRAME = 2**16  # samples of a stream that are decomposed together
_ATOMS_IN_FRAME = 16  # the least length of a frame, in atom lengths
_SETTLED = 2  # atom lengths past a frame's end in which starts are decided with that frame
_AHEAD = 5  # atom lengths that a frame sees past its end
_SPARSE = 4  # with no rule given, a frame gets at most one atom for this many samples
_SINUSOID = 0.6  # a sinusoid's median magnitude is at least this share of its peak
_MEDIAN_WIDTH = 21  # copes with impulses on a tenth of the samples; a fifth needs 31
_CANDIDATES = 8  # starts that are fitted for each pick, as the screen's best is not always the best
_SOUNDING = 0.1  # an atom lasts for as long as it is above this share of its peak
_LEAST_FLATNESS = 0.1  # the kernel is widened for peaky atoms only as far as this calls for


class _Decomposer(AtomBlock):
    """Runs a `Pursuit` on each frame, or on the whole record, until a stopping rule is met."""

    max_atoms: Annotated[
        int | None,
        Param(
            "Stop at this many atoms in all; the block then waits for the whole record",
            ge=0,
            le=2**26,
        ),
    ] = None
    atoms_per_second: Annotated[
        float | None, Param("Stop at this density of atoms", unit="1/s", gt=0)
    ] = None
    residual_level: Annotated[
        float | None, Param("Stop wherever the residual's rms has fallen to this", gt=0)
    ] = None
    offset: Annotated[
        float | Auto,
        Param("Constant to add to the atoms; `auto` is the signal's median, if that stands out"),
    ] = "auto"

    length: int = state()
    density: float = state()
    """The most atoms for each sample."""
    centre: Any = state(0.0)
    ahead: NDArray[Any] = state()
    """The sum of the atoms so far, from the next frame's first sample on."""
    held: NDArray[Any] = state()
    """The atoms that have been found and start in the next frame."""
    settled: int = state(0)
    """How many samples have had their share of atoms."""
    count: int = state(0)
    fell_short: bool = state(False)

    def criterion(self) -> Criterion:
        """Return the measure by which the fit of an atom is ranked."""
        raise NotImplementedError

    def setup(self, x: Inlet) -> None:
        self.table = make_dictionary(self.dictionary, self.atom_length, x.dtype)
        self.length, self.period = self.table.atoms.shape[1], x.signal.period
        self.origin = x.signal.start
        self._require_length(x.length)
        ruled = self.max_atoms is not None or self.residual_level is not None
        self.density = 1.0 if ruled else 1 / _SPARSE
        if self.atoms_per_second is not None:
            self.density = self.atoms_per_second / x.rate
            if self.density > 1:
                raise BlockError(
                    f"must be at most the sample rate, {x.rate:g}.", parameter="atoms_per_second"
                )
        if self.max_atoms is None:
            x.frame = x.preview = max(_FRAME, _ATOMS_IN_FRAME * self.length)
            x.lookahead, x.pad = _AHEAD * self.length, "nan"
        else:
            x.whole = True

    def _require_length(self, samples: int | None) -> None:
        if samples and samples < self.length:
            raise BlockError(
                f"the atoms are longer than the signal: {self.length:,} samples, not {samples:,}.",
                parameter="atom_length" if isinstance(self.dictionary, str) else "dictionary",
            )
        if samples and samples > MAX_RECORD and self.max_atoms is not None:
            raise BlockError(
                f"takes up to {MAX_RECORD:,} samples. Use atoms_per_second, which streams.",
                parameter="max_atoms",
            )

    def begin(self, x: In[Number]) -> None:
        self._require_length(len(x))
        self.ahead, self.held = np.empty(0, x.dtype), np.empty(0, pick_dtype(x.dtype))
        if self.offset != "auto":
            self.centre = self.offset
        elif len(x) >= 4 * self.length:
            centre, scale = centre_and_scale(x)
            self.centre = centre if abs(centre) > scale else 0.0

    def work(
        self, x: In[Number], reconstruction: Out[Number], residual: Out[Number], atoms: Events[Atom]
    ) -> None:
        frame, padded = len(residual), len(x)
        x = x[: padded - np.count_nonzero(np.isnan(x[frame:]))]
        at_end = len(x) < frame + _AHEAD * self.length
        boundary = len(x) if at_end else frame + _SETTLED * self.length
        model = np.zeros(len(x), x.dtype)
        model[: len(self.ahead)] = self.ahead
        picks = self.held
        if self.position + boundary > self.settled:
            new = self._decompose(x, model, boundary)
            synthesise(new, self.table.atoms, model)
            picks = np.concatenate([picks, new], dtype=new.dtype)
        reconstruction[:] = model[:frame] + self.centre
        residual[:] = x[:frame] - reconstruction

        picks = picks[np.argsort(picks["start"], kind="stable")]
        due, self.held = np.split(picks, [np.searchsorted(picks["start"], frame)])
        self.held["start"] -= frame
        self.ahead = model[frame:]
        self.count += len(due)
        self.emit_atoms(due, atoms)

    def _decompose(self, signal: NDArray[Any], model: NDArray[Any], boundary: int) -> NDArray[Any]:
        """Return the atoms that `model` still lacks, as far as they start before `boundary`.

        Those after it are found too, so that these are not bent to make up for them, but are
        left for the next frame to find again.
        """
        x = signal - self.centre - model
        before, self.settled = self.settled, self.position + boundary
        budget = round(self.density * self.settled) - round(self.density * before)
        if self.max_atoms is not None:
            budget = min(budget, self.max_atoms)
        spare = len(x) - boundary + 1
        unit, criterion = _unit_for(x), self.criterion()
        level = (self.residual_level or 0.0) / unit
        criterion = criterion._replace(beta=criterion.beta / unit, level=level)
        pursuit = Pursuit(x / unit, self.table, criterion, self.context)
        # Where even the best atom is slight beside the level, the dictionary cannot reach it.
        floor = max(level**2 / 4, rounding_floor((abs(self.ahead / unit) ** 2).sum()))
        counted = self.max_atoms is not None or self.atoms_per_second is not None
        to_noise = not counted and self.residual_level is None
        least = flicker_level(signal) / unit if to_noise else 0.0
        while budget > 0 and spare > 0:
            if to_noise:
                pursuit.tables.floors[:] = noise_floors(pursuit.tables, self.table.atoms, least)
            found = pursuit.run(budget, floor)
            if not len(found):
                break
            kept = int(np.count_nonzero(found["start"] < boundary))
            budget, spare = budget - kept, spare - (len(found) - kept)
        if self.residual_level and not (budget or counted or self.fell_short):
            self.fell_short = True
            self.context.warn(
                f"one atom for each sample did not reach residual_level {self.residual_level:g}. "
                "Raise it, or use another dictionary."
            )
        picks = pursuit.picks
        picks["amplitude"] *= unit
        return picks[picks["start"] < boundary]

    def report(self) -> dict[str, Any]:
        return {"atoms": self.count} | ({"offset": self.centre} if self.centre else {})


def _unit_for(x: NDArray[Any]) -> float:
    """Return a power of two to divide by, so that squares neither overflow nor vanish."""
    sizes = abs(x)
    peak = float(sizes.max())
    usual = peak if peak < 1 else max(float(np.median(sizes[::64])), 1.0)
    return math.ldexp(0.5, math.frexp(usual)[1])


_SMALL = {"atom_length": 16, "max_atoms": 40}


class MatchingPursuit(_Decomposer, examples=[_SMALL, {"atom_length": 16, "residual_level": 2}]):
    """Write a signal as a sum of a few shifted atoms, by least squares (Mallat and Zhang, 1993).

    Each step takes from the residual r the atom φ and start with the largest |⟨r, φ⟩|. With no
    stopping rule it goes on until what is left looks like white noise, whose level may vary. It is
    the better choice in Gaussian noise, but spends its atoms on any impulses.

    >>> x = np.zeros(400)
    >>> x[100:164] = np.cos(np.pi * 20 * (np.arange(64) + 0.5) / 64)
    >>> atom = MatchingPursuit(atom_length=64, max_atoms=1)(x).atoms[0]
    >>> print(atom["start"], atom["atom"], atom["amplitude"].round(3))
    100 20 5.657
    """

    def criterion(self) -> Criterion:
        return Criterion()


class GCMP(
    _Decomposer,
    baseline=MatchingPursuit,
    examples=[_SMALL, {"dictionary": "gabor", "atom_length": 32, "atoms_per_second": 50}],
):
    """Write a signal as a sum of a few shifted atoms, and leave its impulses in the residual.

    Each step takes from the residual r the atom φ, start and signed amplitude c that gain most in

        Σ [w(r − c·φ) − w(r)],  w(e) = exp(−|e/β|^α)

    after Loza and Principe, "Generalized Correntropy Matching Pursuit". With no stopping rule it
    goes on until what is left, impulses aside, looks like white noise.

    To it, whatever is shorter than half of `median_width` is an impulse. In Gaussian noise it
    gains nothing over `MatchingPursuit`, and takes longer. On a continuous sound use `gabor`:
    `dct` atoms end abruptly, and it takes the gaps between them for impulses.

    >>> x = np.zeros(400)
    >>> x[100:164] = np.cos(np.pi * 20 * (np.arange(64) + 0.5) / 64)
    >>> x[::17] += 50
    >>> atom = GCMP(atom_length=64, max_atoms=1)(x).atoms[0]
    >>> print(atom["start"], atom["atom"], atom["amplitude"].round(3))
    100 20 5.657
    """

    alpha: Annotated[float, Param("Shape α of the kernel; 2 is Gaussian", ge=0.1, le=32)] = 2.0
    beta: Annotated[
        float | Auto,
        Param("Width β of the kernel; `auto` follows the signal", ge=1e-30, le=math.inf),
    ] = "auto"
    median_width: Annotated[
        int | Auto,
        Param(
            "Width of the medians that follow the signal's envelope; what is shorter than half of "
            "it is an impulse",
            unit="samples",
            ge=3,
            le=1023,
        ),
    ] = "auto"
    factor: Annotated[
        float, Param("The automatic β, as a multiple of the local median magnitude", ge=1, le=1000)
    ] = 4.0

    width: int = state(1)
    headroom: float = state(1.0)

    def begin(self, x: In[Number]) -> None:
        super().begin(x)
        # Atoms that are short or peaky must not look like impulses themselves.
        sizes, peaks = abs(self.table.atoms), self.table.peaks
        duration = int(np.median((sizes > _SOUNDING * peaks[:, None]).sum(axis=1)))
        automatic = min(max(duration - 1, 3), _MEDIAN_WIDTH)
        self.width = (automatic if self.median_width == "auto" else self.median_width) | 1  # odd
        width = min(self.width, (sizes.size - 1) | 1)
        medians = all_medians(sizes.ravel(), width)
        envelopes = medians.repeat(cell_size(width))[: sizes.size].reshape(sizes.shape)
        # The envelope over the peak, which all but the peakiest tenth of the atoms reach.
        flatness = np.sort(envelopes.max(axis=1) / peaks)[len(peaks) // 10]
        self.headroom = max(_SINUSOID / max(float(flatness), _LEAST_FLATNESS), 1.0)

    def criterion(self) -> Criterion:
        beta = 0.0 if self.beta == "auto" else self.beta
        return Criterion(self.alpha, beta, self.factor, self.headroom, self.width, _CANDIDATES)

    def report(self) -> dict[str, Any]:
        return super().report() | {"median_width": self.width}
