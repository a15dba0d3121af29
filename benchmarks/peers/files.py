"""NPY, the plainest format. `files.py` among the scripts has the others."""

import numpy as np

from corrflow import blocks

from . import job


@job(blocks.FileSink, inputs=lambda signal, block: {"x": signal()}, goal=1)
def _(block, x):
    return {"NumPy save": lambda: np.save(block.path.with_stem("peer"), x)}


@job(blocks.FileSource, goal=1)
def _(block):
    return {"NumPy load": lambda: np.load(block.path)}
