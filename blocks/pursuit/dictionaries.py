"""The atoms that a pursuit chooses from."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corrflow.runtime import BlockError
from corrflow.runtime.simd import LANES

MAX_ATOM_LENGTH = 2**15
MAX_VALUES = 2**22
_MAX_PRODUCTS = 2**33
_WIDTHS = 1, 1 / 2, 1 / 4
"""The durations of Gabor and damped atoms, as shares of the longest that fits."""
_GABOR_SIGMAS = 6  # in the length of the longest Gabor atom, so that it is cut off at ±3σ
_GABOR_REACH = 4  # shorter ones are cut off at ±4σ, which makes their products cheaper
_DAMPED_DECAYS = 4  # time constants in the length of the longest damped atom, which leave 2%
_GABOR_SPACING, _DAMPED_SPACING = 1.25, 1.0  # between neighbouring frequencies, in bandwidths
_ROUNDING = 1e-13  # in an atom of unit norm, a smaller value is a rounded zero


class Dictionary(NamedTuple):
    """Atoms of unit norm in rows, and what it takes to slide them along a signal."""

    atoms: NDArray[Any]
    norms: NDArray[Any]
    """The norms of the rows as they were given."""
    frequencies: NDArray[Any]
    """Each atom's frequency, in cycles per sample."""
    centres: NDArray[Any]
    """The centre of each atom's energy, in samples from its start."""
    durations: NDArray[Any]
    """The length, in samples, of a constant whose energy is as spread out as each atom's."""
    peaks: NDArray[Any]
    """Each atom's largest magnitude."""
    folded: NDArray[Any]
    """The atoms as `fold` lays them out."""
    supports: NDArray[Any]
    """For each folded atom, the range outside which it is 0."""
    poles: NDArray[Any]
    """If atom[m]* = g₀·Re zᵐ + g₁·Im zᵐ for all: the rows Re z, Im z, Re zᴹ and Im zᴹ, filled
    up with zeros to whole `LANES`. Otherwise empty."""
    gains: NDArray[Any]
    """g₀ and g₁, laid out likewise."""


def make_dictionary(kind: str | NDArray[Any], length: int, dtype: np.dtype[Any]) -> Dictionary:
    """Return a named family of atoms of `length` samples, or the user's own rows."""
    return _family(kind, length, dtype) if isinstance(kind, str) else _from_rows(kind, dtype)


@functools.lru_cache(4)
def _family(kind: str, length: int, dtype: np.dtype[Any]) -> Dictionary:
    if kind == "dct":
        frequencies = np.arange(length) / (2 * length)
        return _from_poles(np.zeros(length), frequencies, np.pi * frequencies, length, dtype, True)
    is_complex = dtype.kind == "c"
    if kind == "damped":
        decays, frequencies, phases = _grid(length / _DAMPED_DECAYS, _DAMPED_SPACING, is_complex)
        return _from_poles(1 / decays, frequencies, phases, length, dtype, not is_complex)
    sigmas, frequencies, phases = _grid(length / _GABOR_SIGMAS, _GABOR_SPACING, is_complex)
    _require_room(len(sigmas), length, "atom_length")
    time = np.arange(length) - length // 2
    spread = abs(time / sigmas[:, None])
    angles = math.tau * frequencies[:, None] * time + phases[:, None]
    waves = np.exp(1j * angles) if is_complex else np.cos(angles)
    inside = (spread <= _GABOR_REACH) & (abs(time) < length / 2)  # so that they are symmetric
    return _assemble(np.exp(-(spread**2) / 2) * inside * waves, frequencies, dtype)


def _grid(longest: float, spacing: float, is_complex: bool) -> NDArray[Any]:
    """Return rows of durations, frequencies and phases, `spacing` bandwidths apart."""
    atoms: list[tuple[float, float, float]] = []
    for duration in (longest * width for width in _WIDTHS):
        steps = math.ceil(math.pi * duration / spacing)
        cosines = range(-steps, steps) if is_complex else range(steps + 1)
        atoms += [(duration, step / (2 * steps), 0.0) for step in cosines]
        if not is_complex:  # a complex amplitude carries the phase; a real signal needs sines too
            atoms += [(duration, step / (2 * steps), -math.pi / 2) for step in range(1, steps)]
    return np.array(atoms).T


