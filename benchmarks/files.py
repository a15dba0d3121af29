"""Reading and writing files, and the delay of a live stream."""

import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas
import pyarrow
import pyarrow.csv
import sigmf
import soundfile
from harness import heading, race, row

from corrflow.blocks import FileSink, FileSource, Gain, StdinSource, StdoutSink
from corrflow.runtime import Flowgraph

random = np.random.default_rng(7)


def afresh(path):
    """Read a file that has a new date, so that nothing about it is remembered."""
    os.utime(path)
    return FileSource(path=path)()


def tables(folder):
    for rows, repeats in (10_000, 10), (10_000_000, 3):
        path = folder / f"{rows}.csv"
        columns = {"time": np.arange(rows) / 1e4, "a": random.standard_normal(rows).round(6)}
        pyarrow.csv.write_csv(pyarrow.table(columns), path)
        ours, theirs = race(
            lambda p=path: afresh(p), lambda p=path: pandas.read_csv(p), repeats=repeats
        )
        row(f"Read a CSV of {rows:,} rows, time and one channel", ours, "pandas.read_csv", theirs)

    times = pandas.date_range("2024-03-20", periods=200_000, freq="s")
    dated = pandas.DataFrame({"time": times, "a": random.standard_normal(len(times)).round(4)})
    for kind, form in ("ISO", "%Y-%m-%d %H:%M:%S"), ("day-first", "%d/%m/%Y %H:%M:%S"):
        dated.to_csv(path := folder / f"{kind}.csv", index=False, date_format=form)
        ours, theirs = race(
            lambda p=path: afresh(p),
            lambda p=path, f=form: pandas.read_csv(p, parse_dates=["time"], date_format=f),
            repeats=3,
        )
        row(f"Read a CSV of 200,000 rows with {kind} dates", ours, "pandas.read_csv", theirs)
    dated.to_parquet(path := folder / "a.parquet")
    ours, theirs = race(lambda: afresh(path), lambda: pandas.read_parquet(path))
    row("Read it from Parquet", ours, "pandas.read_parquet", theirs)

    frame = pandas.DataFrame(random.standard_normal((200_000, 4)))
    path, values = folder / "written.csv", frame.to_numpy()
    ours, theirs = race(
        lambda: FileSink(path=path)(values), lambda: frame.to_csv(path, index=False), repeats=1
    )
    row("Write a CSV of 200,000 rows, 4 channels", ours, "pandas to_csv", theirs)
    path.write_text(
        path.read_text().replace(",", ";").replace(".", ",").replace("0;1;2;3", "a;b;c;d", 1)
    )
    ours, theirs = race(
        lambda: afresh(path), lambda: pandas.read_csv(path, sep=";", decimal=","), repeats=3
    )
    row("Read it with semicolons and decimal commas", ours, "pandas.read_csv", theirs)


def binary_files(folder):
    x = random.uniform(-1, 1, (10_000_000, 2)).astype(np.float32)
    soundfile.write(wav := folder / "a.wav", x, 48000, "PCM_16")
    ours, theirs = race(lambda: afresh(wav), lambda: soundfile.read(wav, dtype="float32"))
    row("Read a 16-bit stereo WAV of 10⁷ samples", ours, "soundfile.read", theirs)
    FileSink(path=(meta := folder / "a.sigmf-meta"), sample_type="int16")(
        x.view("c8")[:, 0], rate=1e6
    )
    ours, theirs = race(
        lambda: afresh(meta), lambda: sigmf.fromfile(meta, skip_checksum=True).read_samples()
    )
    row("Read a ci16 SigMF recording of 10⁷ samples", ours, "sigmf read_samples", theirs)


def live_delay():
    """Single samples, 100 a second, from standard input through a gain to standard output."""
    (source, feed), (drain, sink) = os.pipe(), os.pipe()
    graph, kept, delays = Flowgraph(), (sys.stdin, sys.stdout), []
    graph.connect(*map(graph.add, (StdinSource(rate=100), Gain(gain=2), StdoutSink())))
    sys.stdin, sys.stdout = os.fdopen(source, "rb"), os.fdopen(sink, "wb")
    (running := threading.Thread(target=graph.run)).start()
    for _ in range(201):
        started = time.perf_counter()
        os.write(feed, bytes(4))
        os.read(drain, 4)
        delays.append(1000 * (time.perf_counter() - started))
        time.sleep(0.01)
    os.close(feed)
    running.join()
    sys.stdin, sys.stdout = kept
    delays = delays[1:]  # the first waits for the run to start
    print(
        f"\nA live sample takes {np.median(delays):.2g} ms from standard input through a gain to "
        f"standard output, and at most {max(delays):.2g} ms in 200."
    )


if __name__ == "__main__":
    heading("Files")
    with tempfile.TemporaryDirectory() as name:
        tables(Path(name))
        binary_files(Path(name))
    live_delay()
