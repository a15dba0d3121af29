"""A flowgraph that is cut into sections for threads: its samples, its memory and its errors."""

import numpy as np
import pytest
import scipy.signal
from sample_blocks import Explode
from stand_ins import cut_at_once

from corrflow.blocks import Add, ArraySource, GaussianNoise, IIRFilter, NullSink, Throttle
from corrflow.runtime import Flowgraph, RunError
from corrflow.runtime.engine.sections import _even_bounds

POLES = np.linspace(0.1, 0.6, 6)


@pytest.fixture(autouse=True)
def threads(monkeypatch):
    cut_at_once(monkeypatch, batch_bytes=2**16)
    monkeypatch.setenv("CORRFLOW_THREADS", "4")


def filters(source, *after):
    graph = Flowgraph()
    stages = [IIRFilter(sections=[[1 - pole, 0, 0, 1, -pole, 0]]) for pole in POLES]
    graph.connect(graph.add(source, "source"), *map(graph.add, (*stages, *after)))
    return graph


def watched(graph, **options):
    """The result, the most sections, and the most items that a wire had room for."""
    seen = []

    def note(run):
        capacities = [wire.capacity for wire in run.network.wires.values()]
        seen.append((len(run.network._pipeline._sections), max(capacities)))

    return graph.prepare(**options).execute(note), *np.max(seen, axis=0)


def test_sections_give_the_same_bits_in_bounded_memory(monkeypatch):
    graph = filters(GaussianNoise(length=3_000_017), Add())
    graph.connect("source", "add.b")  # a wire that passes all the cuts
    result, sections, capacity = watched(graph, keep=["source", "add"])
    assert sections > 1 and capacity < 200_000
    expected = result["source"]
    for pole in POLES:
        expected = scipy.signal.lfilter([1 - pole], [1, -pole], expected)
    np.testing.assert_allclose(result["add"], expected + result["source"], atol=1e-12)

    monkeypatch.setenv("CORRFLOW_THREADS", "1")
    alone, sections, _ = watched(graph)
    assert sections == 1
    np.testing.assert_array_equal(alone["add"], result["add"])


def test_an_error_on_another_thread_names_its_block_and_sample():
    x = np.zeros(1_000_000)
    x[900_001] = 1e300
    with pytest.raises(RunError, match="iir_filter_7, at sample 900001: its output 'y' became"):
        filters(
            ArraySource(values=x), IIRFilter(sections=[[1e20, 0, 0, 1, 0, 0]]), NullSink()
        ).run()
    with pytest.raises(RunError, match="explode, at sample 900001"):
        filters(ArraySource(values=x), Explode(at=900_001), NullSink()).run()


def test_a_graph_that_keeps_real_time_is_not_cut():
    assert watched(filters(GaussianNoise(length=200_000, rate=1e6), Throttle(), NullSink()))[1] == 1


@pytest.mark.parametrize(
    ("costs", "count", "bounds"),
    [
        ([0, 1, 1, 1, 1, 1, 1], 3, [0, 3, 5, 7]),
        ([2, 1, 1], 2, [0, 1, 3]),
        ([0, 9, 0], 3, [0, 1, 2, 3]),
    ],
)
def test_the_cuts_share_the_cost_evenly(costs, count, bounds):
    assert _even_bounds(np.array(costs, float), count) == bounds