def _from_poles(
    damping: NDArray[Any],
    frequencies: NDArray[Any],
    phases: NDArray[Any],
    length: int,
    dtype: np.dtype[Any],
    real_atoms: bool,
) -> Dictionary:
    """Return the atoms exp(j·phase)·zᵐ, or their real parts, for z = exp(−damping + j·2πf)."""
    _require_room(len(frequencies), length, "atom_length")
    exponents, turns = 1j * math.tau * frequencies - damping, np.exp(1j * phases)
    rows = turns[:, None] * np.exp(exponents[:, None] * np.arange(length))
    rows = rows.real if real_atoms else rows
    gains = np.array([turns.real, -turns.imag] if real_atoms else [1 / turns, -1j / turns])
    first, last = np.exp(exponents), np.exp(exponents * length)
    poles = np.array([first.real, first.imag, last.real, last.imag])
    return _assemble(rows, frequencies, dtype)._replace(
        poles=_padded(poles, np.finfo(dtype).dtype),
        gains=_padded(gains / np.linalg.norm(rows, axis=1), dtype),
    )


def _padded(rows: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    padded = np.zeros((len(rows), -(-rows.shape[1] // LANES) * LANES), dtype)
    padded[:, : rows.shape[1]] = rows
    return padded


def _from_rows(rows: NDArray[Any], dtype: np.dtype[Any]) -> Dictionary:
    rows = np.atleast_2d(rows).astype(np.result_type(dtype, float))
    if rows.ndim != 2 or not 2 <= rows.shape[1] <= MAX_ATOM_LENGTH:
        raise BlockError(
            f"must have one atom of 2 to {MAX_ATOM_LENGTH:,} samples in each row, "
            f"not the shape {rows.shape}.",
            parameter="dictionary",
        )
    _require_room(len(rows), rows.shape[1], "dictionary")
    empty = np.flatnonzero(~rows.any(axis=1))
    if len(empty):
        which = "is" if len(empty) == len(rows) else f"has an atom, row {empty[0]}, that is"
        raise BlockError(f"{which} all zeros: it cannot explain anything.", parameter="dictionary")
    size = 4 * rows.shape[1]  # padded, to find each spectrum's peak more finely
    if rows.imag.any():
        frequencies = np.fft.fftfreq(size)[abs(np.fft.fft(rows, size)).argmax(axis=1)]
    else:
        frequencies = abs(np.fft.rfft(rows.real, size)).argmax(axis=1) / size
    return _assemble(rows, frequencies, dtype)._replace(norms=np.linalg.norm(rows, axis=1))


def fold(atoms: NDArray[Any]) -> NDArray[Any]:
    """Split each row into its odd and even parts about its centre.

    A folded row holds the odd part inwards, the centre, the even part outwards, and then any
    unpaired sample.

    Products with a window folded likewise are unchanged, and a symmetric atom is half zeros.
    """
    centre, unpaired = atoms.shape[1] // 2, 1 - atoms.shape[1] % 2
    late, early = atoms[:, centre + 1 :], atoms[:, unpaired:centre][:, ::-1]
    odd, even = (late - early)[:, ::-1] / 2, (late + early) / 2
    return np.ascontiguousarray(np.hstack([odd, atoms[:, [centre]], even, atoms[:, :unpaired]]))


def _assemble(rows: NDArray[Any], frequencies: NDArray[Any], dtype: np.dtype[Any]) -> Dictionary:
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    atoms, energy, time = (
        np.ascontiguousarray(rows, dtype),
        abs(rows) ** 2,
        np.arange(rows.shape[1]),
    )
    centres = (energy * time).sum(axis=1)
    variances = (energy * (time - centres[:, None]) ** 2).sum(axis=1)
    folded = fold(atoms)
    used = abs(folded) > _ROUNDING
    supports = used.argmax(axis=1), rows.shape[1] - used[:, ::-1].argmax(axis=1)
    return Dictionary(
        atoms,
        np.ones(len(rows)),
        np.ascontiguousarray(frequencies),
        centres,
        np.sqrt(12 * variances + 1),  # n equal samples have a variance of (n² − 1) / 12
        abs(atoms).max(axis=1),
        folded,
        np.column_stack(supports),
        np.empty((0, 0), np.finfo(dtype).dtype),
        np.empty((0, 0), dtype),
    )


def _require_room(count: int, length: int, parameter: str) -> None:
    # Each pick costs count · length² products, and cannot be interrupted.
    most = min(MAX_VALUES // length, _MAX_PRODUCTS // length**2)
    if count > most:
        raise BlockError(
            f"gives {count:,} atoms of {length:,} samples; at that length the limit is {most:,}.",
            parameter=parameter,
        )
