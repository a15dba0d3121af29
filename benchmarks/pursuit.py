"""The pursuits against NumPy."""

import sys
from pathlib import Path

import numpy as np
from harness import heading, race, row

from corrflow.blocks import GCMP, AtomSource, MatchingPursuit

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import pursuit as in_numpy

random = np.random.default_rng(1)
DCT = in_numpy.dct_atoms(50)


def signal_a(repeats=1):
    return in_numpy.add_noise(random, in_numpy.experiment_a(random, DCT, repeats)[0], 2)


def experiment_a():
    x, long = signal_a(), signal_a(10)
    named = GCMP(atom_length=50, max_atoms=50)
    own, tenfold = named.replace(dictionary=DCT), named.replace(max_atoms=500)
    plain = MatchingPursuit(atom_length=50, max_atoms=50)
    *ours, longer, linear, robust_peer, linear_peer = race(
        lambda: named(x),
        lambda: own(x),
        lambda: tenfold(long),
        lambda: plain(x),
        lambda: in_numpy.gcmp(x, DCT, 50),
        lambda: in_numpy.matching_pursuit(x, DCT, 50),
        repeats=15,
    )
    for kind, seconds in zip(["`dct`", "the same as an array"], ours, strict=True):
        job = f"GCMP, 50 atoms in 5,000 float64, {kind}"
        row(job, seconds, "NumPy GCMP", robust_peer)
        row(job, seconds, "NumPy matching pursuit", linear_peer)
    row("GCMP, 500 atoms in 50,000", longer, "Ten times 50 in 5,000", 10 * ours[0])
    row("Matching pursuit, 50 atoms in 5,000", linear, "NumPy", linear_peer)


def families(samples, count):
    for family, dtype in ("dct", "float32"), ("gabor", "float32"), ("damped", "complex64"):
        source = AtomSource(dictionary=family, length=samples, dtype=dtype).stream()
        x = source.finish().y + random.normal(0, 0.01, samples).astype(dtype)
        atoms, block = source.state.table.atoms, GCMP(dictionary=family, max_atoms=count)
        ours, theirs = race(
            lambda x=x, block=block: block(x),
            lambda x=x, atoms=atoms: in_numpy.matching_pursuit(x, atoms, count),
            repeats=2,
        )
        job = f"GCMP, {count} `{family}` atoms of 128 in {samples:,} {dtype}"
        row(job, ours, "NumPy matching pursuit", theirs)


if __name__ == "__main__":
    heading("Pursuit")
    experiment_a()
    families(50_021, 300)
