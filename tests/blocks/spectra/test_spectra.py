import typing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import signal

from corrflow import blocks
from corrflow.blocks.common.periodograms import Window


@pytest.fixture(params=["real", "complex"])
def x(request, rng):
    x = 1 + rng.standard_normal(70_001)
    return x if request.param == "real" else x + 1j * x[::-1]


@pytest.mark.parametrize("window", typing.get_args(Window))
@pytest.mark.parametrize(("length", "hop"), [(256, 128), (101, 80)])
def test_welch(x, window, length, hop):
    real = np.isrealobj(x)
    bins, expected = signal.welch(x, 50, window, length, length - hop, return_onesided=real)
    (density,) = blocks.WelchSpectrum(length=length, hop=hop, window=window)(x, rate=50)
    assert_allclose(density, expected[bins.argsort()], atol=1e-15)


def test_welch_of_less_than_a_frame(x):
    bins, expected = signal.welch(x[:99], nperseg=99, nfft=1024, return_onesided=np.isrealobj(x))
    assert_allclose(blocks.WelchSpectrum()(x[:99])[0], expected[bins.argsort()], atol=1e-15)


@pytest.mark.parametrize(("length", "hop"), [(256, 64), (101, 80)])
def test_stft(x, length, hop):
    mode = "onesided" if np.isrealobj(x) else "centered"
    window = signal.get_window("hann", length)
    peer = signal.ShortTimeFFT(window, hop, 1, fft_mode=mode, phase_shift=None)
    expected = peer.stft(x, p0=0, p1=-(-len(x) // hop)).T
    assert_allclose(blocks.STFT(length=length, hop=hop)(x), expected, atol=1e-11)


def test_frames_and_embedding():
    x = np.arange(1, 8)
    assert_array_equal(blocks.Frames(length=3, pad=False)(x), [[1, 2, 3], [4, 5, 6]])
    assert_array_equal(blocks.Frames(length=2, hop=3)(x), [[1, 2], [4, 5], [7, 0]])
    assert_array_equal(blocks.DelayEmbedding(delay=2)(x)[3:5], [[4, 2, 0], [5, 3, 1]])
