"""The everyday blocks: in a flowgraph against GNU Radio, and on arrays against SciPy."""

import numpy as np
from harness import gnuradio_seconds, heading, race, row
from scipy import ndimage, signal

from corrflow import blocks
from corrflow.runtime import Flowgraph

RANDOM = np.random.default_rng(0)
STREAMED = 20_000_003


def streamed(job, block, peers):
    """Against the fastest of GNU Radio's blocks for the job."""
    graph = Flowgraph()
    source = blocks.ConstantSource(length=STREAMED, dtype="float32")
    graph.connect(*map(graph.add, (source, block, blocks.NullSink())))
    (ours,) = race(graph.run, repeats=3)
    times = {peer: gnuradio_seconds(f"[filter.{peer}]", STREAMED) for peer in peers}
    best = min(times, key=lambda peer: times[peer] or 0)
    row(f"{job}, float32, 2·10⁷ samples", ours, f"GNU Radio {best.split('(')[0]}", times[best])


def called(count, samples, dtype):
    """One call on an array. GNU Radio is spared the array: it reads and writes no memory."""
    x, block = (
        RANDOM.standard_normal(samples).astype(dtype),
        blocks.FIRFilter(taps=np.hanning(count)),
    )
    (ours,) = race(lambda: block(x), repeats=10)
    types = {"float32": "fff", "complex64": "ccf"}[dtype]
    times = {
        name: gnuradio_seconds(f"[filter.{name}(1, np.hanning({count}))]", samples, x.itemsize)
        for name in (f"fir_filter_{types}", f"fft_filter_{types}")
    }
    best = min(times, key=lambda name: times[name] or 0)
    row(f"FIR, {count} taps, {samples:,} {dtype}", ours, f"GNU Radio {best}", times[best])


def against_gnuradio():
    for count, kinds in (64, ("fir", "fft")), (1024, ("fft",)), (8192, ("fft",)):
        peers = [f"{kind}_filter_fff(1, np.hanning({count}))" for kind in kinds]
        streamed(f"FIR, {count} taps", blocks.FIRFilter(taps=np.hanning(count)), peers)
    sections = signal.butter(2, 0.1, output="sos")
    peer = f"iir_filter_ffd({sections[0, :3].tolist()}, {sections[0, 3:].tolist()}, False)"
    streamed("Biquad", blocks.IIRFilter(sections=sections), [peer])


def jobs(x):
    """Each job's name, our block, and the SciPy calls that do it, designs left out."""
    for count in 64, 1024:
        taps = np.hanning(count).astype(x.dtype)
        yield (
            f"FIR, {count} taps",
            blocks.FIRFilter(taps=taps),
            {
                "oaconvolve": lambda taps=taps: signal.oaconvolve(x, taps),
                "convolve": lambda taps=taps: signal.convolve(x, taps),
            },
        )
    for order in 2, 8:
        sections = signal.butter(order, 0.1, output="sos")
        peer = {"sosfilt": lambda sections=sections: signal.sosfilt(sections, x)}
        yield f"Low-pass, order {order}", blocks.LowPass(cutoff=0.05, order=order), peer
    both_ways = blocks.LowPass(cutoff=0.05, order=8, zero_phase=True)
    yield (
        "The same with zero phase",
        both_ways,
        {"sosfiltfilt": lambda: signal.sosfiltfilt(sections, x)},
    )
    for up, down in (160, 441), (2, 1), (1, 8):
        peer = {"resample_poly": lambda up=up, down=down: signal.resample_poly(x, up, down)}
        yield f"Resample by {up}/{down}", blocks.Resample(up=up, down=down), peer
    for length in 5, 73, 4801:
        peer = {"median_filter": lambda length=length: ndimage.median_filter(x, length)}
        yield f"Median of {length}", blocks.RunningMedian(length=length), peer
    yield "Envelope", blocks.Envelope(), {"hilbert": lambda: abs(signal.hilbert(x))}
    yield "STFT", blocks.STFT(), {"stft": lambda: signal.stft(x, nperseg=1024)}
    yield "Welch", blocks.WelchSpectrum(), {"welch": lambda: signal.welch(x, nperseg=1024)}
    peer = {"find_peaks": lambda: signal.find_peaks(x, height=2, distance=20)}
    yield "Peaks", blocks.PeakPicker(level=2, min_gap=20), peer


def against_scipy(samples, dtype):
    x = RANDOM.standard_normal(samples).astype(dtype)
    for job, block, peers in jobs(x):
        ours, *theirs = race(lambda block=block: block(x, rate=1), *peers.values(), repeats=20)
        fastest, name = min(zip(theirs, peers, strict=True))
        row(job, ours, f"SciPy {name}", fastest)


if __name__ == "__main__":
    heading("Filters in a flowgraph")
    against_gnuradio()
    heading("A filter called on an array")
    for samples, dtype in (1_000_003, "float32"), (10_000_003, "float32"), (1_000_003, "complex64"):
        called(51, samples, dtype)
    heading("Everyday blocks on an array of 10,000 float64 samples")
    against_scipy(10_000, "float64")
