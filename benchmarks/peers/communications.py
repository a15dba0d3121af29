"""GNU Radio and liquid-dsp have only least-squares equalizers, and only in single precision."""

import sys
from pathlib import Path

import numpy as np
from scipy import signal

from corrflow import blocks
from corrflow.blocks.communications.constellations import points_of

from . import RATE, GNURadio, Same, gnuradio_link, job
from .liquid_equalizers import training

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from reference import adaptive as in_numpy
from reference import radio
from reference.links import CHANNEL, POINTS, link

QPSK = "digital.constellation_qpsk().base()"
TRAINING = link(1, "qpsk", 20, 0, count=200)[0]


def gnuradio(name, block, x):
    """Its start takes a millisecond, which is no fair part of a short job."""
    return {f"GNU Radio {name}": GNURadio(f"[{block}]", x.astype("F"))} if len(x) > 10**4 else {}


def received(impulses):
    def inputs(signal, block):
        x = link(1, "qpsk", 20, impulses * (signal.kind == "heavy"), count=signal.length)[1]
        level = signal.kind not in ("silent", "denormal") or abs(signal()).clip(0, 1)
        return {"x": (x * level).astype(np.result_type(signal.dtype, 1j))}

    return inputs


def equalizers(block, x, rule, name):
    chain = f"digital.linear_equalizer({block.length}, 1, digital.{rule}.base(), True, [], '')"
    found = gnuradio(f"{name} linear_equalizer", chain, x)
    return found | training("eqlms", block.length, x, x)


@job(
    blocks.LMSEqualizer,
    blocks.MCCEqualizer,
    blocks.MEEEqualizer,
    small={"length": 11, "training": TRAINING},
    large={"length": 63},
    inputs=received(0.01),
    shortest=1000,
)
def _(block, x):
    return equalizers(block, x, f"adaptive_algorithm_lms({QPSK}, 0.003)", "LMS")


@job(
    blocks.CMAEqualizer,
    blocks.CorrentropyCMAEqualizer,
    small={"length": 11},
    large={"length": 63},
    inputs=received(0),
    shortest=1000,
)
def _(block, x):
    return equalizers(block, x, f"adaptive_algorithm_cma({QPSK}, 0.003, 1)", "CMA")


@job(blocks.CorrentropyMatchingEqualizer, small={"length": 5}, inputs=received(0), shortest=1000)
def _(block, x):
    return {"NumPy": lambda: in_numpy.correntropy_matching(x, POINTS["qpsk"], block.length, 2**14)}


@job(
    blocks.MultipathChannel,
    small={"gains": CHANNEL.real},
    large={"gains": np.hanning(301)},
)
def _(block, x):
    taps = block.gains.astype(x.real.dtype)
    return {
        "NumPy convolve": Same(lambda: np.convolve(x, taps)[: len(x)]),
        "SciPy oaconvolve": Same(lambda: signal.oaconvolve(x, taps)[: len(x)]),
    }


@job(blocks.PulseShaper, large={"samples_per_symbol": 16, "reach": 20})
def _(block, x):
    rate, reach = block.samples_per_symbol, block.reach
    taps = block(np.eye(2 * reach + 1)[reach]).astype(x.real.dtype)
    kept = slice(reach * rate, (reach + len(x)) * rate)
    found = {"SciPy upfirdn": Same(lambda: signal.upfirdn(taps, x, rate)[kept], 1e-3)}
    if x.dtype.kind == "c":
        chain = f"filter.interp_fir_filter_ccf({rate}, {taps.tolist()})"
        found |= gnuradio("interp_fir_filter", chain, x)
    return found


@job(blocks.SymbolSource)
def _(block):
    points = points_of(block.constellation).astype(np.result_type(block.dtype, 1j))
    return {"NumPy": lambda: points[np.random.default_rng(0).integers(4, size=block.length)]}


