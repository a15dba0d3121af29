"""NPY, the plainest format. `files.py` among the scripts has the others."""

import tempfile
from pathlib import Path

import numpy as np

from corrflow import blocks

from . import job


@job(blocks.FileSink, inputs=lambda signal, block: {"x": signal()})
def _(block, x):
    return {"NumPy save": lambda: np.save(block.path.with_stem("peer"), x)}


_FOLDER = tempfile.TemporaryDirectory()
_LONG = Path(_FOLDER.name) / "long.npy"
np.save(_LONG, np.hanning(2_000_003))


@job(blocks.FileSource, small={"path": _LONG})
def _(block):
    return {"NumPy load": lambda: np.load(block.path)}
