import numpy as np

from corrflow import blocks

from . import job, speex


def _call(signal, block):
    x = signal() / 20
    return {"x": x, "desired": np.roll(x, 300) / 2 + signal() / 2000}


@job(
    blocks.EchoCanceller,
    small={"length": 2048},
    large={"length": 16_000},
    inputs=_call,
    shortest=4000,
)
def _(block, x, desired):
    return {"speexdsp": speex.canceller(x, desired, block.length)} if speex.LIBRARY else {}
