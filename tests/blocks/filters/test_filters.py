import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

from corrflow import blocks
from corrflow.runtime import Flowgraph, InputError

RATE = 1000


@pytest.fixture
def x(rng):
    return rng.standard_normal(20_003)


def as_type(x, dtype):
    return (x + 1j * x[::-1] if dtype in "FD" else x).astype(dtype)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("count", [1, 64, 129, 257, 600, 5000, 30_000])
def test_fir_is_a_convolution(x, rng, count, dtype):
    x, taps = as_type(x, dtype), rng.standard_normal(count) / count**0.5
    expected = signal.fftconvolve(x.astype(complex), taps)[: len(x)]
    assert_allclose(blocks.FIRFilter(taps=taps)(x), expected, atol=1e-5 if dtype in "fF" else 1e-12)


@pytest.mark.parametrize("method", ["direct", "fft"])
def test_complex_taps(x, rng, method):
    taps = as_type(rng.standard_normal(40), "D")
    y = blocks.FIRFilter(taps=taps, method=method)(x)
    assert_allclose(y, signal.lfilter(taps, 1, x), atol=1e-12)


def feedback(x, block):
    graph = Flowgraph()
    chain = blocks.ArraySource(values=x), blocks.Add(), block, blocks.Delay()
    graph.connect(*map(graph.add, chain), "add.b")
    return graph.run(keep=["add.y"])["add.y"]


@pytest.mark.parametrize(("count", "method"), [(3, "auto"), (128, "auto"), (200, "direct")])
def test_fir_in_a_one_sample_loop(x, count, method):
    taps = np.full(count, 0.9 / count)
    y = feedback(x[:500], blocks.FIRFilter(taps=taps, method=method))
    assert_allclose(y, signal.lfilter([1], [1, *-taps], x[:500]), atol=1e-12)


def test_iir_in_a_one_sample_loop(x):
    y = feedback(x[:500], blocks.IIRFilter(sections=[[0.2, 0, 0, 1, -0.5, 0]]))
    assert_allclose(y, signal.lfilter([1, -0.5], [1, -0.7], x[:500]), atol=1e-12)


@pytest.mark.parametrize("dtype", "fdFD")
def test_iir_keeps_poles_near_one_in_any_precision(x, dtype):
    x, sections = as_type(x, dtype), signal.butter(5, 1e-3, "high", output="sos")
    y = blocks.IIRFilter(sections=3 * sections)(x)
    assert_allclose(y, signal.sosfilt(sections, x), atol=1e-6 if dtype in "fF" else 1e-9)


@pytest.mark.parametrize(
    ("block", "sections"),
    [
        (blocks.LowPass(cutoff=40), signal.butter(4, 40, fs=RATE, output="sos")),
        (
            blocks.HighPass(cutoff=40, design="cheby1", order=5, ripple=1),
            signal.cheby1(5, 1, 40, "high", fs=RATE, output="sos"),
        ),
        (
            blocks.BandPass(low=40, high=90, design="ellip"),
            signal.ellip(4, 0.5, 60, (40, 90), "pass", fs=RATE, output="sos"),
        ),
        (
            blocks.BandStop(low=40, high=90, design="cheby2"),
            signal.cheby2(4, 60, (40, 90), "stop", fs=RATE, output="sos"),
        ),
        (
            blocks.LowPass(cutoff=40, design="bessel"),
            signal.bessel(4, 40, norm="mag", fs=RATE, output="sos"),
        ),
        (blocks.Notch(frequency=50), signal.tf2sos(*signal.iirnotch(50, 30, RATE))),
    ],
)
def test_designs_causal_settled_and_zero_phase(x, block, sections):
    x = x + 5
    assert_allclose(block(x, rate=RATE), signal.sosfilt(sections, x), atol=1e-10)
    settled, _ = signal.sosfilt(sections, x, zi=signal.sosfilt_zi(sections) * x[0])
    assert_allclose(block.replace(settled=True)(x, rate=RATE), settled, atol=1e-10)
    twice = signal.sosfiltfilt(sections, np.pad(x, 9000, "symmetric"))[9000:-9000]
    assert_allclose(block.replace(zero_phase=True)(x, rate=RATE), twice, atol=1e-7)


@pytest.mark.parametrize(
    ("block", "passed", "stopped"),
    [
        (blocks.LowPass(cutoff=100, design="fir"), 85, 115),
        (blocks.HighPass(cutoff=100, design="fir", transition=4), 103, 97),
        (blocks.BandPass(low=100, high=140, design="fir"), 120, 146),
        (blocks.BandStop(low=100, high=140, design="fir"), 146, 120),
        (blocks.Notch(frequency=60, harmonics=99, zero_phase=True), 10, 420),
    ],
)
def test_a_tone_passes_undelayed_and_another_is_stopped(block, passed, stopped):
    kept, removed = np.sin(2 * np.pi * np.outer([passed, stopped], np.arange(9000) / RATE))
    assert_allclose(block(kept + removed, rate=RATE)[3000:-3000], kept[3000:-3000], atol=3e-3)


@pytest.mark.parametrize(("up", "down"), [(1, 1), (2, 1), (1, 7), (3, 2), (160, 441), (4, 6)])
@pytest.mark.parametrize("dtype", "dF")
def test_resampling(x, up, down, dtype):
    x = as_type(x, dtype)
    y = blocks.Resample(new_rate=RATE * up / down)(x, rate=RATE)
    # Each phase of SciPy's filter has a slightly different gain, which ours divides out.
    gains = signal.resample_poly(np.ones(len(x)), up, down, padtype="edge")
    expected = signal.resample_poly(x, up, down, padtype="edge") / gains
    assert_allclose(y, expected, atol=1e-5 if dtype == "F" else 1e-12)


