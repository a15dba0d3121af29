"""The declicker against ffmpeg's adeclick: on arrays, as a stream, and from file to file."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from harness import heading, peak_mebibytes, race, recordings, row

from corrflow.blocks import Declicker

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from reference import declicking as audio
from reference.declicking import RATE

PEER = "ffmpeg `adeclick=m=s`"
random = np.random.default_rng(1)


def against_ffmpeg(job, x, rate=RATE, run=None):
    run = run or (lambda: Declicker()(x, rate=rate))
    if not shutil.which("ffmpeg"):
        row(job, *race(run), PEER, None)
        return
    ours, theirs, start_up = race(
        run,
        lambda: audio.adeclick(x, rate, "=m=s"),
        lambda: audio.adeclick(x[:100], rate, "=m=s"),
        repeats=3,
    )
    row(job, ours, f"{PEER}, less its start-up", theirs - start_up)


def streamed(x):
    stream = Declicker().stream(rate=RATE)
    for first in range(0, len(x), 4096):
        stream(x[first : first + 4096])
    stream.finish()


def from_file_to_file(x):
    with tempfile.TemporaryDirectory() as folder:
        for minutes in 1, 3:
            side = np.resize(x, (minutes * 60 * RATE, 2))
            soundfile.write(Path(folder, f"{minutes}.wav"), side, RATE, "PCM_16")
        run = [sys.executable, "-m", "corrflow.cli", "run", "declick", "--set"]
        short, long = ([*run, f"recording={n}.wav"] for n in (1, 3))
        commands = [long]
        if shutil.which("ffmpeg"):
            commands.append(["ffmpeg", "-y", "-i", "3.wav", "-af", "adeclick=m=s", "peer.wav"])
        ours, *theirs = race(
            *(
                lambda c=c: subprocess.run(c, cwd=folder, check=True, capture_output=True)
                for c in commands
            ),
            repeats=1,
        )
        row("`corrflow run declick`, 3 minutes in stereo", ours, PEER, min(theirs, default=None))
        peaks = [peak_mebibytes(command, folder) for command in (short, long)]
    print("\nThe command takes {:.0f} MiB for 1 minute, and {:.0f} MiB for 3.".format(*peaks))


def main(folder):
    records = [soundfile.read(folder / "records" / name)[0] for name in audio.RECORDS]
    pair, opera = np.column_stack(records), records[0]
    against_ffmpeg("10 s of two worn records, one in each channel", pair)
    against_ffmpeg("The same, streamed in chunks of 4,096", pair, run=lambda: streamed(pair))
    against_ffmpeg("10 s of the more worn one, in both channels", np.column_stack([opera, opera]))
    against_ffmpeg("10 s of clean stereo music", audio.music(folder, "brahms.ogg"))
    speech = audio.add_impulses(random, np.concatenate(audio.sentences(folder) * 4), 0.02)
    against_ffmpeg("32 s of speech at 16 kHz, 2% impulses", speech, 16_000)
    from_file_to_file(pair)


if __name__ == "__main__":
    heading("Declicking")
    if recordings():
        main(recordings())
    else:
        tones = np.sin(np.outer(np.arange(10 * RATE), [0.03, 0.05])) / 10
        noisy, clicks = tones + random.normal(0, 1e-3, tones.shape), audio.ringing_clicks(random)
        channels = [audio.add_clicks(random, channel, clicks, audio.LOUD) for channel in noisy.T]
        against_ffmpeg("10 s of generated stereo with loud clicks", np.column_stack(channels))
