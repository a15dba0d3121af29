"""The test signal of Loza and Principe's experiment A."""

from typing import Annotated

import numpy as np

from corrflow.runtime import Events, Number, Out, Outlet, Param, state

from ..common.generated import Generated
from .atoms import Atom, AtomBlock, atom_dtype
from .dictionaries import make_dictionary
from .picking import pick_dtype, synthesise


class ShuffledAtomSource(AtomBlock, Generated, examples=[{"atom_length": 16}], group="papers"):
    """Every atom of a dictionary once, in random order and without overlap. `atoms` lists them.

    Their amplitudes at unit norm are uniform from 0 to 1. This is the test signal of Loza and
    Principe's experiment A, which then repeats with new draws.

    >>> y, atoms = ShuffledAtomSource(length=128, atom_length=8)()
    >>> sorted(atoms["atom"].tolist())
    [0, 1, 2, 3, 4, 5, 6, 7]
    """

    spacing: Annotated[
        float, Param("Mean time from atom to atom, in atom lengths", ge=1, le=64)
    ] = 2.0

    cycle: int = state()
    random: np.random.Generator = state()

    def setup(self, y: Outlet, atoms: Outlet) -> None:  # type: ignore[override]
        super().setup(y)
        atoms.dtype = atom_dtype(atoms, y)
        self.table = make_dictionary(self.dictionary, self.atom_length, y.dtype)
        self.period = 1 / (self.rate or 1)
        y.frame = self.cycle = round(self.spacing * self.table.atoms.size)

    def begin(self) -> None:
        self.random = self.context.random()

    def work(self, y: Out[Number], atoms: Events[Atom]) -> None:
        random, rows = self.random, self.table.atoms
        count, length = rows.shape
        picks = np.empty(count, pick_dtype(y.dtype))
        slack = np.sort(random.integers(self.cycle - rows.size + 1, size=count))
        picks["start"] = slack + length * np.arange(count)
        picks["atom"], picks["amplitude"] = random.permutation(count), random.random(count)
        if self.length is not None and self.position + self.cycle > self.length:
            picks = picks[self.position + picks["start"] + length <= self.length]
        signal = y if len(y) == self.cycle else np.empty(self.cycle, y.dtype)
        signal.fill(0)
        synthesise(picks, rows, signal)
        y[:] = signal[: len(y)]
        self.emit_atoms(picks, atoms)
