"""A robust filter also stands beside the least-squares one of liquid-dsp, which does less."""

import sys
from pathlib import Path

import numpy as np
import padasip
import pyroomacoustics

from corrflow import blocks
from corrflow.blocks.adaptive.batch import MAX_FITTED

from . import Same, job
from .liquid_equalizers import training

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import adaptive as in_numpy

PADASIP = {
    blocks.NLMSFilter: (padasip.filters.FilterNLMS, 0.1),
    blocks.LMSFilter: (padasip.filters.FilterLMS, 1e-5),
    blocks.SignErrorFilter: (padasip.filters.FilterNSSLMS, 0.01),
    blocks.MCCFilter: (padasip.filters.FilterGMCC, 1e-3),
    blocks.GMCCFilter: (padasip.filters.FilterGMCC, 1e-3),
    blocks.RLSFilter: (padasip.filters.FilterRLS, 0.995),
    blocks.MCCRLSFilter: (padasip.filters.FilterRLS, 0.995),
}
_LEFT_TO_LIQUID = 20_000  # samples; a loop in Python is then too far behind to be worth the wait


def plant(signal, block):
    x = signal()
    return {"x": x, "desired": x - np.roll(x, 1) / 2 + signal() / 10}


def in_padasip(block, x, desired):
    if x.dtype.kind == "c" or type(block) not in PADASIP:
        return {}
    (kind, step), windows = PADASIP[type(block)], in_numpy.windows_of(x, block.length)
    return {
        f"padasip {kind.__name__}": lambda: kind(block.length, step, w="zeros").run(
            desired, windows
        )
    }


@job(
    blocks.NLMSFilter,
    blocks.LMSFilter,
    blocks.SignErrorFilter,
    blocks.MCCFilter,
    blocks.GMCCFilter,
    blocks.MEEFilter,
    large={"length": 500},
    inputs=plant,
)
def _(block, x, desired):
    found = training("eqlms", block.length, x, desired)
    return found if found and len(x) > _LEFT_TO_LIQUID else found | in_padasip(block, x, desired)


@job(blocks.RLSFilter, blocks.MCCRLSFilter, large={"length": 100}, inputs=plant)
def _(block, x, desired):
    def in_pyroomacoustics():
        recursion = pyroomacoustics.adaptive.RLS(block.length, dtype=x.dtype)
        for pair in zip(x, desired, strict=True):
            recursion.update(*pair)

    found = training("eqrls", block.length, x, desired) if block.length < 50 else {}
    found |= {"pyroomacoustics RLS": in_pyroomacoustics} if x.dtype.kind == "f" else {}
    return found | in_padasip(block, x, desired)


@job(blocks.BatchMEEFilter, large={"length": 100}, inputs=plant, shortest=400)
def _(block, x, desired):
    settings = block.length, block.partners, MAX_FITTED
    return {"NumPy": Same(lambda: in_numpy.batch_mee(x, desired, *settings), 0.02)}


@job(blocks.OjaNeuron, blocks.EntropyNeuron)
def _(block, x):
    memory = block.parameters.get("memory", 0)
    return {"NumPy": lambda: in_numpy.neuron(np.asarray(x, float), block.step_size, memory)}


@job(
    blocks.NoiseCanceller, small={"length": 16}, large={"length": 100}, inputs=plant, shortest=1000
)
def _(block, x, desired):
    recursive = blocks.RLSFilter(length=block.length)
    found = training("eqrls", block.length, x, desired) if block.length < 50 else {}
    return found | in_padasip(recursive, x, desired)
