"""Hours of work take no more memory than minutes."""

import gc
import os
import statistics
import time
import weakref

import psutil
import pytest
from editor_user import QApplication

from corrflow.flowgraphs import examples

LIVE = """
    variables: {level: 1}
    blocks:
      tone: {type: sine_source, frequency: 440, rate: 48000}
      amp: {type: gain, gain: level}
      pace: {type: throttle}
      time: {type: time_plot}
      spectrum: {type: spectrum_plot}
      spectrogram: {type: spectrogram_plot}
      number: {type: number_display}
    connections: [tone -> amp -> pace -> time, pace -> spectrum, pace -> spectrogram,
                  pace -> number]
"""
EXAMPLES = "ecg-beats", "declick", "pulses-in-noise", "iq-bursts"
SECONDS = 600


def work_on(user, path):
    """Open, run, edit, run again, look at a wire and close."""
    user.open(path)
    user.run()
    user.scene.select(list(user.graph.blocks)[-1:])
    user.press("Ctrl+D")
    user.press("Ctrl+Z")
    user.run()
    user.tab.probe(next(wire for wire in user.graph.connections if user.document.signal(wire)))
    user.finish()
    user.press("Ctrl+W")


def test_a_closed_tab_is_freed(user, chain):
    mine = [weakref.ref(user.tab), weakref.ref(user.document)]
    work_on(user, chain)
    for _ in range(3):  # Qt frees its part of a cycle later than Python
        user.qtbot.wait(50)
        gc.collect()
    assert not any(each() for each in mine)


@pytest.mark.slow
def test_memory_does_not_grow_in_ten_minutes(user, graph_file):
    live, library, rounds = graph_file(LIVE), user.window.library, []
    links = {"checker": library.checker, "worker": library.runner}
    end, processes = time.monotonic() + SECONDS, []
    while time.monotonic() < end or len(rounds) < 12:
        user.open(live)  # this tab stays open
        user.press("F5")
        user.scene.select(["amp"])
        for step in range(10):
            user.form.fields["gain"].slider.setValue(100 * step + len(rounds) % 99)
            user.qtbot.wait(300)
        user.press("F7")
        user.finish()
        for name in EXAMPLES:
            work_on(user, examples()[name])
        user.window.set_dark(bool(len(rounds) % 2))
        user.qtbot.wait(50)
        pids = {"editor": os.getpid()} | {n: link.child.process.pid for n, link in links.items()}
        sizes = {name: psutil.Process(pid).memory_info().rss / 2**20 for name, pid in pids.items()}
        processes.append(pids)
        rounds.append(sizes | {"widgets": len(QApplication.allWidgets())})
        print({name: round(size) for name, size in rounds[-1].items()}, flush=True)
    quarter = len(rounds) // 4
    assert processes[quarter] == processes[-1], "a fresh process would hide the growth"
    for name in rounds[0]:
        sizes = [each[name] for each in rounds]
        early, late = map(statistics.median, (sizes[quarter : 2 * quarter], sizes[-quarter:]))
        assert late < 1.05 * early, name
