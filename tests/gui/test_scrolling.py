"""Plots of endless signals show the latest of them while someone is watching."""

import numpy as np
import pytest

from corrflow.blocks.maths.summaries import Means
from corrflow.gui.engine.recorders import RecentRecorder
from corrflow.runtime.engine.run import Run
from corrflow.runtime.graph.file import parse_graph
from corrflow.runtime.graph.model import Pin
from corrflow.runtime.plan.planner import plan

GRAPH = """
corrflow: 1
blocks:
  tone: {type: sine_source, frequency: 50, rate: 1000}
  amp: {type: gain}
  spectrum: {type: spectrum_plot, length: 100}
  spectrogram: {type: spectrogram_plot, length: 100}
connections: [tone -> amp -> spectrum, amp -> spectrogram]
"""


def test_plots_forget_what_came_before_a_live_change():
    planned = plan(parse_graph(GRAPH)[0])
    planned.services.interactive = True
    run, turns = Run(planned, chunk=777), iter(range(1000))

    recent = RecentRecorder("amp.y", planned.signals[Pin("amp", "y")], 0)
    run.network.listen(Pin("amp", "y"), recent)

    def steer(run):
        if (turn := next(turns)) == 40:
            run.set("amp.gain", 0.1)
        elif turn == 70:
            run.stop()

    run.execute(steer, figures=False)
    times, values = recent.tape().outline(*recent.tape().extent, pixels=5000)
    spectrum, spectrogram = (panel.layers[0] for panel in run.panels().values())
    assert len(times) == 5000 and times[0] > 30
    np.testing.assert_allclose(values[:, 0], 0.1 * np.sin(2 * np.pi * 50 * times), atol=1e-8)
    assert np.sum(10 ** (spectrum.y / 10)) * 10 == pytest.approx(0.1**2 / 2, rel=0.01)
    assert spectrogram.x_range == pytest.approx((times[0], times[-1]), abs=0.2)


@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_rolling_means_are_those_of_the_latest_buckets(chunk):
    means = Means(64)
    means.roll(12, buckets=4)
    for start in range(0, 100, chunk):
        means.add(np.arange(100.0)[start : start + chunk])
    assert means.forgotten == 90 and means.values.tolist() == [91, 94, 97, 99]
