"""NumPy draws from SFC64, its fastest generator, as the blocks do."""

import numpy as np

from corrflow import blocks

from . import Same, job

random = np.random.Generator(np.random.SFC64(0))


def gaussian(block):
    return random.standard_normal(block.length, block.dtype)


@job(blocks.GaussianNoise)
def _(block):
    return {"NumPy": lambda: block.sigma * gaussian(block)}


@job(blocks.BernoulliGaussianNoise)
def _(block):
    def noise():
        y = block.sigma * gaussian(block)
        struck = np.flatnonzero(random.random(len(y)) < block.probability)
        y[struck] += random.normal(0, block.impulse_sigma, len(struck))

    return {"NumPy": noise}


@job(blocks.MixtureNoise)
def _(block):
    def noise():
        y, draws = block.sigma * gaussian(block), random.random(block.length)
        struck = np.flatnonzero(draws < block.probability)
        y[struck] += np.copysign(block.impulse, draws[struck] - block.probability / 2)

    return {"NumPy": noise}


@job(blocks.MiddletonNoise, large={"index": 20})
def _(block):
    def noise():
        power = random.poisson(block.index, block.length) / block.index + block.gaussian_ratio
        return gaussian(block) * np.sqrt(power * (block.sigma**2 / (1 + block.gaussian_ratio)))

    return {"NumPy": noise}


@job(blocks.AlphaStableNoise)
def _(block):
    def chambers_mallows_stuck(alpha=block.alpha):
        angle = np.pi * (random.random(block.length, block.dtype) - 0.5)
        cosine, waits = np.cos(angle), random.standard_exponential(block.length, block.dtype)
        ratio = np.cos((1 - alpha) * angle) / (waits * cosine)
        return block.scale * np.sin(alpha * angle) / cosine * ratio ** (1 / alpha - 1)

    return {"NumPy": chambers_mallows_stuck}


@job(blocks.ConstantSource)
def _(block):
    return {"NumPy": Same(lambda: np.full(block.length, block.value, block.dtype))}


@job(blocks.SineSource)
def _(block):
    def tone():
        angle = 2 * np.pi * block.frequency * np.arange(block.length, dtype=block.dtype)
        return block.amplitude * np.sin(angle)

    return {"NumPy": Same(tone)}


@job(blocks.ArraySource, small={"values": np.hanning(2_000_003)})
def _(block):
    return {"NumPy": lambda: block.values.astype(block.dtype)}


def train(block, pulse, spacing):
    y, intervals = np.zeros(block.length, block.dtype), int(1.2 * block.length / spacing) + 1
    starts = np.rint(spacing * (1 + block.jitter * random.uniform(-1, 1, intervals))).cumsum()
    starts = starts[starts + len(pulse) <= block.length].astype(int)
    if len(starts):  # these pulses do not overlap
        np.lib.stride_tricks.sliding_window_view(y, len(pulse), writeable=True)[starts] = pulse
    return y, starts


@job(blocks.PulseSource, large={"template": np.hanning(700), "interval": 1000})
def _(block):
    return {"NumPy": lambda: train(block, block.template, block.interval)}


@job(blocks.ECGSource)
def _(block):
    beat = np.hanning(int(0.66 * block.rate))
    return {"NumPy": lambda: train(block, beat, 60 / block.heart_rate * block.rate)}
