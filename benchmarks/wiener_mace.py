"""The Wiener filter's growth with the record, and CMACE beside its printed formula."""

import sys
from pathlib import Path

import numpy as np
from harness import heading, race, row

from corrflow.blocks import (
    CorrentropyMACE,
    CorrentropyWienerFilter,
    TargetSource,
)

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import wiener_mace as reference

random = np.random.default_rng(1)


def system(count):
    x = random.standard_normal(count)
    return x, np.tanh(x) + np.roll(x, 1) ** 2 + 0.1 * random.standard_normal(count)


def growth():
    (x, desired), block = system(1_000_000), CorrentropyWienerFilter()
    long, short = race(
        lambda: block(x, desired), lambda: block(x[:100_000], desired[:100_000]), repeats=2
    )
    row("Correntropy Wiener filter, 10⁶ samples", long, "Ten times its 10⁵", 10 * short)


def mace():
    images, inverse = TargetSource(length=500)(), random.random((4096, 4096))
    ours, theirs = race(
        lambda: CorrentropyMACE()(images, images[:5]),
        lambda: [reference.cmace_pair(images[9], known, inverse, 0.2) for known in images[:5]],
        repeats=2,
    )
    job = "CMACE of a 64×64 image, 5 training images"
    row(job, ours / len(images), "The printed double sum in NumPy", theirs)


if __name__ == "__main__":
    heading("Wiener filters and MACE")
    growth()
    mace()
