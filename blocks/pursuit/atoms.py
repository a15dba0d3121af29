"""Atoms as events, and a source of signals that are made of them."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, Block, Event, Events, Number, Out, Outlet, Param, kernel, state
from corrflow.runtime.simd import from_parts, is_complex

from ..common.generated import Generated
from .dictionaries import Dictionary, make_dictionary
from .picking import pick_dtype, synthesise

_FRAME = 2**15  # samples whose atoms are drawn together, whatever the chunks are
_LEAST_PEAK = 0.25  # of `amplitude`


class Atom(Event):
    """An atom in a signal: its row of the dictionary, its frequency and its amplitude.

    `centre` is the time of the centre of its energy, and `duration` the length of a steady tone
    whose energy is as spread out. `peak` is its largest magnitude, in the signal's unit.
    """

    atom: int
    frequency: float
    amplitude: Number
    centre: float
    duration: float
    peak: float


class AtomBlock(Block):
    """The dictionary and the `atoms` output that the pursuits and the atom sources share."""

    dictionary: Annotated[
        Literal["dct", "gabor", "damped"] | Array,
        Param(
            "The atoms: a named family, or your own as an array or a file with one in each row",
            waveform=True,
        ),
    ] = "dct"
    atom_length: Annotated[
        int, Param("Length of the atoms of a named family", unit="samples", ge=8, le=2048)
    ] = 128

    table: Dictionary = state()
    period: float = state()
    origin: float = state(0.0)
    """The time of sample 0."""

    def emit_atoms(self, picks: NDArray[Any], atoms: Events[Atom]) -> None:
        """Give out picks as events. Their amplitudes apply to the rows as they were given."""
        table, rows = self.table, picks["atom"]
        atoms.extend(
            picks["start"],
            rows,
            table.frequencies[rows] / self.period,
            picks["amplitude"] / table.norms[rows],
            self.origin + (self.position + picks["start"] + table.centres[rows]) * self.period,
            table.durations[rows] * self.period,
            abs(picks["amplitude"]) * table.peaks[rows],
        )


def atom_dtype(atoms: Outlet, y: Outlet) -> np.dtype[Any]:
    """Return the type of a source's atoms, whose amplitudes have the type of its samples."""
    fields = dict(atoms.dtype.descr) | {"amplitude": y.dtype}  # type: ignore[arg-type]
    return np.dtype(list(fields.items()))


class AtomSource(AtomBlock, Generated, examples=[{"atom_length": 16, "interval": 30}]):
    """Random atoms at random times, to test a pursuit with. `atoms` lists them.

    >>> y, atoms = AtomSource(length=4000, atom_length=64)()
    >>> bool(y[: atoms["start"][0]].any()), len(y)
    (False, 4000)
    """

    interval: Annotated[float, Param("Mean time from atom to atom", unit="samples", ge=1)] = 250.0
    amplitude: Annotated[
        float,
        Param("Largest peak of an atom; the peaks are drawn from a quarter of this up to it", gt=0),
    ] = 1.0

    ahead: NDArray[Any] = state()
    """What the last frame's atoms add to this one."""
    random: np.random.Generator = state()

    def setup(self, y: Outlet, atoms: Outlet) -> None:  # type: ignore[override]
        super().setup(y)
        atoms.dtype = atom_dtype(atoms, y)
        self.table = make_dictionary(self.dictionary, self.atom_length, y.dtype)
        self.ahead, self.period = np.zeros(self.table.atoms.shape[1], y.dtype), 1 / (self.rate or 1)
        y.frame = _FRAME

    def begin(self) -> None:
        self.random = self.context.random()

    def work(self, y: Out[Number], atoms: Events[Atom]) -> None:
        rows = self.table.atoms
        draws = self.random.random((4, self.random.poisson(_FRAME / self.interval)))
        draws[0].sort()
        picks = np.empty(draws.shape[1], pick_dtype(y.dtype))
        _draw(draws, self.table.peaks, self.amplitude, picks)
        if self.length is not None and self.position + _FRAME + rows.shape[1] > self.length:
            picks = picks[self.position + picks["start"] + rows.shape[1] <= self.length]
        signal = np.zeros(_FRAME + len(self.ahead), y.dtype)
        signal[: len(self.ahead)] = self.ahead
        synthesise(picks, rows, signal)
        y[:], self.ahead = signal[: len(y)], signal[_FRAME:]
        self.emit_atoms(picks, atoms)


@kernel
def _draw(draws: NDArray[Any], peaks: NDArray[Any], amplitude: float, picks: NDArray[Any]) -> None:
    """Turn uniform numbers into the start, the atom, the size and the phase of each pick."""
    for n in range(len(picks)):
        pick, atom, angle = picks[n], int(draws[1, n] * len(peaks)), math.tau * draws[3, n]
        pick["start"], pick["atom"] = int(draws[0, n] * _FRAME), atom
        size = amplitude * (_LEAST_PEAK + (1 - _LEAST_PEAK) * draws[2, n]) / peaks[atom]
        like = pick["amplitude"]
        real = math.cos(angle) if is_complex(like) else math.copysign(1, math.pi - angle)
        pick["amplitude"] = size * from_parts(like, real, math.sin(angle))