def labels_of(x, side):
    """Rounding to a square grid, as fast as NumPy can. The labels are not Gray's."""
    if side == 2:
        return 2 * (x.real > 0) + (x.imag > 0)
    spacing = (6 / (side**2 - 1)) ** 0.5
    levels = (np.ascontiguousarray(x).view(x.real.dtype) / spacing + side / 2).clip(0, side - 1)
    return levels[::2].astype(int) * side + levels[1::2].astype(int)


def soft_symbols(signal, block):
    return {"x": signal() + 1j * signal() if signal.dtype.kind == "f" else signal()}


@job(blocks.Slicer, large={"constellation": "256qam"}, inputs=soft_symbols)
def _(block, x):
    points = np.sort(points_of(block.constellation)).astype(x.dtype)
    found = {"NumPy": Same(lambda: points[labels_of(x, round(len(points) ** 0.5))])}
    if len(points) == 4:
        found |= gnuradio("constellation_decoder", f"digital.constellation_decoder_cb({QPSK})", x)
    return found


@job(blocks.SymbolErrorCounter, blocks.BitErrorCounter, small={"constellation": "16qam"})
def _(block, decisions, truth):
    def count():
        found, sent = labels_of(decisions, 4), labels_of(truth, 4)
        if isinstance(block, blocks.SymbolErrorCounter):
            return np.mean(found != sent)
        gray = np.array([0, 1, 3, 2])
        bits = np.add.outer(4 * gray, gray).ravel()
        return np.bitwise_count(bits[found] ^ bits[sent]).mean() / 4

    return {"NumPy, no interval": count}


@job(blocks.RootRaisedCosineFilter, large={"samples_per_symbol": 16})
def _(block, x):
    half = int(block.reach * block.samples_per_symbol)
    taps = block(np.eye(2 * half + 1)[half]).astype(x.real.dtype)
    return {"SciPy oaconvolve": Same(lambda: signal.oaconvolve(x, taps)[half:][: len(x)], 1e-3)}


@job(blocks.RadioChannel, small={"carrier_offset": 40, "clock_ppm": 300, "noise": 0.1})
def _(block, x):
    chain = f"[channels.channel_model({block.noise}, {block.carrier_offset / RATE}, 1.0003)]"
    peer = GNURadio(chain, x.astype("F"), "from gnuradio import channels")
    return {"GNU Radio channel_model": peer} if len(x) > 10**4 else {}


@job(blocks.DifferentialEncoder, blocks.DifferentialDecoder, inputs=soft_symbols)
def _(block, x):
    def code():
        decided = POINTS["qpsk"][3 - labels_of(x, 2)]
        steps = decided / POINTS["qpsk"][0]
        if isinstance(block, blocks.DifferentialEncoder):
            return np.cumprod(steps)
        return decided[1:] * steps[:-1].conj()

    return {"NumPy": code}


@job(blocks.AX25Deframer)
def _(block, symbols):
    chain = (
        "[digital.binary_slicer_fb(), digital.diff_decoder_bb(2), "
        "digital.descrambler_bb(0x21, 0, 16)]"
    )
    peer = GNURadio(chain, symbols.real.astype("f"))
    return {"GNU Radio, without HDLC": peer} if len(symbols) > 10**4 else {}


@job(blocks.TheoreticalErrorRate)
def _(block, truth):
    return {}


class Chain(GNURadio):
    """GNU Radio's receive chain on the samples themselves, as its loops need a signal."""

    def __init__(self, x):
        self.x = x

    def seconds(self):
        if gnuradio_link.has_gnuradio():
            return gnuradio_link.receive(self.x, POINTS["qpsk"])[1]
        return None


def burst(signal, block):
    share = 0.01 * (signal.kind == "heavy")
    x = radio.link("qpsk", 18, 1, signal.length // 2, share, lead=0)[0][: signal.length]
    level = signal.kind not in ("silent", "denormal") or abs(signal()).clip(0, 1)
    return {"x": (x * level).astype(np.result_type(signal.dtype, 1j))}


@job(
    blocks.Receiver,
    blocks.LinearReceiver,
    small={"symbol_rate": RATE / 2},
    inputs=burst,
    shortest=4000,
    least_long=10**6,
)
def _(block, x):
    return {"GNU Radio's chain": Chain(x)}
