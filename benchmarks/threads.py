"""Heavy blocks on two threads against one, whose output they must equal."""

import os
import tempfile
from pathlib import Path

import numpy as np
from executor import chain
from harness import heading, race, row
from signals import Signals

from corrflow import blocks
from corrflow.runtime import Flowgraph

FOLDER = tempfile.TemporaryDirectory()


def on_threads(count, work):
    def run():
        os.environ["CORRFLOW_THREADS"] = str(count)
        return work()

    return run


def compare(job, work):
    two, one = on_threads(2, work), on_threads(1, work)
    np.testing.assert_equal(two(), one())
    on_two, on_one = race(two, one)
    row(job, on_two, "One thread", on_one)


def calling(block, length, *item_shape):
    x = Signals("heavy", length, float)(*item_shape)
    return lambda: block(x, rate=16_000)


def clicked_tones(length):
    random = np.random.default_rng(0)
    tones = np.sin(np.outer(np.arange(length), [0.05, 0.13, 0.31])).sum(axis=1)
    clicks = 3 * random.standard_normal(length) * (random.random(length) < 0.005)
    return tones + 0.02 * random.standard_normal(length) + clicks


def running(graph):
    return lambda: graph.run(keep=()).results


def filters(kind, length=20_000_003):
    graph = Flowgraph()
    source = blocks.GaussianNoise(length=length, rate=48_000, dtype="float32")
    if kind == "file":
        np.save(path := Path(FOLDER.name, f"{length}.npy"), source())
        source = blocks.FileSource(path=path, rate=48_000)
    stages = [blocks.LowPass(cutoff=20_000 - 1000 * n, zero_phase=False) for n in range(6)]
    graph.connect(*map(graph.add, (source, *stages, blocks.NullSink())))
    return running(graph)


def adaptive_filters(length=3_000_017):
    graph = Flowgraph()
    x, desired = (graph.add(blocks.GaussianNoise(length=length)) for _ in range(2))
    for _ in range(2):
        adaptive = graph.add(blocks.MCCFilter(length=64))
        graph.connect(x, adaptive, graph.add(blocks.NullSink()))
        graph.connect(desired, f"{adaptive}.desired")
    return running(graph)


if __name__ == "__main__":
    heading("Two threads")
    pulse, tones = np.sin(np.arange(101) ** 2 / 70), clicked_tones(1_000_003)
    compare(
        "Correntropy matched filter, 101 taps, 1,000,003 samples",
        calling(blocks.CorrentropyMatchedFilter(template=pulse), 1_000_003),
    )
    compare(
        "GCMP, 400 atoms a second, 500,009 samples",
        calling(blocks.GCMP(atoms_per_second=400), 500_009),
    )
    compare(
        "GCMP, 2,000 atoms in all, 200,003 samples", calling(blocks.GCMP(max_atoms=2000), 200_003)
    )
    compare("Declicker, 1,000,003 samples", lambda: blocks.Declicker()(tones, rate=16_000))
    compare("Correlogram, 32,003 samples", calling(blocks.CorrentropyCorrelogram(), 32_003))
    compare("Entropy of 10,007 vectors of 5", calling(blocks.RenyiEntropy(), 10_007, 5))
    compare("Autocorrentropy, 200,003 samples", calling(blocks.Autocorrentropy(lags=999), 200_003))
    for kind in "generated", "file":
        compare(f"Six recursive filters in a chain, {kind} noise", filters(kind))
    compare("Two adaptive filters side by side", adaptive_filters())
    compare("A light graph: ten gains and offsets", running(chain(50_000_003)))
