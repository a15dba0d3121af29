"""GNU Radio's side of a radio link, and gr-satellites, as functions on arrays."""

import functools
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from harness import GNURADIO_PYTHON

SCRIPT = Path(__file__).with_name("_gnuradio_link.py")


@functools.cache
def has_gnuradio():
    command = [GNURADIO_PYTHON, "-I", "-c", "import gnuradio"]
    return (
        Path(GNURADIO_PYTHON).exists()
        and not subprocess.run(command, capture_output=True).returncode
    )


def _run(job, x, **settings):
    """The output, the elapsed time and the CPU time."""
    text = json.dumps(settings, default=lambda z: [z.real, z.imag])
    with tempfile.TemporaryDirectory() as folder:
        source, sink = Path(folder, "in"), Path(folder, "out")
        x.astype("F").tofile(source)
        printed = subprocess.check_output([GNURADIO_PYTHON, "-I", SCRIPT, job, source, sink, text])
        return np.fromfile(sink, "F"), *map(float, printed.split()[-2:])


def send(symbols, samples_per_symbol, es_n0, echoes):
    """With a carrier offset of 1% and a clock offset of 300 ppm. `echoes` has unit energy."""
    noise = (samples_per_symbol / 10 ** (es_n0 / 10)) ** 0.5
    settings = {"noise": noise, "carrier": 0.01, "ppm": 300, "echoes": list(map(complex, echoes))}
    return _run("send", symbols, samples_per_symbol=samples_per_symbol, **settings)[0]


def receive(x, points, samples_per_symbol=2, blanker=2.2, step=1e-3, loop=0.03, clock_loop=0.005):
    """Samples of unit power go through a blanker at this level, and then the usual chain."""
    settings = {"blanker": blanker, "step": step, "loop": loop, "clock_loop": clock_loop}
    points = list(map(complex, points))
    return _run("receive", x, samples_per_symbol=samples_per_symbol, points=points, **settings)


def satellite_frames(audio, satellite):
    """The lengths of the frames that gr-satellites finds in audio at 48 kHz; None without it."""
    if not (program := shutil.which("gr_satellites")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(path := Path(folder, "audio.wav"), audio, 48_000, "FLOAT")
        # A configuration of its own, which keeps it from sending the frames to a telemetry server.
        Path(folder, ".gr_satellites").mkdir()
        Path(folder, ".gr_satellites/config.ini").write_text(
            "[Groundstation]\ncallsign=\nlatitude=0\nlongitude=0\nsubmit_tlm=no\n"
        )
        printed = subprocess.run(
            [GNURADIO_PYTHON, "-I", program, satellite, "--wavfile", path, "--hexdump"],
            capture_output=True,
            check=True,
            text=True,
            env={"HOME": folder, "GR_SATELLITES_SUBMIT_TLM": "0"},
        ).stdout
    return list(map(int, re.findall(r"pdu.length *= *(\d+)", printed)))
