"""Atoms as events, and a source of signals that are made of them."""

from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import Array, Block, Event, Events, Number, Out, Outlet, Param, state

from ..sources.generated import Generated
from .dictionaries import Dictionary, make_dictionary
from .picking import pick_dtype, synthesise

_FRAME = 2**15


class Atom(Event):
    atom: int
    frequency: float
    amplitude: Number


class AtomBlock(Block):
    dictionary: Annotated[
        Literal["dct", "gabor", "damped"] | Array,
        Param("A family of atoms, or your own: an array or a file with one in each row"),
    ] = "dct"
    atom_length: Annotated[int, Param("For a family of atoms", unit="samples", ge=8, le=2048)] = 128

    table: Dictionary = state()
    period: float = state()

    def announce(self, picks: NDArray[Any], atoms: Events[Atom]) -> None:
        frequencies = self.table.frequencies[picks["atom"]] / self.period
        amplitudes = picks["amplitude"] / self.table.norms[picks["atom"]]
        atoms.extend(picks["start"], picks["atom"], frequencies, amplitudes)


class AtomSource(AtomBlock, Generated, examples=[{"atom_length": 16, "interval": 30}]):
    """Random atoms at random times, to test a pursuit with. `atoms` lists them."""

    interval: Annotated[float, Param("Mean time from atom to atom", unit="samples", ge=1)] = 250.0
    amplitude: Annotated[float, Param("Peaks lie between a quarter of this and this", gt=0)] = 1.0

    ahead: NDArray[Any] = state()
    peaks: NDArray[Any] = state()

    def setup(self, y: Outlet, atoms: Outlet) -> None:  # type: ignore[override]
        super().setup(y)
        atoms.dtype = np.dtype([*atoms.dtype.descr[:-1], ("amplitude", y.dtype)])
        self.table = make_dictionary(self.dictionary, self.atom_length, y.dtype)
        self.ahead, self.period = np.zeros(self.table.atoms.shape[1], y.dtype), 1 / (self.rate or 1)
        y.frame, self.peaks = _FRAME, abs(self.table.atoms).max(axis=1)

    def work(self, y: Out[Number], atoms: Events[Atom]) -> None:
        random, rows = self.context.random(self.position // _FRAME), self.table.atoms
        picks = np.empty(random.poisson(_FRAME / self.interval), pick_dtype(y.dtype))
        picks["start"] = np.sort(random.integers(_FRAME, size=len(picks)))
        picks["atom"] = random.integers(len(rows), size=len(picks))
        turns = np.exp(2j * np.pi * random.random(len(picks)))
        sizes = self.amplitude * random.uniform(0.25, 1, len(picks))
        sizes /= self.peaks[picks["atom"]]
        picks["amplitude"] = sizes * (turns if np.iscomplexobj(y) else np.sign(turns.real))
        if self.length is not None:
            picks = picks[self.position + picks["start"] + rows.shape[1] <= self.length]
        signal = np.concatenate([self.ahead, np.zeros(_FRAME, y.dtype)])
        synthesise(picks, rows, signal)
        y[:], self.ahead = signal[: len(y)], signal[_FRAME:]
        self.announce(picks, atoms)
