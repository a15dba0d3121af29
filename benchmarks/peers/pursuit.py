"""Peers of the pursuits."""

import sys
from pathlib import Path

import numpy as np

from corrflow import blocks
from corrflow.blocks.pursuit.dictionaries import make_dictionary

from . import RATE, Same, job

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import pursuit as in_numpy

DENSITY = {"small": {"atom_length": 50, "atoms_per_second": 160}, "shortest": 201}
GABOR = {"dictionary": "gabor", "atom_length": 128}


def atoms_of(block, dtype):
    return make_dictionary(block.dictionary, block.atom_length, np.dtype(dtype)).atoms


def decomposed(method, block, x):
    atoms, count = atoms_of(block, x.dtype), round(block.atoms_per_second * len(x) / RATE)
    return lambda: in_numpy.synthesis(method(x, atoms, count), atoms, len(x))


@job(blocks.MatchingPursuit, large=GABOR, longest=65_535, **DENSITY)
def _(block, x):
    return {"NumPy": Same(decomposed(in_numpy.matching_pursuit, block, x), 1e-3)}


@job(blocks.GCMP, large=GABOR, **DENSITY)
def _(block, x):
    if np.iscomplexobj(x) or np.median(abs(x)) < 1e-30:  # on silence the peer never ends
        return {}
    return {"NumPy": decomposed(in_numpy.gcmp, block, x)}


@job(blocks.AtomSource, blocks.ShuffledAtomSource, small={}, large={"atom_length": 512})
def _(block):
    atoms = atoms_of(block, block.dtype)
    interval = getattr(block, "interval", 2 * block.atom_length)

    def numpy():
        random, count = np.random.default_rng(0), int(block.length / interval)
        places = random.integers(block.length, size=(count, 1)) + np.arange(block.atom_length)
        shapes = atoms[random.integers(len(atoms), size=count)] * random.random((count, 1))
        return np.bincount(places.ravel(), shapes.ravel(), block.length)

    return {"NumPy": numpy}
