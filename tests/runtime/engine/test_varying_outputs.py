"""Outputs whose number of items depends on the data."""

import numpy as np
import pytest
import sample_blocks as s

from corrflow.blocks import Add, ArraySource, ConstantSource, Delay, FIRFilter, GaussianNoise, Head
from corrflow.runtime import (
    Block,
    Flowgraph,
    In,
    InputError,
    Items,
    Real,
    RunError,
    Vector,
    check_block,
    kernel,
    state,
)


class Positive(Block):
    """Gives each positive sample twice, and at the end how many there were."""

    count: int = state(0)

    def setup(self, y):
        y.per_step = 2

    @kernel
    def work(self, x: In[Real], y: Items[Real]):
        for n in range(len(x)):
            if x[n] > 0:
                y.append(x[n])
                y.append(x[n])
                self.count += 1

    def finish(self, y):
        y.append(self.count)


class PositiveInPython(Positive):
    def work(self, x: In[Real], y: Items[Real]):
        y.extend(x[x > 0].repeat(2))
        self.count += int((x > 0).sum())


class Packets(Block):
    """Gives the three samples after each one above 2."""

    def setup(self, x, y):
        x.lookahead, y.shape = 3, (3,)

    @kernel
    def work(self, x: In[Real], y: Items[Vector[Real]]):
        for n in range(len(x) - 3):
            if x[n] > 2:
                y.append(x[n + 1 : n + 4])


def positive(x):
    return np.append(x[x > 0].repeat(2), (x > 0).sum())


def chain(*blocks):
    graph = Flowgraph()
    graph.connect(*map(graph.add, blocks))
    return graph


@pytest.mark.parametrize("cls", [Positive, PositiveInPython, Packets])
def test_they_conform(cls):
    check_block(cls)


def test_vectors(rng):
    x = rng.standard_normal(200_000)
    after = np.flatnonzero(x > 2)[:, None] + [1, 2, 3]
    np.testing.assert_array_equal(Packets()(x), np.pad(x, (0, 3))[after])


@pytest.mark.parametrize("cls", [Positive, PositiveInPython])
@pytest.mark.parametrize("chunk", [None, 1, 7])
def test_later_blocks_get_exactly_the_items(cls, chunk, rng):
    x = rng.standard_normal(9001)
    result = chain(ArraySource(values=x), cls(), FIRFilter(taps=[1, 2])).run(chunk=chunk)
    np.testing.assert_allclose(result["fir_filter"], np.convolve(positive(x), [1, 2])[:-1])


def test_a_kernel_runs_in_the_native_loop_and_in_bounded_memory():
    run = chain(ConstantSource(length=10**7), Positive(), s.Count()).prepare()
    assert run.execute()["count"] == 2 * 10**7 + 1
    assert run.network.nodes["positive"].is_native
    assert sum(wire.capacity for wire in run.network.wires.values()) < 300_000


def test_an_endless_source_runs_until_a_head_behind_them_is_full():
    assert len(chain(GaussianNoise(), Packets(), Head(samples=500)).run()["head"]) == 500


def test_they_have_a_rate_only_if_setup_gives_one():
    class Clocked(Positive):
        def setup(self, y):
            y.per_step, y.rate = 2, 300

    for cls, rate in (Positive, None), (Clocked, 300):
        plan = chain(ConstantSource(length=9, rate=1000), cls()).prepare().plan
        assert plan.bindings[cls.spec.name].signals["y"].rate == rate


def test_what_cannot_work_is_refused():
    class Overfull(Positive):
        def setup(self):
            pass

    with pytest.raises(RunError, match="per_step"):
        Overfull()(np.ones(9))
    with pytest.raises(InputError, match="one channel at a time"):
        Positive()(np.ones((9, 2)))
    graph = chain(ConstantSource(length=9), Add(), Positive(), Delay())
    graph.connect("delay", "add.b")
    with pytest.raises(InputError, match="number of items varies"):
        graph.run()
