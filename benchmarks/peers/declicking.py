"""The peer of the declickers."""

import shutil
import sys
from pathlib import Path

import numpy as np
from harness import race

from corrflow import blocks

from . import RATE, GNURadio, job

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference.declicking import adeclick


@job(blocks.Declicker, blocks.LinearDeclicker, large={"max_length": 64}, shortest=4001)
def _(block, x):
    return {"ffmpeg adeclick": Adeclick(x)} if shutil.which("ffmpeg") else {}


class Adeclick(GNURadio):
    """Its share of a run long enough to tell its work from the time that ffmpeg takes to start."""

    def __init__(self, x):
        self.count, self.long = len(x), np.resize(x.astype(float), max(len(x), 200_000))

    def seconds(self):
        runs = (lambda x=x: adeclick(x, RATE) for x in (self.long, self.long[:1]))
        whole, start_up = race(*runs, repeats=1)
        return max(whole - start_up, 0) * self.count / len(self.long)
