"""The equalizers and the adaptive filters, against GNU Radio's, liquid-dsp's and padasip's."""

import functools
import sys
import tempfile
from pathlib import Path

import numpy as np
import padasip
from harness import gnuradio_seconds, heading, race, row
from peers.liquid_equalizers import training

from corrflow import blocks

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference.links import link


def gnuradio_lms(x, taps):
    """GNU Radio's time for the same samples, which it reads from the page cache."""
    with tempfile.TemporaryDirectory() as folder:
        x.tofile(Path(folder) / "x")
        setup = f"""
blocks.null_source = lambda size: blocks.file_source(size, {str(Path(folder) / "x")!r})
rule = digital.adaptive_algorithm_lms(digital.constellation_qpsk().base(), 0.003).base()
"""
        chain = f"[digital.linear_equalizer({taps}, 1, rule, True, [], '')]"
        return gnuradio_seconds(chain, len(x), 8, setup)


def equalizers(count, taps):
    sent, wide = link(1, "qpsk", 20, 0.01, count=count)
    x = wide.astype(np.complex64)
    settings = {"length": taps, "constellation": "qpsk", "training": sent[:1000]}
    lms, mcc, mee = (
        cls(**settings) for cls in (blocks.LMSEqualizer, blocks.MCCEqualizer, blocks.MEEEqualizer)
    )
    jobs = [
        (f"LMS equalizer, {taps} taps, {count:,} complex64", lambda: lms(x)),
        ("… MCC with repair", lambda: mcc(x)),
        ("… MEE with repair", lambda: mee(x)),
        ("… LMS in complex128", lambda: lms(wide)),
        ("… MEE with repair in complex128", lambda: mee(wide)),
    ]
    times, theirs = race(*(job for _, job in jobs), repeats=2), gnuradio_lms(x, taps)
    for (name, _), ours in zip(jobs, times, strict=True):
        row(name, ours, "GNU Radio's LMS `linear_equalizer`, complex64", theirs)


def filters(ours, theirs, mu, count, taps):
    """padasip is timed on at most 10,000 samples, as its time per sample is constant."""
    random = np.random.default_rng(1)
    x = random.standard_normal(count)
    desired = np.convolve(x, random.standard_normal(taps))[:count] / taps
    desired += 0.1 * random.standard_t(3, count)
    windows = padasip.input_from_history(x[:10_000], taps)
    block, targets = ours(length=taps), desired[taps - 1 :][: len(windows)]
    times = race(
        lambda: block(x, desired),
        lambda: theirs(taps, mu=mu, w="zeros").run(targets, windows),
        repeats=3,
    )
    job = f"{ours.__name__}, {taps} taps, {count:,} float64"
    row(job, times[0], f"padasip's {theirs.__name__}", times[1] * count / len(windows))


def beside_liquid(count):
    """Its plain LMS works in single precision, and gives only its last weights."""
    random = np.random.default_rng(1)
    x = random.standard_t(3, count)
    plant = x, x - np.roll(x, 1) / 2 + random.standard_t(3, count) / 10
    sent, received = link(1, "qpsk", 20, 0.01, count=count)
    for block, inputs in (
        (blocks.MCCFilter(), plant),
        (blocks.MEEFilter(), plant),
        (blocks.MEEEqualizer(length=11, training=sent[:200]), (received,)),
    ):
        job = f"{type(block).__name__}, {block.length} taps, {count:,} {inputs[0].dtype}"
        for name, peer in training("eqlms", block.length, inputs[0], inputs[-1]).items():
            ours, theirs = race(functools.partial(block, *inputs), peer)
            row(job, ours, name, theirs)


if __name__ == "__main__":
    heading("Equalizers and adaptive filters")
    equalizers(1_000_003, 15)
    equalizers(20_011, 31)
    beside_liquid(200_003)
    peer = padasip.filters
    filters(blocks.NLMSFilter, peer.FilterNLMS, 0.1, 200_003, 32)
    filters(blocks.GMCCFilter, peer.FilterGMCC, 0.01, 200_003, 32)
    filters(blocks.RLSFilter, peer.FilterRLS, 0.995, 200_003, 32)
