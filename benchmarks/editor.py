"""The editor's responsiveness. Without a display, Qt paints the same frames off screen."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIVE = """corrflow: 1
blocks:
  tone: {type: sine_source, frequency: 440, rate: 48000, dtype: float32}
  noise: {type: gaussian_noise, sigma: 0.2, dtype: float32}
  sum: {type: add}
  pace: {type: throttle}
  time: {type: time_plot}
  spectrum: {type: spectrum_plot}
  spectrogram: {type: spectrogram_plot}
  histogram: {type: histogram_plot}
connections: [tone -> sum.a, noise -> sum.b, sum -> pace -> time, pace -> spectrum,
              pace -> spectrogram, pace -> histogram]
"""
LONG = f"""corrflow: 1
blocks:
  noise: {{type: alpha_stable_noise, alpha: 1.5, length: 10000000, rate: 48000, dtype: float32}}
  detect: {{type: correntropy_matched_filter, template: {[1, -1, 1, 1] * 16}}}
  plot: {{type: time_plot}}
connections: [noise -> detect -> plot, detect.detections -> plot.events]
"""
HOUR = """corrflow: 1
blocks:
  file: {type: file_source, path: hour.npy, rate: 1000}
  plot: {type: time_plot}
connections: [file -> plot]
"""


def start(folder, path=None):
    """As `corrflow gui` does."""
    from corrflow.gui.app import open_window, start_processes

    children = start_processes()
    from PyQt6.QtWidgets import QApplication

    application = QApplication([])
    window = open_window(*children, path, folder, folder)
    window.resize(1500, 940)
    until(lambda: window.library.loaded)
    return application, window


def until(condition):
    from PyQt6.QtCore import QEventLoop, QTimer

    loop, timer = QEventLoop(), QTimer()
    timer.timeout.connect(lambda: condition() and loop.quit())
    timer.start(5)
    loop.exec()


def row(job, figure):
    print(f"| {job} | {figure} |", flush=True)


def rate_row(job, rate):
    row(job, f"{rate:.0f} frames/s")


def frame_rate(application, step, frames=40):
    started = time.perf_counter()
    for frame in range(frames):
        step(frame)
        for _ in range(3):  # a change asks for an update, and that for a paint
            application.processEvents()
    return frames / (time.perf_counter() - started)


def opened(window, folder, name, text):
    (path := folder / f"{name}.yaml").write_text(text)
    tab = window.open(path)
    until(lambda: tab.document.is_checked)
    assert not tab.document.problems, tab.document.problems
    return tab


def run_seconds(tab):
    started = time.perf_counter()
    tab.run()
    until(lambda: not tab.running)
    return time.perf_counter() - started


def start_up():
    times = []
    for _ in range(2):
        started = time.perf_counter()
        with subprocess.Popen(
            [sys.executable, __file__, "start"], stdout=subprocess.PIPE
        ) as editor:
            editor.stdout.readline()
            times.append(time.perf_counter() - started)
    row("Start, until the palette has every block", f"{min(times):.2f} s")


def first_plot(window):
    from corrflow.flowgraphs import examples

    tab, times = window.open(examples()["pulses-in-noise"]), []
    run_seconds(tab)
    for _ in range(3):
        before, started = tab.results.frame, time.perf_counter()
        tab.run()
        until(lambda before=before: tab.results.frame is not before)
        window.repaint()
        times.append(time.perf_counter() - started)
        until(lambda: not tab.running)
    median = statistics.median(times)
    row("From Run to the first plot (pulses-in-noise)", f"{median:.2f} s")


def dragging(application, window, folder):
    from PyQt6.QtCore import QPoint, Qt
    from PyQt6.QtTest import QTest

    text = "corrflow: 1\nblocks:\n" + "".join(
        f"  b{n}: {{type: {'gain' if n % 14 else 'sine_source'}}}\n" for n in range(200)
    )
    text += "connections:\n" + "".join(f"  - b{n - 1} -> b{n}\n" for n in range(200) if n % 14)
    tab = opened(window, folder, "large", text)
    canvas, left = tab.canvas, Qt.MouseButton.LeftButton
    canvas.fit()
    for job, names in ("one", ["b105"]), ("all", tab.scene.blocks):
        tab.scene.select(names)
        grip = canvas.mapFromScene(tab.scene.blocks["b105"].sceneBoundingRect().center())
        QTest.mousePress(canvas.viewport(), left, pos=grip)

        def move(frame, grip=grip):
            QTest.mouseMove(canvas.viewport(), grip + QPoint(3 * frame, frame % 7))

        rate_row(f"Dragging {job} of 200 blocks, all in view", frame_rate(application, move))
        QTest.mouseRelease(canvas.viewport(), left, pos=grip)
        assert tab.document.modified
        tab.document.history.undo()


def live_plots(window, folder):
    tab, painted = opened(window, folder, "live", LIVE), []
    tab.run()
    until(lambda: len(tab.timeline.tracks) + len(tab.plots.board.cards) == 4)
    settled = time.perf_counter() + 1
    until(lambda: time.perf_counter() > settled)
    tab.plots.board.cards["spectrum"].chart.scene().sigPrepareForPaint.connect(
        lambda: painted.append(id(tab.document.frame))
    )
    until(lambda: time.perf_counter() > settled + 3)
    changes = sum(a != b for a, b in zip(painted, painted[1:], strict=False))  # noqa: RUF007
    rate_row("Four live plots at 48 kHz", changes / (time.perf_counter() - settled))
    tab.stop()
    until(lambda: not tab.running)


def long_trace(application, window, folder):
    from corrflow.runtime import Flowgraph

    tab = opened(window, folder, "long", LONG)
    headless, running, complete = [], [], []
    for _ in range(3):
        run = Flowgraph.load(tab.document.path).prepare({}, out=folder, keep=())
        headless.append(run.execute(figures=False).seconds)
        complete.append(run_seconds(tab))
        running.append(tab.document.ended.seconds)
    for job, times in ("while it runs", running), ("until every sample can be zoomed", complete):
        loss = 1 - min(headless) / min(times)
        figure = f"{loss:.0%} ({min(times):.2f} s, headless {min(headless):.2f} s)"
        row(f"Throughput lost to plotting 10⁷ scores, {job}", figure)
    view = tab.timeline.view
    assert tab.timeline.tracks["plot"].tape.count > 9_999_000
    rate = frame_rate(application, lambda frame: view.show(frame / 2, 180 + frame / 2))
    rate_row("Panning a trace of 10⁷ samples", rate)


def hour_of_channels(application, window, folder):
    import numpy as np
    import psutil

    minute = np.random.default_rng(0).standard_normal((60_000, 32), np.float32)
    np.save(folder / "hour.npy", np.tile(minute, (60, 1)))
    tab = opened(window, folder, "hour", HOUR)
    window.enlarge(True)
    before = psutil.Process().memory_info().rss
    row("Reading an hour of 32 channels at 1 kHz", f"{run_seconds(tab):.1f} s")
    view, rates = tab.timeline.view, []
    for width in 1, 5, 10, 40, 300, 3000:
        rates.append(
            frame_rate(application, lambda n, w=width: view.show(n * w / 200, w + n * w / 200), 20)
        )
    assert len(tab.timeline.tracks["plot"].lanes.scales) == 32
    rate_row("Panning it, all lanes in view, at the slowest zoom", min(rates))
    grown = (psutil.Process().memory_info().rss - before) / 2**20
    row("The editor's memory for its 440 MiB", f"{max(grown, 0):.0f} MiB")
    window.enlarge(False)


def main():
    if not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    only_start = sys.argv[1:] == ["start"]
    if not only_start:
        print("\n### The editor\n\n| Job | Measured |\n|---|--:|")
        start_up()
    with tempfile.TemporaryDirectory() as name:
        application, window = start(folder := Path(name))
        if only_start:
            print("ready", flush=True)
        else:
            first_plot(window)
            dragging(application, window, folder)
            live_plots(window, folder)
            long_trace(application, window, folder)
            hour_of_channels(application, window, folder)
        window.close()
        window.library.close()


if __name__ == "__main__":
    main()