def test_decimation(x):
    expected = signal.resample_poly(x, 1, 9, padtype="edge")
    assert_allclose(blocks.Decimate(factor=9)(x), expected, atol=1e-12)


@pytest.mark.parametrize("new_rate", [50, 150, 44.1, 130.000333])
@pytest.mark.parametrize("length", [1, 200])
def test_an_offset_is_resampled_to_itself(new_rate, length):
    assert_allclose(
        blocks.Resample(new_rate=new_rate)(np.full(length, 100.0), rate=100), 100, 1e-12
    )


@pytest.mark.parametrize(
    ("rate", "new_rate"), [(130.000333, 250), (130.000333, 130), (999.9871, 50)]
)
def test_a_measured_rate_is_resampled_without_drift(rate, new_rate):
    x = np.sin(2 * np.pi * 9 * np.arange(300_000) / rate)
    y = blocks.Resample(new_rate=new_rate, beta=10)(x, rate=rate)
    assert abs(len(y) - len(x) * new_rate / rate) <= 1
    expected = np.sin(2 * np.pi * 9 * np.arange(len(y)) / new_rate)
    assert_allclose(y[50:-50], expected[50:-50], atol=2e-4)


def test_frequency_shift_stays_continuous_through_a_change(x):
    stream = blocks.FrequencyShift(frequency=123.4).stream(rate=RATE)
    first = stream(x[:5000])
    stream.set(frequency=-7)
    turns = np.cumsum([0] + [0.1234] * 5000 + [-0.007] * (len(x) - 5001))
    y = np.concatenate([first, stream.finish(x[5000:])])
    assert_allclose(y, x * np.exp(2j * np.pi * turns), atol=1e-7)


def test_analytic_signal_and_envelope():
    time = np.arange(20_000) / RATE
    x = np.cos(2 * np.pi * np.outer(time, [0.5, 80, 499.5])).sum(axis=1)
    expected, inner = signal.hilbert(x), slice(3000, -3000)
    assert_allclose(blocks.AnalyticSignal()(x)[inner], expected[inner], atol=3e-4)
    assert_allclose(blocks.Envelope()(x)[inner], abs(expected[inner]), atol=3e-4)
    assert_allclose(blocks.Envelope()(expected), abs(expected))


@pytest.mark.parametrize("length", [1, 3, 5, 15, 17, 31, 73, 4801])
@pytest.mark.parametrize("kind", ["noise", "single", "ties", "ramp", "alternating", "last bits"])
def test_running_median(x, length, kind):
    n = np.arange(len(x))
    x = {
        "noise": x,
        "single": x.astype("f"),
        "ties": x.round(),
        "ramp": n + x,
        "alternating": 9 * (-1.0) ** n + x,
        "last bits": 1 + 1e-14 * x,
    }[kind]
    median, residual = blocks.RunningMedian(length=length)(x)
    assert_array_equal(median, ndimage.median_filter(x, length, mode="reflect"))
    assert_array_equal(residual, x - median)


def test_limiters_find_their_level_despite_impulses(x):
    struck = 100 + 2 * x
    struck[::50] = 1e6
    clipped, blanked = blocks.Clipper()(struck), blocks.Blanker()(struck)
    assert_allclose(clipped[::50], 106, atol=0.8)
    assert_allclose(blanked[::50], 100, atol=0.3)
    small = abs(struck - 100) < 5
    assert_array_equal(clipped[small], struck[small])
    assert_array_equal(blanked[small], struck[small])
    assert_allclose(blocks.Clipper(level=1)([3 + 4j, 0.5j]), [0.6 + 0.8j, 0.5j])


@pytest.mark.parametrize(
    ("block", "message"),
    [
        (blocks.LowPass(cutoff=500), "below half the rate, 500 Hz"),
        (blocks.BandPass(low=90, high=40), "high: must be above low"),
        (blocks.LowPass(cutoff=1e-3, design="fir"), "decimate first"),
        (blocks.LowPass(cutoff=1e-5), "rounding moves the poles"),
        (blocks.HighPass(cutoff=1e-3, zero_phase=True), "rings too long"),
        (blocks.IIRFilter(sections=[[1, 0, 0, 1, -1.1, 0]]), "unstable"),
        (blocks.IIRFilter(sections=[[1, 0, 0, 0, 1, 0]]), "a₀"),
        (blocks.FIRFilter(taps=[[1, 2]]), "one channel"),
        (blocks.Resample(new_rate=1e-3), "two steps"),
        (blocks.Envelope(lowest=400), "¼ of the rate"),
        (blocks.FrequencyShift(frequency=2000), "within ± the rate"),
        (blocks.RunningMedian(length=4), "odd"),
    ],
)
def test_refusals(block, message):
    with pytest.raises(InputError, match=message):
        block(np.zeros(9), rate=RATE)


def test_only_designs_import_scipy_signal():
    script = """
import sys, numpy as np
from corrflow import blocks as b
for block in b.FIRFilter(taps=np.ones(300)), b.Decimate(), b.Envelope(), b.STFT():
    block(np.ones(9))
b.LowPass(cutoff=1)
sys.exit("scipy.signal" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
