"""The echo canceller beside speexdsp's, the noise canceller beside padasip, and ICA on spikes."""

import sys
import warnings
from pathlib import Path

import numpy as np
import padasip
from harness import heading, race, restart_steadily, row
from peers import speex
from scipy import signal
from sklearn.decomposition import FastICA

from corrflow import blocks
from corrflow.runtime import Flowgraph

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import cancelling, echoes
from reference.adaptive import windows_of


def call(seconds, rate):
    random = np.random.default_rng(0)
    far, near = signal.lfilter([0.02], [1, -0.8], random.standard_normal((2, seconds * rate)))
    return far, echoes.through(echoes.room(random), far) + 0.1 * near


def echo(job, seconds, length, rate=16_000, way=None):
    far, microphone = (y.astype(np.float32) for y in call(seconds, rate))
    block, frame = blocks.EchoCanceller(length=length), 256 if rate < 32_000 else 512
    ours = way(block, far, microphone) if way else lambda: block(far, microphone, rate=rate)
    theirs = [speex.canceller(far, microphone, length, rate, frame)] if speex.LIBRARY else []
    times = [*race(ours, *theirs), None]
    row(job, times[0], "speexdsp, with the same frame and length", times[1])


def in_a_flowgraph(block, far, microphone):
    graph = Flowgraph()
    graph.add("array_source", "far", values=far, rate=16_000)
    graph.add("array_source", "microphone", values=microphone, rate=16_000)
    graph.add(block, "cancel")
    graph.connect("far", "cancel")
    graph.connect("microphone", "cancel.desired")
    return lambda: graph.run(keep=())


def frame_by_frame(block, far, microphone):
    def work():
        stream = block.stream(rate=16_000)
        for start in range(0, len(far), 256):
            stream(far[start : start + 256], microphone[start : start + 256])

    return work


def noise(count):
    """padasip is timed on at most 2,500 samples, as its time per sample is constant."""
    wanted = np.random.default_rng(0).laplace(size=count)
    x, desired, _ = cancelling.with_noise(wanted, cancelling.coloured(1, count, 3), 2)
    rows = np.hstack([windows_of(column[:2500], 16) for column in x.T])
    ours = blocks.NoiseCanceller(), blocks.MCCRLSFilter(joint=True)
    *times, theirs = race(
        *(lambda block=block: block(x, desired) for block in ours),
        lambda: padasip.filters.FilterRLS(48, 0.999, w="zeros").run(desired[:2500], rows),
        repeats=2,
    )
    for block, seconds in zip(ours, times, strict=True):
        job = f"{type(block).__name__}, three references, {count:,} samples"
        row(job, seconds, "padasip's RLS, 48 weights", theirs * count / len(rows))


def spikes(count, channels):
    random = np.random.default_rng(0)
    sources = random.normal(size=(count, channels)) * (
        1 + 30 * (random.random((count, channels)) < 0.005)
    )
    x = sources @ random.normal(size=(channels, channels))
    peer = FastICA(whiten_solver="eigh", random_state=0)
    ours, theirs = race(lambda: blocks.ICA()(x), lambda: peer.fit_transform(x), repeats=3)
    row(f"ICA of sparse sources, {channels} × {count:,}", ours, "FastICA", theirs)


if __name__ == "__main__":
    restart_steadily()
    warnings.simplefilter("ignore")
    heading("Cancelling and separating")
    echo("Echo, 2,048 taps, 20 s at 16 kHz", 20, 2048)
    echo("The same in a flowgraph", 20, 2048, way=in_a_flowgraph)
    echo("The same as a stream, 16 ms at a time", 20, 2048, way=frame_by_frame)
    echo("1 s of it", 1, 2048)
    echo("512 taps", 20, 512)
    echo("4,096 taps, the default", 20, 4096)
    echo("16,000 taps", 10, 16_000)
    echo("12,288 taps, 5 s at 48 kHz", 5, 12_288, 48_000)
    noise(2500)
    noise(200_000)
    spikes(15_000, 4)
    spikes(15_000, 32)
