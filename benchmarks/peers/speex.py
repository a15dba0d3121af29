"""speexdsp's echo canceller, through ctypes. It takes 16-bit samples."""

import ctypes
import ctypes.util

import numpy as np

_PATH = ctypes.util.find_library("speexdsp")
LIBRARY = _PATH and ctypes.CDLL(_PATH)
_SET_SAMPLING_RATE = 24


def canceller(far, microphone, length, rate=16_000, frame=256):
    """Return a function that runs a new canceller over the call, and gives 16-bit samples."""
    count = len(far)
    far, microphone = (
        np.pad(np.clip(y * 2**15, -(2**15), 2**15 - 1), (0, frame)).astype(np.int16)
        for y in (far, microphone)
    )
    error = np.zeros_like(far)
    arrays = microphone, far, error
    frames = [
        [ctypes.c_void_p(y[start:].ctypes.data) for y in arrays] for start in range(0, count, frame)
    ]
    LIBRARY.speex_echo_state_init.restype = ctypes.c_void_p

    def work():
        state = ctypes.c_void_p(LIBRARY.speex_echo_state_init(frame, length))
        LIBRARY.speex_echo_ctl(state, _SET_SAMPLING_RATE, ctypes.byref(ctypes.c_int(rate)))
        for pointers in frames:
            LIBRARY.speex_echo_cancellation(state, *pointers)
        LIBRARY.speex_echo_state_destroy(state)
        return arrays[-1][:count]  # naming them all here keeps their memory alive

    return work
